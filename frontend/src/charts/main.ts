// The script with Observable Plot in it. The chat page loads it when it first needs a chart; exported pages hold it.
import { parseExactly } from "../values.ts";
import { chartOf } from "./chart.ts";
import { show } from "./figure.ts";

export { show };
export { suggest } from "./suggest.ts";

for (const figure of [...document.querySelectorAll<HTMLElement>("figure.agent-chart[data-chart]")].reverse())
  show(figure, chartOf(parseExactly(figure.dataset.chart!)));
