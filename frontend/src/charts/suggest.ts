// A first chart for a table, from what its columns hold.
import { isLabelName } from "../values.ts";
import type { ChartType, Rows } from "./chart.ts";
import { isMeasure, read } from "./reading.ts";
import { MOST_CATEGORIES, MOST_SERIES } from "./shape.ts";

/** With no `value`, rows are counted. */
export interface Choice {
  type: ChartType;
  by: number;
  value?: number;
  color?: number;
  facet?: number;
}

const PART_OF_YEAR = /(^|[^a-z])(month|mon|quarter|qtr|week)(_?(name|no|num|number))?$/i;
const BOOKKEEPING = /updated?(_?(at|on))?$|modified/i;
/** In fewer rows, noughts and ones may well be counts. */
const FLAG_ROWS = 20;

export function suggest({ columns, rows, isCut }: Rows): Choice {
  const facts = columns.map((name, index) => {
    const cells = rows.map((row) => row[index]);
    const { kind } = read(name, cells);
    const isBlank = cells.every((cell) => cell === null);
    const isFlag = rows.length >= FLAG_ROWS && cells.every((cell) => cell === null || /^[01]$/.test(`${cell}`));
    const isPartOfYear = kind !== "time" && PART_OF_YEAR.test(name) && !/per.(month|week|quarter)/i.test(name);
    return {
      index,
      isPartOfYear,
      isBookkeeping: columns.length > 3 && BOOKKEEPING.test(name),
      kind,
      values: new Set(cells).size,
      isBlank,
      isMeasure:
        isMeasure(name, cells) && !(isFlag && columns.length > 2) && !(isPartOfYear && index < columns.length - 1),
      isId: isLabelName(name),
    };
  });
  const measures = facts.filter((fact) => fact.isMeasure).map(({ index }) => index);
  const texts = facts.filter(({ kind, isBlank }) => kind === "category" && !isBlank);
  const time = facts.find(
    ({ kind, values, isBookkeeping }) => (kind === "time" || kind === "year") && values > 1 && !isBookkeeping,
  );
  const value = measures.at(-1);
  const pairs = (a: number, b: number) => new Set(rows.map((row) => `${row[a]}\0${row[b]}`)).size;
  /** A column that tells apart the rows that share a place on the axis. */
  const colourFor = (by: number) =>
    facts[by].values === rows.length
      ? undefined
      : texts.find(({ index, values }) => values <= 2 * MOST_SERIES && pairs(by, index) === rows.length)?.index;

  if (time) {
    const part = time.kind === "year" && facts.find(({ isPartOfYear, isMeasure }) => isPartOfYear && !isMeasure);
    if (part && pairs(time.index, part.index) === rows.length)
      return { type: "line", by: part.index, value, color: time.index };
    const color = colourFor(time.index);
    // A line cannot join rows that share a date.
    const arePiled = color === undefined && time.values < rows.length && time.values <= MOST_CATEGORIES;
    return { type: value === undefined || arePiled ? "barY" : "line", by: time.index, value, color };
  }
  const few = texts.filter(({ values }) => values <= MOST_CATEGORIES);
  const label = few.find(({ values }) => values > 1) ?? few[0];
  if (label) return { type: "barX", by: label.index, value, color: colourFor(label.index) };
  const name = texts.find(({ values }) => values >= 0.9 * rows.length);
  if (name && value !== undefined && !isCut) return { type: "barX", by: name.index, value };
  if (measures.length > 1) return { type: "dot", by: measures[0], value: measures[1] };
  const other = facts.find(
    ({ index, values }) => index !== value && values <= MOST_CATEGORIES && values === rows.length,
  );
  if (value !== undefined) return other ? { type: "barY", by: other.index, value } : { type: "histogram", by: value };
  const group = facts.find(
    ({ kind, values }) => kind !== "time" && values > 1 && values <= Math.min(MOST_CATEGORIES, rows.length / 2),
  );
  return { type: "barX", by: (group ?? texts[0] ?? facts.find(({ isId }) => !isId) ?? facts[0]).index };
}
