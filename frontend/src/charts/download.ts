// A chart as a file: on white whatever the page's theme, with its title, legend and notes.
import { draw } from "./draw.ts";
import type { Shape } from "./shape.ts";
import { FONT, PAPER, RAMP, textWidth } from "./theme.ts";
import { describe, legendOf, rampEnds } from "./words.ts";

const WIDTH = 860;
const MARGIN = 20;
const PNG_SCALE = 2;

function add(parent: Element, name: string, attributes: Record<string, string | number> = {}, text = "") {
  const element = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", name));
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, `${value}`);
  element.textContent = text;
  return element;
}

function wrap(text: string, size: number, weight: number) {
  const lines = [""];
  for (const piece of text.match(/\S{1,24} ?/gu) ?? []) {
    if (textWidth(lines.at(-1) + piece, size, weight) > WIDTH) lines.push("");
    lines[lines.length - 1] += piece;
  }
  return lines;
}

function picture(shape: Shape, title: string) {
  const svg = add(document.createElement("div"), "svg", { role: "img", "font-family": FONT, "font-size": 12 });
  add(svg, "title", {}, title);
  add(svg, "desc", {}, describe(shape));
  add(svg, "rect", { width: "100%", height: "100%", fill: PAPER.background });
  let [x, y] = [MARGIN, MARGIN];
  const paragraph = (text: string, size: number, weight: number, fill: string) => {
    for (const line of wrap(text, size, weight))
      add(
        svg,
        "text",
        { x: MARGIN, y: (y += size * 1.35), fill, "font-size": size, "font-weight": weight },
        line.trim(),
      );
  };
  const word = (text: string, fill = PAPER.text) => {
    add(svg, "text", { x, y, fill }, text);
    x += textWidth(text) + 14;
  };
  paragraph(title, 17, 600, PAPER.text);
  const legend = legendOf(shape);
  if (legend.length || shape.ramp) {
    y += 26;
    word(shape.names.color!, PAPER.muted);
  }
  for (const { label, colour } of legend) {
    if (x + 16 + textWidth(label) > MARGIN + WIDTH) [x, y] = [MARGIN, y + 20];
    add(svg, "rect", { x, y: y - 10, width: 11, height: 11, rx: 2, fill: colour });
    x += 16;
    word(label);
  }
  if (shape.ramp) {
    const [gradient, [low, high]] = [add(svg, "linearGradient", { id: "ramp" }), rampEnds(shape.ramp)];
    RAMP.forEach((colour, index) => add(gradient, "stop", { offset: index / (RAMP.length - 1), "stop-color": colour }));
    word(low);
    add(svg, "rect", { x: x - 8, y: y - 10, width: 120, height: 11, fill: "url(#ramp)" });
    x += 118;
    word(high);
  }
  const plot = draw(shape, WIDTH, PAPER, false);
  plot.querySelector("style")?.remove();
  plot.setAttribute("font-size", "12"); // not every program reads styles
  plot.setAttribute("color", PAPER.muted);
  add(svg, "g", { transform: `translate(${MARGIN} ${(y += 14)})` }).append(plot);
  y += Number(plot.getAttribute("height"));
  for (const note of shape.notes) paragraph(note, 12, 400, PAPER.muted);
  const size = { width: WIDTH + 2 * MARGIN, height: Math.ceil(y + MARGIN) };
  for (const [name, value] of Object.entries({ ...size, viewBox: `0 0 ${size.width} ${size.height}` }))
    svg.setAttribute(name, `${value}`);
  return { text: new XMLSerializer().serializeToString(svg), ...size };
}

async function asPng({ text, width, height }: ReturnType<typeof picture>) {
  const image = Object.assign(new Image(), { src: `data:image/svg+xml,${encodeURIComponent(text)}` });
  await image.decode();
  const canvas = Object.assign(document.createElement("canvas"), {
    width: width * PNG_SCALE,
    height: height * PNG_SCALE,
  });
  canvas.getContext("2d")!.drawImage(image, 0, 0, canvas.width, canvas.height);
  return new Promise<Blob>((done, fail) => canvas.toBlob((blob) => (blob ? done(blob) : fail(new Error("too large")))));
}

export async function download(shape: Shape, title: string, format: "svg" | "png") {
  const drawn = picture(shape, title);
  const blob = format === "png" ? await asPng(drawn) : new Blob([drawn.text], { type: "image/svg+xml" });
  const stem =
    title
      .toLowerCase()
      .match(/[\p{L}\p{N}]+/gu)
      ?.join("-")
      .slice(0, 60) ?? "chart";
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: `${stem}.${format}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
