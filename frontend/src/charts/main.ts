// The script with Observable Plot in it. The chat page loads it when it first needs a chart; exported pages hold it.
import { parseExactly } from "../values";
import { chartOf } from "./chart";
import { show } from "./figure";

export { show };
export { suggest } from "./suggest";

for (const figure of [...document.querySelectorAll<HTMLElement>("figure.agent-chart[data-chart]")].reverse())
  show(figure, chartOf(parseExactly(figure.dataset.chart!)));
