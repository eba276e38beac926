// A chart with all that goes around it. Plain DOM, since exported pages have no framework.
import { formatter, plural } from "../values.ts";
import type { Chart } from "./chart.ts";
import { download } from "./download.ts";
import { draw } from "./draw.ts";
import { shape, type Shape } from "./shape.ts";
import { PAGE, RAMP } from "./theme.ts";
import { describe, legendOf, rampEnds, titleOf } from "./words.ts";

const MORE_ROWS = 200;

function element<K extends keyof HTMLElementTagNameMap>(
  name: K,
  properties: Record<string, unknown> = {},
  ...children: (Node | string)[]
) {
  const made = Object.assign(document.createElement(name), properties) as HTMLElementTagNameMap[K];
  made.append(...children);
  return made;
}

const button = (label: string, onclick: () => void) =>
  element("button", { className: "agent-link", type: "button", onclick }, label);

function legend(shaped: Shape) {
  const swatch = (background: string, className = "") =>
    element("i", { style: `background: ${background}`, className });
  const items = legendOf(shaped).map(({ label, colour }) => element("span", {}, swatch(colour), label));
  if (shaped.ramp) {
    const [low, high] = rampEnds(shaped.ramp);
    items.push(element("span", {}, low, swatch(`linear-gradient(90deg, ${RAMP})`, "agent-chart-ramp"), high));
  }
  const name = element("span", { className: "agent-muted" }, shaped.names.color ?? "");
  return items.length ? [element("div", { className: "agent-chart-legend" }, name, ...items)] : [];
}

function rowsTable({ columns, rows }: Chart) {
  const formats = columns.map((name, column) =>
    formatter(
      name,
      rows.map((row) => row[column]),
    ),
  );
  const head = element("tr", {}, ...columns.map((name) => element("th", { scope: "col" }, name)));
  const body = element("tbody");
  const more = button("Show more rows", () => {
    const next = rows.slice(body.rows.length, body.rows.length + MORE_ROWS);
    body.append(...next.map((row) => element("tr", {}, ...row.map((cell, c) => element("td", {}, formats[c](cell))))));
    more.hidden = body.rows.length === rows.length;
  });
  more.click();
  const region = { className: "agent-chart-rows", tabIndex: 0, role: "region", ariaLabel: "Rows of the chart" };
  return element("div", region, element("table", {}, element("thead", {}, head), body), more);
}

// One chart is drawn at a time, newest first, so that a page full of them keeps answering.
const waiting = new Map<Element, () => void>();

function schedule(key: Element, work: () => void) {
  if (!waiting.size) setTimeout(drawNext);
  waiting.set(key, work);
}

function drawNext() {
  const [key, work] = [...waiting].at(-1)!;
  waiting.delete(key);
  if (waiting.size) setTimeout(drawNext);
  work();
}

/** Fills the figure, and returns a function that stops it from following its width. */
export function show(figure: HTMLElement, chart: Chart, withRows = true) {
  let [width, isShown] = [0, true];
  let redraw = () => {};
  const sizes = new ResizeObserver(() => schedule(figure, redraw));
  schedule(figure, () => {
    if (!isShown) return;
    const shaped = shape(chart);
    const title = titleOf(chart.spec, shaped);
    const isEmpty = shaped.points.every(({ value }) => isNaN(value));
    const plot = element("div", { className: "agent-chart-plot", role: "img", ariaLabel: describe(shaped) });
    const notes = element("p", { className: "agent-chart-notes" }, shaped.notes.join(" "));
    const save = (format: "svg" | "png") =>
      button(`Download ${format.toUpperCase()}`, () =>
        download(shaped, title, format).catch(() => notes.append(" This browser could not make the file.")),
      );
    const actions = element(
      "div",
      { className: "agent-chart-actions" },
      ...(isEmpty ? [] : [save("svg"), save("png")]),
    );
    if (withRows) {
      let table: HTMLElement | undefined;
      const toggle = button(`Show ${plural(chart.rows.length, "row")}`, () => {
        table = table ? void table.remove() : figure.appendChild(rowsTable(chart));
        toggle.ariaExpanded = `${!!table}`;
      });
      actions.append(Object.assign(toggle, { ariaExpanded: "false" }));
    }
    const body = isEmpty ? [element("p", {}, "There is nothing to draw.")] : [...legend(shaped), plot];
    figure.replaceChildren(element("figcaption", {}, title), ...body, notes, actions);
    redraw = () => {
      if (!isShown || !plot.clientWidth || plot.clientWidth === width) return;
      const svg = draw(shaped, Math.max((width = plot.clientWidth), 240), PAGE, true);
      plot.style.containIntrinsicBlockSize = `${svg.getAttribute("height")}px`;
      plot.replaceChildren(Object.assign(svg, { ariaHidden: "true" }));
    };
    redraw();
    sizes.observe(plot);
  });
  return () => {
    isShown = false;
    sizes.disconnect();
  };
}
