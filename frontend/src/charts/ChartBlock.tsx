// A ```chart block of a document or an answer. The server checks it, and runs its query with the reader's rights.
import { useEffect, useState } from "preact/hooks";
import { boot } from "../boot.ts";
import { fetchOutput } from "../results/source.ts";
import { Problem } from "../ui/Dialog.tsx";
import { type Chart, chartOf } from "./chart.ts";
import { ChartView, Drawing } from "./ChartView.tsx";

export function ChartBlock({ block, wait }: { block: string; wait: number }) {
  const [{ chart, error }, setOutcome] = useState<{ chart?: Chart; error?: string }>({});
  const load = async () => {
    setOutcome({});
    const output = await fetchOutput(`${boot.root}/api/chart`, { block });
    setOutcome(output.error ? output : { chart: chartOf(output) });
  };
  useEffect(() => {
    const timer = setTimeout(load, wait);
    return () => clearTimeout(timer);
  }, []);
  if (chart) return <ChartView chart={chart} />;
  return error ? <Problem text={`This chart cannot be drawn. ${error}`} retry={load} /> : <Drawing />;
}
