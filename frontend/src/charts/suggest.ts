// A first chart for a table, from what its columns hold.
import { isLabelName } from "../values";
import type { ChartType, Rows } from "./chart";
import { isMeasure, read } from "./reading";
import { MOST_CATEGORIES, MOST_SERIES } from "./shape";

/** With no `value`, rows are counted. */
export interface Choice {
  type: ChartType;
  by: number;
  value?: number;
  color?: number;
  facet?: number;
}

export function suggest({ columns, rows }: Rows): Choice {
  const facts = columns.map((name, index) => {
    const cells = rows.map((row) => row[index]);
    const { kind } = read(name, cells);
    const isBlank = cells.every((cell) => cell === null);
    return {
      index,
      kind,
      values: new Set(cells).size,
      isBlank,
      isMeasure: isMeasure(name, cells),
      isId: isLabelName(name),
    };
  });
  const measures = facts.filter((fact) => fact.isMeasure).map(({ index }) => index);
  const texts = facts.filter(({ kind, isBlank }) => kind === "category" && !isBlank);
  const time = facts.find(({ kind, values }) => (kind === "time" || kind === "year") && values > 1);
  const value = measures.at(-1);
  const pairs = (a: number, b: number) => new Set(rows.map((row) => `${row[a]}\0${row[b]}`)).size;
  /** A column that tells apart the rows that share a place on the axis. */
  const colourFor = (by: number) =>
    facts[by].values === rows.length
      ? undefined
      : texts.find(({ index, values }) => values <= 2 * MOST_SERIES && pairs(by, index) === rows.length)?.index;

  if (time) return { type: value === undefined ? "barY" : "line", by: time.index, value, color: colourFor(time.index) };
  const few = texts.filter(({ values }) => values <= MOST_CATEGORIES);
  const label = few.find(({ values }) => values > 1) ?? few[0];
  if (label) return { type: "barX", by: label.index, value, color: colourFor(label.index) };
  if (measures.length > 1) return { type: "dot", by: measures[0], value: measures[1] };
  const other = facts.find(
    ({ index, values }) => index !== value && values <= MOST_CATEGORIES && values === rows.length,
  );
  if (value !== undefined) return other ? { type: "barY", by: other.index, value } : { type: "histogram", by: value };
  return { type: "barX", by: (texts[0] ?? facts.find(({ isId }) => !isId) ?? facts[0]).index };
}
