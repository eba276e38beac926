export interface Theme {
  text: string;
  muted: string;
  background: string;
}

/** A change of the page's theme needs no redrawing. */
export const PAGE: Theme = { text: "var(--agent-text)", muted: "var(--agent-muted)", background: "var(--agent-card)" };
export const PAPER: Theme = { text: "#111a35", muted: "#566373", background: "#ffffff" };
export const FONT = "system-ui, -apple-system, 'Segoe UI', Helvetica, Arial, sans-serif";

// Each shows against both the light and the dark page.
export const COLOURS = "#3b82c4 #e8833a #2fa37c #d6546a #9270d6 #c9a227 #4db8cf #d876b8 #9c6b4e #7fa83c".split(" ");
export const GREY = "#8b98a5";
export const RAMP = ["#f0b94d", "#4aab8e", "#4b5fc9"];

let ruler: CanvasRenderingContext2D | undefined;

export function textWidth(text: string, size = 12, weight = 400) {
  ruler ??= document.createElement("canvas").getContext("2d")!;
  ruler.font = `${weight} ${size}px ${FONT}`;
  return ruler.measureText(text).width;
}
