// From rows to what is drawn. Whatever is left out, added up or merged on the way gets a note.
import { type Cell, compare, formatter, isLabelName, plural } from "../values.ts";
import type { Chart, ChartType, Rows, Spec } from "./chart.ts";
import { DAY, isMeasure, read, type Reading, toNumber } from "./reading.ts";

export const MOST_CATEGORIES = 60;
export const MOST_SERIES = 10;
const MOST_FACETS = 12;
const BINS = 24;
const LARGEST_DATE = 99991231; // in digits; a Unix time is larger
const LONGEST_JOIN = 5; // in steps, so that a long weekend is no gap

export interface Point {
  /** A number, a time, or the index of a category. */
  at: number;
  /** NaN is a gap in a line. */
  value: number;
  /** Where the value starts, when it is stacked on others. */
  base: number;
  /** The index of its group, or its number on a ramp. */
  series: number;
  facet: number;
  /** The row that it stands for, unless it stands for several. */
  row?: Cell[];
  label: string;
}

export interface Shape {
  type: ChartType;
  kind: Reading["kind"];
  points: Point[];
  categories: string[];
  /** The room that a bar has on a continuous axis. */
  step: number;
  series: string[];
  /** How many of them have a colour of their own, and what to call the rest. */
  coloured: number;
  others?: string;
  ramp?: [number, number];
  facets: string[];
  names: { at: string; value: string; color?: string; facet?: string };
  notes: string[];
  valueText: (point: Point) => string;
  tip: (point: Point) => string;
}

export const extent = (numbers: number[]): [number, number] =>
  numbers.reduce(([low, high], n) => [n < low ? n : low, n > high ? n : high], [Infinity, -Infinity]);

export function groupBy<T, K>(items: T[], key: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) {
    const name = key(item);
    groups.get(name)?.push(item) ?? groups.set(name, [item]);
  }
  return groups;
}

/** One line, with nothing that XML forbids. */
export const clean = (text: string) => text.replace(/[\s\p{Cc}\p{Cs}\ufffe\uffff]+/gu, " ").trim();
export const shorten = (text: string, most: number) =>
  text.length > most ? `${[...text].slice(0, most - 1).join("")}…` : text;

export const isBars = (type: ChartType) => type === "barX" || type === "barY" || type === "waffleY";
const columnName = ({ columns }: Rows, column: number) => shorten(clean(columns[column]), 80);

/** The distinct values of a column, in the query's order. With no column, all rows are one group. */
function groups({ columns, rows }: Rows, column?: number) {
  const cellOf = (row: Cell[]) => (column === undefined ? null : row[column]);
  const values = [...new Set(rows.map(cellOf))];
  const indexes = new Map(values.map((value, index) => [value, index]));
  const name = columns[column!] ?? "";
  const format = formatter(read(name, values).kind === "time" ? "id" : name, values);
  const label = (cell: Cell) => shorten(clean(format(cell)), 120) || "(blank)";
  return { values, label, of: (row: Cell[]) => indexes.get(cellOf(row))! };
}

/** The column along which the marks stand, and the one that they measure. */
const roles = ({ type, x, y }: Spec) =>
  type === "barX" ? { along: y!, measured: x } : { along: x!, measured: type === "histogram" ? undefined : y };

function valueOf(spec: Spec, row: Cell[]) {
  const { measured } = roles(spec);
  return measured === undefined ? weightOf(spec, row) : toNumber(row[measured]);
}

const weightOf = ({ weight }: Spec, row: Cell[]) => (weight === undefined ? 1 : toNumber(row[weight]));
const countOf = (spec: Spec, rows: Cell[][]) => rows.reduce((count, row) => count + weightOf(spec, row), 0);
const addsUp = (spec: Spec) => (spec.type !== "line" && spec.type !== "dot") || roles(spec).measured === undefined;

function binWidth(numbers: number[], count: number) {
  const [low, high] = extent(numbers);
  const rough = (high - low) / Math.min(BINS, Math.ceil(2 * Math.sqrt(count))) || 1;
  const power = 10 ** Math.floor(Math.log10(rough));
  const width = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough * 0.75)!;
  return numbers.every(Number.isInteger) ? Math.max(width, 1) : width;
}

function gapsIn(places: number[]) {
  const sorted = [...new Set(places)].sort((a, b) => a - b);
  return sorted.slice(1).map((place, index) => place - sorted[index]);
}

function smallestGap(places: number[], otherwise: number) {
  const gaps = gapsIn(places);
  return gaps.length ? extent(gaps)[0] : otherwise;
}

/** Whether all of these go up, or all go down. */
const isSorted = (...runs: number[][]) =>
  [1, -1].some((sign) => runs.every((run) => run.every((at, i) => !i || sign * (at - run[i - 1]) >= 0)));

/** Bars keep the query's order, and so stand on a continuous axis only if they come in its order. */
function barsAreContinuous(kind: Reading["kind"], runs: number[][]) {
  const places = [...new Set(runs.flat())];
  const [low, high] = extent(places);
  const slots = (high - low) / smallestGap(places, 1);
  if (places.length < 2 || !isSorted(...runs)) return false;
  return places.length > MOST_CATEGORIES || (kind !== "number" && slots <= Math.max(60, 10 * places.length));
}

function stack(points: Point[]) {
  for (const pile of groupBy(points, ({ facet, at }) => `${facet} ${at}`).values()) {
    const ends = [0, 0];
    for (const point of pile.sort((a, b) => a.series - b.series)) {
      point.base = ends[+(point.value < 0)];
      ends[+(point.value < 0)] += point.value || 0;
    }
  }
}

/** A layer of a stacked area must have a height wherever the others have one. */
function withZeros(points: Point[]): Point[] {
  return [...groupBy(points, ({ facet }) => facet).values()].flatMap((panel) => {
    const places = [...groupBy(panel, ({ at }) => at).values()];
    return [...new Set(panel.map(({ series }) => series))].flatMap((series) =>
      places.map((here) => here.find((p) => p.series === series) ?? { ...here[0], series, value: 0, row: undefined }),
    );
  });
}

function axisOf(chart: Chart): Reading {
  const { spec, columns, rows } = chart;
  const { along } = roles(spec);
  const reading = read(
    columns[along],
    rows.map((row) => row[along]),
  );
  const { kind, place } = reading;
  if (spec.type === "histogram") return { kind: kind === "year" ? kind : "number", place: toNumber };
  if (!isBars(spec.type) || kind === "category") return reading;
  const [color, facet] = [groups(chart, spec.color), groups(chart, spec.facet)];
  const placed = rows.filter((row) => !isNaN(place(row[along])));
  const runs = [...groupBy(placed, (row) => `${facet.of(row)} ${color.of(row)}`).values()];
  const places = runs.map((run) => run.map((row) => place(row[along])));
  const isId = kind === "number" && isLabelName(columns[along]);
  return spec.type === "barY" && !isId && barsAreContinuous(kind, places) ? reading : { kind: "category", place };
}

/** The chart with only the rows that have a place in it. */
function drawable(chart: Chart, notes: string[]): [Chart, Reading] {
  const { spec } = chart;
  const { along, measured } = roles(spec);
  const keep = (test: (row: Cell[]) => boolean) => (chart = { ...chart, rows: chart.rows.filter(test) });
  function keepFirst(column: number | undefined, most: number) {
    const { values, of } = groups(chart, column);
    if (values.length <= most) return;
    const count = values.length.toLocaleString();
    notes.push(`Only the first ${most} of ${count} values of ${columnName(chart, column!)} are drawn.`);
    keep((row) => of(row) < most);
  }
  /** Unless the rows come ranked already, the first bars might well lack the highest. */
  function keepLargest() {
    const { values, of } = groups(chart, along);
    const totals = values.map(() => 0);
    for (const row of chart.rows) totals[of(row)] += valueOf(spec, row) || 0;
    if (values.length <= MOST_CATEGORIES || isSorted(totals)) return keepFirst(along, MOST_CATEGORIES);
    const ranked = [...values.keys()].sort((a, b) => Math.abs(totals[b]) - Math.abs(totals[a]));
    const [largest, count] = [new Set(ranked.slice(0, MOST_CATEGORIES)), values.length.toLocaleString()];
    notes.push(
      `Of ${count} values of ${columnName(chart, along)}, only the ${largest.size} with the longest bars are drawn.`,
    );
    keep((row) => largest.has(of(row)));
  }
  function noteMissing(column: number | undefined, what: string, numberIn: (row: Cell[]) => number) {
    const count = countOf(
      spec,
      chart.rows.filter((row) => isNaN(numberIn(row))),
    );
    if (count)
      notes.push(`Not drawn: ${plural(count, "row")} in which ${columnName(chart, column!)} is NULL or not a ${what}.`);
  }
  if (chart.isCut) {
    const all = chart.total ? `of ${chart.total.toLocaleString()} rows` : "rows of a longer result";
    notes.push(`This has only the first ${chart.rows.length.toLocaleString()} ${all}.`);
    if (addsUp(spec)) {
      notes.push("Their sums and counts would be wrong. Use GROUP BY in the SQL.");
      keep(() => false);
    }
  }
  keepFirst(spec.facet, MOST_FACETS);
  const axis = axisOf(chart);
  if (axis.kind !== "category") {
    noteMissing(along, axis.kind === "time" ? "date" : "number", (row) => axis.place(row[along]));
    keep((row) => !isNaN(axis.place(row[along])));
  } else if (isBars(spec.type)) keepLargest();
  else if (spec.type === "dot") keepFirst(along, MOST_CATEGORIES);
  noteMissing(measured, "number", (row) => valueOf(spec, row));
  return [chart, axis];
}

/** When colours run out, the largest groups keep theirs. */
function colouring(chart: Chart, notes: string[]) {
  const { spec, columns, rows } = chart;
  const { type, color: column } = spec;
  const { values, label, of } = groups(chart, column);
  const isCrowded = values.length > MOST_SERIES;
  const plain = { series: [] as string[], coloured: 0, others: undefined, ramp: undefined };
  // A colour that only repeats an axis is of no use once it can no longer tell the bars apart.
  if (column === undefined || (isCrowded && isBars(type) && [spec.x, spec.y].includes(column)))
    return { ...plain, seriesOf: () => 0 };
  if (isCrowded && type === "dot" && isMeasure(columns[column], values))
    return { ...plain, ramp: extent(values.map(toNumber)), seriesOf: (row: Cell[]) => toNumber(row[column]) };

  const sizes = values.map(() => 0);
  for (const row of rows) sizes[of(row)] += type === "dot" ? 1 : Math.abs(valueOf(spec, row)) || 0;
  const order = [...values.keys()];
  if (isCrowded) order.sort((a, b) => sizes[b] - sizes[a]);
  else if (values.every((cell) => cell === null || !isNaN(toNumber(cell))))
    order.sort((a, b) => compare(values[a], values[b]));
  const ranks = new Map(order.map((group, rank) => [group, rank]));
  let series = order.map((group) => label(values[group]));
  const coloured = isCrowded ? MOST_SERIES - 1 : series.length;
  const others = isCrowded ? `${(series.length - coloured).toLocaleString()} others` : undefined;
  if (others)
    notes.push(`The ${coloured} largest groups of ${columnName(chart, column)} have colours; the ${others} are grey.`);
  if (others && type !== "line" && type !== "dot") series = [...series.slice(0, coloured), others];
  const seriesOf = (row: Cell[]) => Math.min(ranks.get(of(row))!, series.length - 1);
  return { series, coloured, others, ramp: undefined, seriesOf };
}

/** Moves each point to the middle of its bin. */
function intoBins(points: Point[], step: number, isYear: boolean) {
  const isOneValue = step === 1 && points.every(({ at }) => Number.isInteger(at));
  const { format } = new Intl.NumberFormat(undefined, { maximumSignificantDigits: 14, useGrouping: !isYear });
  for (const point of points) {
    const from = Math.floor(point.at / step + 1e-9) * step; // 0.3 / 0.1 falls just short of 3
    point.at = isOneValue ? from : from + step / 2;
    point.label = format(from) + (isOneValue ? "" : ` to under ${format(from + step)}`);
  }
}

const isKnown = ({ value }: Point) => !isNaN(value);

/** One point for each place, series and panel, in the order of the axis. */
function addedUp(all: Point[], type: ChartType, seriesCount: number) {
  let points = [...groupBy(all, ({ facet, series, at }) => `${facet} ${series} ${at}`).values()].map((same) => {
    const known = same.filter(isKnown);
    const value = known.reduce((sum, point) => sum + point.value, 0);
    return known.length > 1 ? { ...known[0], value, row: undefined } : (known[0] ?? same[0]);
  });
  const isLayered = type === "areaY" && seriesCount > 1;
  if (isLayered || (type !== "line" && type !== "areaY")) points = points.filter(isKnown);
  if (isLayered) points = withZeros(points);
  if (type !== "line" && type !== "dot") stack(points);
  return points.sort((a, b) => a.at - b.at);
}

/** Where rows come every day or month, a line across a long time with none would show figures that do not exist. */
function withBreaks(points: Point[], step: number, notes: string[]) {
  const broken = [...groupBy(points, ({ facet, series }) => `${facet} ${series}`).values()].flatMap((line) => {
    const gaps = gapsIn(line.map(({ at }) => at));
    const isRegular = gaps.filter((gap) => gap < 1.5 * step).length > gaps.length / 2;
    return line.flatMap((point, index) =>
      isRegular && gaps[index] > LONGEST_JOIN * step ? [point, { ...point, at: point.at + step, value: NaN }] : point,
    );
  });
  if (broken.length > points.length) notes.push("Times with no rows are left as gaps.");
  return broken;
}

export function shape(given: Chart): Shape {
  const notes: string[] = [];
  const [chart, { kind, place }] = drawable(given, notes);
  const { spec, rows } = chart;
  const { along, measured } = roles(spec);
  const nameOf = (column?: number) => (column === undefined ? undefined : columnName(chart, column));
  const [positions, color, facet] = [along, spec.color, spec.facet].map((column) => groups(chart, column));
  const { seriesOf, ...colours } = colouring(chart, notes);

  let points = rows.map((row): Point => {
    const at = kind === "category" ? positions.of(row) : place(row[along]);
    const isEpoch = kind === "time" && toNumber(row[along]) > LARGEST_DATE;
    const label = isEpoch ? new Date(at).toISOString().replace(/T(.{8}).*/, " $1 UTC") : positions.label(row[along]);
    return { at, value: valueOf(spec, row), base: 0, series: seriesOf(row), facet: facet.of(row), row, label };
  });
  const places = points.map(({ at }) => at);
  const step =
    spec.type === "histogram" ? binWidth(places, countOf(spec, rows)) : smallestGap(places, kind === "time" ? DAY : 1);
  if (spec.type === "histogram") intoBins(points, step, kind === "year");

  const known = points.filter(isKnown);
  const slots = new Set(known.map(({ facet, row, at }) => `${facet} ${color.of(row!)} ${at}`));
  const repeats = measured !== undefined && spec.type !== "dot" && slots.size < known.length;
  // A line through such rows would zigzag, and their sum or mean would be a figure that nobody asked for.
  const type = repeats && spec.type === "line" ? "dot" : spec.type;
  if (repeats)
    notes.push(
      `Rows with the same ${nameOf(along)} are ${type === "dot" ? "drawn as points, not joined" : "added up"}.`,
    );
  points = type === "dot" && measured !== undefined ? known : addedUp(points, type, colours.series.length);
  if (kind === "time" && (type === "line" || type === "areaY")) points = withBreaks(points, step, notes);

  const [atLabel, valueLabel] = type === "barX" ? [spec.y_label, spec.x_label] : [spec.x_label, spec.y_label];
  const names = {
    at: clean(atLabel ?? nameOf(along)!),
    value: clean(valueLabel ?? nameOf(measured) ?? "Rows"),
    color: nameOf(spec.color),
    facet: nameOf(spec.facet),
  };
  const exact = ({ row, value }: Point) => (typeof row?.[measured!] === "bigint" ? row[measured!] : value);
  const format = formatter("", points.filter(isKnown).map(exact));
  const valueText = (point: Point) => format(exact(point));
  // A dot is a row, and its other text tells which.
  const isTelling = (column: number) =>
    type === "dot" &&
    ![spec.x, spec.y, spec.color, spec.facet].includes(column) &&
    typeof rows[0]?.[column] === "string";
  const extras = [...(colours.ramp ? [spec.color!] : []), ...[...chart.columns.keys()].filter(isTelling).slice(0, 2)];
  const tip = (point: Point) =>
    [
      [names.at, point.label],
      [names.value, valueText(point)],
      [spec.color !== along && names.color, colours.series[point.series]],
      [names.facet, facet.label(facet.values[point.facet])],
      ...extras.map((column) => [nameOf(column), point.row && shorten(clean(`${point.row[column] ?? "NULL"}`), 60)]),
    ]
      .flatMap(([name, text]) => (name && text ? `${name}: ${text}` : []))
      .join("\n");
  const categories = kind === "category" ? positions.values.map(positions.label) : [];
  const heading = (cell: Cell) => (typeof cell === "string" ? "" : `${names.facet} `) + facet.label(cell);
  const facets = spec.facet === undefined ? [] : facet.values.map(heading);
  return { type, kind, points, categories, step, ...colours, facets, names, notes, valueText, tip };
}
