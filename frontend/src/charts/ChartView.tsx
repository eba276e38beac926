import { useEffect, useRef, useState } from "preact/hooks";
import { Problem } from "../ui/Dialog.tsx";
import type { Chart } from "./chart.ts";

declare const CHARTS_SCRIPT: string; // set by build.js
export type Charts = typeof import("./main.ts");

let loaded: Charts | undefined;
let failures = 0;

/** The script that draws, or what to show until it is there. */
export function useCharts() {
  const [charts, setCharts] = useState(loaded);
  const [hasFailed, setFailed] = useState(false);
  useEffect(() => {
    if (charts || hasFailed) return;
    // A browser remembers that an address failed.
    import(new URL(CHARTS_SCRIPT + "&".repeat(failures), import.meta.url).href).then(
      (module) => setCharts((loaded = module)),
      () => setFailed(++failures > 0),
    );
  }, [hasFailed]);
  const placeholder = hasFailed ? (
    <Problem text="The script that draws charts could not be loaded." retry={() => setFailed(false)} />
  ) : (
    <Drawing />
  );
  return { charts, placeholder };
}

export const Drawing = () => (
  <div class="agent-chart agent-chart-waiting" aria-busy="true">
    Drawing the chart…
  </div>
);

/** `chart` must stay the same object for as long as it is the same chart. */
export function ChartView({ chart, withRows }: { chart: Chart; withRows?: boolean }) {
  const { charts, placeholder } = useCharts();
  const figure = useRef<HTMLElement>(null);
  useEffect(() => charts?.show(figure.current!, chart, withRows), [charts, chart]);
  return charts ? <figure class="agent-chart" ref={figure} /> : placeholder;
}
