// A shape as SVG.
import * as Plot from "@observablehq/plot";
import { fit, halfBar, layOut, top } from "./layout.ts";
import { groupBy, isBars, type Point, type Shape } from "./shape.ts";
import { FONT, GREY, RAMP, type Theme } from "./theme.ts";
import { colourOf } from "./words.ts";

const FEW_POINTS = 40;

type Faceted = Pick<Point, "facet">;

/** The points of lines that get a dot: all of a few, or else those that have no neighbour to be joined to. */
function dotted(points: Point[], few: number) {
  return [...groupBy(points, ({ facet, series }) => `${facet} ${series}`).values()].flatMap((line) =>
    points.length <= few ? line : line.filter((_, i) => isNaN(line[i - 1]?.value) && isNaN(line[i + 1]?.value)),
  );
}

export function draw(shape: Shape, width: number, theme: Theme, withTips: boolean): SVGSVGElement {
  const { type, points, facets } = shape;
  const { options, known, isSideways, fromZero, across, columnWidth, figure, square } = layOut(shape, width);
  const panel = facets.length > 0 && {
    fx: ({ facet }: Faceted) => facet % across,
    fy: ({ facet }: Faceted) => Math.floor(facet / across),
  };
  const colour = (point: Point) => (shape.ramp ? point.series : colourOf(shape, point.series));
  const [along, measure] = isSideways ? ["y", "x"] : ["x", "y"];
  const placed = { ...panel, [along]: "at", [measure]: top };
  const piled = { ...panel, [`${measure}1`]: "base", [`${measure}2`]: top, fill: colour };
  const greyFirst = shape.others ? points.toSorted((a, b) => b.series - a.series) : points;

  function data(): Plot.Markish {
    if (type === "dot") {
      const r = points.length > 2000 ? 2 : points.length > 200 ? 2.75 : 4;
      return Plot.dot(greyFirst, { ...placed, fill: colour, r, fillOpacity: points.length > 200 ? 0.55 : 0.85 });
    }
    if (type === "line" || type === "areaY") {
      const isLayered = type === "areaY" && shape.series.length > 1;
      const strokeWidth = points.length > 500 ? 1.25 : 2;
      return [
        type === "areaY"
          ? Plot.areaY(points, { ...piled, x: "at", z: "series", fillOpacity: isLayered ? 0.85 : 0.25 })
          : null,
        isLayered ? null : Plot.line(greyFirst, { ...placed, z: "series", stroke: colour, strokeWidth }),
        Plot.dot(dotted(points, isLayered ? 0 : FEW_POINTS), { ...placed, fill: colour, r: 3 }),
      ];
    }
    const banded = { ...piled, [along]: "at" };
    if (type === "waffleY") return (isSideways ? Plot.waffleX : Plot.waffleY)(points, { ...banded, unit: square });
    if (shape.kind === "category") return (isSideways ? Plot.barX : Plot.barY)(points, banded);
    const [half, inset] = [halfBar(shape), type === "histogram" ? 0.5 : 0];
    const edges = { x1: ({ at }: Point) => at - half, x2: ({ at }: Point) => at + half };
    return Plot.rect(points, { ...piled, ...edges, insetLeft: inset, insetRight: inset });
  }

  function tips(): Plot.Markish {
    const pointer = type === "dot" ? Plot.pointer : isSideways ? Plot.pointerY : Plot.pointerX;
    const isSolid = isBars(type) || type === "histogram";
    const middle = ({ base, value }: Point) => base + value / 2;
    const pointed = { ...placed, [measure]: isSolid ? middle : top, maxRadius: type === "dot" ? 30 : 120 };
    const look = { fill: theme.background, stroke: GREY, lineHeight: 1.25, lineWidth: Math.min(28, width / 20) };
    return [
      isSolid ? null : Plot.dot(known, pointer({ ...pointed, r: 5, stroke: theme.text })),
      Plot.tip(known, pointer({ ...pointed, ...look, title: shape.tip })),
    ];
  }

  const heading = ({ facet }: Faceted) => fit(facets[facet], columnWidth - 40);
  const marks = [
    data(),
    fromZero ? (isSideways ? Plot.ruleX : Plot.ruleY)([0], { strokeOpacity: 0.6 }) : null,
    figure && Plot.text(known, { ...placed, text: figure, textAnchor: "start", dx: 5, fill: theme.text }),
    Plot.text(
      facets.map((_, facet) => ({ facet })),
      { ...panel, text: heading, frameAnchor: "top-left", dy: -18, fontWeight: 600, fill: theme.text },
    ),
    withTips ? tips() : null,
  ];
  return Plot.plot({
    ...options,
    className: "agent-plot",
    style: { color: theme.muted, fontFamily: FONT, fontSize: "12px", overflow: "visible" },
    color: shape.ramp ? { type: "linear", domain: shape.ramp, range: RAMP, unknown: GREY } : { type: "identity" },
    marks,
  }) as SVGSVGElement;
}
