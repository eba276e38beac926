// How a shape fits into a width: its panels, margins and scales.
import type { PlotOptions, ScaleOptions } from "@observablehq/plot";
import { DAY } from "./reading.ts";
import { extent, isBars, type Point, type Shape, shorten } from "./shape.ts";
import { textWidth } from "./theme.ts";

const PANEL_WIDTH = 250;
const COLUMN_GAP = 28;
const ROW_GAP = 36;
const AXIS_WIDTH = 60;
const SLANTED_SPACING = 20;
const LONGEST_SLANTED = 120;

export const top = ({ base, value }: Point) => base + value;
const widest = (texts: string[]) => texts.reduce((most, text) => Math.max(most, textWidth(text)), 0);

export function fit(text: string, width: number) {
  let most = text.length;
  while (most > 2 && textWidth(shorten(text, most)) > width) most--;
  return shorten(text, most);
}

/** Its ticks are short, but have enough digits to be told apart. */
function numberAxis(numbers: number[], isYear = false) {
  let [low, high] = extent(numbers);
  const spare = isYear ? 1 : Math.abs(low) / 10;
  if (low === high) [low, high] = low ? [low - spare, high + spare] : [0, 1];
  const size = Math.max(Math.abs(low), Math.abs(high));
  const digits = Math.min(Math.ceil(Math.log10(size / (high - low))) + 3, 17);
  const { format } = new Intl.NumberFormat(undefined, {
    notation: size >= 1e19 || size < 1e-4 ? "scientific" : size >= 1e5 && digits < 6 ? "compact" : "standard",
    maximumSignificantDigits: digits,
    useGrouping: !isYear,
  });
  const tickFormat = (number: number) => (number ? format(number) : "0");
  const width = widest([low, high, (low + high) / 3].map(tickFormat));
  return { scale: { type: "linear", domain: [low, high], tickFormat } satisfies ScaleOptions, width };
}

/** As many as there is room for, but none finer than the data: months are not marked off in weeks. */
function tickCount([low, high]: number[], wanted: number, unit: number) {
  return Math.min(Math.max(wanted, 2), unit ? Math.max((high - low) / unit, 1) : Infinity);
}

const unitOf = (numbers: number[]) => (numbers.every(Number.isInteger) ? 1 : 0);

/** Half the width of a bar on a continuous axis. */
export const halfBar = ({ type, step }: Shape) => (type === "histogram" ? step / 2 : isBars(type) ? step * 0.42 : 0);

function continuousScale(shape: Shape, room: number): ScaleOptions {
  const [places, half] = [shape.points.map(({ at }) => at), halfBar(shape)];
  const [first, last] = extent(places);
  const [ends, inset] = [[first - half, last + half], half ? 2 : 8];
  if (shape.kind !== "time") {
    const { scale, width } = numberAxis(ends, shape.kind === "year");
    return { ...scale, inset, ticks: tickCount(ends, room / Math.max(width + 30, 70), unitOf(places)) };
  }
  if (first === last)
    return { type: "utc", domain: [first - DAY, last + DAY], ticks: [first], tickFormat: () => shape.points[0].label };
  const unit = places.some((at) => at % DAY) ? 0 : shape.step < 28 * DAY ? DAY : shape.step;
  return { type: "utc", domain: ends, inset, ticks: tickCount(ends, room / 80, unit) };
}

/** Labels stand level if they can, then slanted; where there is no room for that either, the bars lie down. */
function categoryLabels({ type, kind, categories }: Shape, width: number, panelWidth: number) {
  const [band, longest] = [panelWidth / categories.length, widest(categories)];
  const isTight = kind === "category" && longest > band - 6;
  const mayLie = isBars(type) || type === "dot";
  const isSideways = type === "barX" || (isTight && mayLie && (band < SLANTED_SPACING || longest > LONGEST_SLANTED));
  const isSlanted = isTight && !isSideways;
  const room = Math.min(longest, isSideways ? width * 0.42 : LONGEST_SLANTED);
  const every = isSlanted ? Math.ceil(SLANTED_SPACING / band) : 1;
  const scale: ScaleOptions = {
    type: isBars(type) ? "band" : "point",
    domain: [...categories.keys()],
    ticks: [...categories.keys()].filter((index) => index % every === 0),
    tickFormat: (index: number) => fit(categories[index], room),
    tickRotate: isSlanted ? -45 : 0,
    tickSize: isSideways ? 0 : 4,
    tickPadding: isSideways ? 8 : 3,
    padding: !isBars(type) ? 0.5 : categories.length < 4 && !isSideways ? 0.45 : 0.2,
    round: false,
  };
  const left = isSideways ? room + 12 : isSlanted ? Math.min(textWidth(categories[0]), room) * 0.71 - band / 2 + 8 : 0;
  return { scale, isSideways, left, below: isSlanted ? room * 0.71 : 0 };
}

/** The figure at the end of each bar, where lying bars are neither stacked nor negative. */
function barFigures({ type, valueText }: Shape, points: Point[]) {
  if (!isBars(type) || type === "waffleY" || points.some(({ base, value }) => base || value < 0)) return undefined;
  const areLong = points.some((point) => valueText(point).length > 12 || /\d{4}$/.test(valueText(point)));
  const { format } = new Intl.NumberFormat(undefined, { notation: "compact", maximumSignificantDigits: 4 });
  const figure = (point: Point) => (areLong ? format(point.value) : valueText(point));
  return points.every((point) => figure(point).length <= 12) ? figure : undefined;
}

export function layOut(shape: Shape, width: number) {
  const { type, kind, categories, facets, names } = shape;
  const across = Math.max(1, Math.min(facets.length === 4 ? 2 : facets.length, Math.floor(width / PANEL_WIDTH), 3));
  const down = Math.ceil(facets.length / across) || 1;
  const panelWidth = (width - AXIS_WIDTH - COLUMN_GAP * (across - 1)) / across;
  const labels = categoryLabels(shape, width, panelWidth);
  const { isSideways } = labels;
  const rowHeight = type === "waffleY" ? 56 : categories.length > 12 || facets.length ? 20 : 28;
  const panelHeight = isSideways ? categories.length * rowHeight + 8 : facets.length ? 150 : width < 500 ? 220 : 280;

  const known = shape.points.filter(({ value }) => !isNaN(value));
  const fromZero = type !== "line" && type !== "dot";
  const heights = [...known.map(top), ...(fromZero ? [0] : [])];
  const values = numberAxis(heights);
  const figure = isSideways ? barFigures(shape, known) : undefined;
  const figureWidth = figure ? widest(known.map(figure)) + 8 : 0;

  const marginTop = (isSideways ? 6 : 28) + (facets.length ? 20 : 0);
  const marginRight = Math.max(isSideways ? values.width / 2 + 4 : 20, figureWidth);
  const marginBottom = (kind === "time" ? 54 : 42) + labels.below;
  const marginLeft = Math.max(labels.left, isSideways ? 0 : values.width + 14);
  const columnGap = Math.max(COLUMN_GAP, figureWidth + 4);
  const columnWidth = (width - marginLeft - marginRight + columnGap) / across;

  const zone = kind === "time" && shape.points.some(({ at }) => at % DAY) ? " (UTC)" : "";
  const along = {
    ...(kind === "category" ? labels.scale : continuousScale(shape, panelWidth)),
    label: isSideways ? null : fit(names.at, width - 2 * AXIS_WIDTH) + zone,
    labelAnchor: "center",
    labelArrow: false,
  } as const;
  // A waffle's squares are a power of ten, and no more than can be told apart.
  const [low, high] = values.scale.domain;
  const square = Math.max(10 ** Math.ceil(Math.log10((high - low) / 300)), unitOf(heights));
  const valueName = names.value + (type === "waffleY" ? ` (a square is ${values.scale.tickFormat(square)})` : "");
  const measure = {
    ...values.scale,
    ticks: tickCount(
      [low, high],
      isSideways ? (columnWidth - columnGap) / (values.width + 40) : panelHeight / 50,
      unitOf(heights),
    ),
    nice: !figure,
    grid: true,
    tickSize: 0,
    tickPadding: 7,
    label: fit(valueName, width - (isSideways ? marginLeft : 20)),
    labelAnchor: isSideways ? "center" : "top",
    labelArrow: false,
  } as const;
  const options: PlotOptions = {
    ...{ width, marginTop, marginRight, marginBottom, marginLeft },
    height: marginTop + down * panelHeight + (down - 1) * ROW_GAP + marginBottom,
    ...(isSideways ? { x: measure, y: along } : { x: along, y: measure }),
    ...(facets.length > 0 && {
      fx: { axis: null, paddingInner: columnGap / columnWidth, paddingOuter: 0 },
      fy: { axis: null, paddingInner: ROW_GAP / (panelHeight + ROW_GAP), paddingOuter: 0 },
    }),
  };
  return { options, known, isSideways, fromZero, across, columnWidth, figure, square };
}
