// What is said about a chart: its title, its legend, and a description for those who cannot see it.
import type { Spec } from "./chart.ts";
import { clean, extent, type Point, type Shape, shorten } from "./shape.ts";
import { COLOURS, GREY } from "./theme.ts";

const KINDS = {
  barX: "Bar chart",
  barY: "Bar chart",
  line: "Line chart",
  dot: "Scatter plot",
  areaY: "Area chart",
  waffleY: "Waffle chart",
  histogram: "Histogram",
};

const subject = ({ type, names }: Shape) => (type === "histogram" ? names.at : `${names.value} by ${names.at}`);

export function titleOf(spec: Spec, shape: Shape) {
  const made = shape.type === "histogram" ? `Distribution of ${subject(shape)}` : subject(shape);
  return clean(spec.title ?? "") || made.replace(/^\p{Ll}/u, (letter) => letter.toUpperCase());
}

export const colourOf = ({ coloured }: Shape, series: number) =>
  series && series >= coloured ? GREY : COLOURS[series];

export function legendOf(shape: Shape): { label: string; colour: string }[] {
  const { series, coloured, others } = shape;
  const named = series
    .slice(0, coloured)
    .map((label, index) => ({ label: shorten(label, 40), colour: COLOURS[index] }));
  return others ? [...named, { label: others, colour: GREY }] : named;
}

export function describe(shape: Shape) {
  const { names, series, facets } = shape;
  const points = shape.points.filter(({ value }) => !isNaN(value));
  const sentences = [`${KINDS[shape.type]} of ${subject(shape)}`];
  if (series.length || shape.ramp) sentences.push(`Coloured by ${names.color}`);
  if (facets.length) sentences.push(`A panel for each ${names.facet}: ${facets.join(", ")}`);
  const where = (point: Point) => [point.label, series[point.series], facets[point.facet]].filter(Boolean).join(", ");
  const [lowest, highest] = extent(points.map(({ value }) => value)).map((end) => points.find((p) => p.value === end));
  if (highest) sentences.push(`Highest: ${shape.valueText(highest)} (${where(highest)})`);
  if (lowest && lowest !== highest) sentences.push(`Lowest: ${shape.valueText(lowest)} (${where(lowest)})`);
  return `${sentences.join(". ")}.`;
}

export const rampEnds = (ramp: number[]) =>
  ramp.map((end) => end.toLocaleString(undefined, { maximumSignificantDigits: 6 }));
