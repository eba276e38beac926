// What the Chart button of a table opens. No model is involved.
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { actAndFollow } from "../results/sending.ts";
import { fetchOutput, inOrder, type Order, sortQuery, type Source } from "../results/source.ts";
import { type Chart, chartOf, type ChartType, type Rows } from "./chart.ts";
import { type Charts, ChartView, Drawing, useCharts } from "./ChartView.tsx";
import type { Choice } from "./suggest.ts";

const TYPES: [ChartType, string][] = [
  ["barX", "Bars"],
  ["barY", "Columns"],
  ["line", "Line"],
  ["areaY", "Area"],
  ["dot", "Scatter"],
  ["histogram", "Histogram"],
];

interface Props {
  data: Rows;
  source?: Source;
  order?: Order;
  onKept: () => void;
}

function FromTable({ data, order, choice }: { data: Rows; order?: Order; choice: Choice }) {
  const chart = useMemo(() => {
    const { by, value, ...rest } = choice;
    const spec = choice.type === "barX" ? { ...rest, x: value, y: by } : { ...rest, x: by, y: value };
    return { ...data, rows: inOrder(data.rows, order), spec };
  }, [data, order, choice]);
  return <ChartView chart={chart} withRows={false} />;
}

/** The table lacks some rows, so the server adds them all up. */
function FromServer({ url, choice }: { url: string; choice: Choice }) {
  const [{ chart, error }, setOutcome] = useState<{ chart?: Chart; error?: string }>({});
  useEffect(() => {
    let isLatest = true;
    setOutcome({});
    fetchOutput(url, choice).then(
      (output) => isLatest && setOutcome(output.error ? output : { chart: chartOf(output) }),
    );
    return () => void (isLatest = false);
  }, [url, choice]);
  if (chart) return <ChartView chart={chart} />;
  return error ? (
    <p class="agent-note agent-failed" role="alert">
      {error}
    </p>
  ) : (
    <Drawing />
  );
}

function Maker({ data, source, order, onKept, charts }: Props & { charts: Charts }) {
  const [choice, choose] = useState(() => charts.suggest(data));
  const [isSending, setSending] = useState(false);
  const action = `chart/${source?.seq}?${sortQuery(order)}`;
  async function keep(button: Element) {
    if (isSending) return;
    setSending(true);
    if (await actAndFollow(button, action, { ...choice, keep: true })) onKept();
    else setSending(false);
  }
  const chooseType = (type: ChartType) => {
    // A histogram has only the numbers, and the other kinds need something to set them against.
    const { by, value } = choice.type === "histogram" ? charts.suggest(data) : choice;
    choose({ ...choice, type, value, by: type === "histogram" ? (value ?? by) : by });
  };
  const column = (key: Exclude<keyof Choice, "type">, label: string, none?: string) => (
    <label>
      {label}
      <select
        value={choice[key] ?? ""}
        onChange={({ currentTarget: { value } }) => choose({ ...choice, [key]: value ? +value : undefined })}
      >
        {none && <option value="">{none}</option>}
        {data.columns.map((name, index) => (
          <option value={index}>{data.columns.indexOf(name) < index ? `${name} (column ${index + 1})` : name}</option>
        ))}
      </select>
    </label>
  );
  return (
    <>
      <div class="agent-fields agent-chart-choices">
        <label>
          Type
          <select value={choice.type} onChange={(event) => chooseType(event.currentTarget.value as ChartType)}>
            {TYPES.map(([type, name]) => (
              <option value={type}>{name}</option>
            ))}
          </select>
        </label>
        {choice.type !== "histogram" && column("value", "Value", "Count of rows")}
        {column("by", choice.type === "histogram" ? "Value" : "By")}
        {column("color", "Colour", "None")}
        {column("facet", "Panels", "None")}
      </div>
      {source && data.isCut ? (
        <FromServer url={`${source.chat}/${action}`} choice={choice} />
      ) : (
        <FromTable data={data} order={order} choice={choice} />
      )}
      {source?.canKeep && (
        <div class="agent-row agent-actions">
          <button class="agent-button" aria-disabled={isSending} onClick={(event) => keep(event.currentTarget)}>
            Keep in the chat
          </button>
        </div>
      )}
    </>
  );
}

export function ChartMaker(props: Props) {
  const { charts, placeholder } = useCharts();
  const box = useRef<HTMLDivElement>(null);
  useEffect(() => void box.current!.scrollIntoView({ block: "nearest" }), [charts]);
  return (
    <div class="agent-chart-maker" ref={box}>
      {charts ? <Maker {...props} charts={charts} /> : placeholder}
    </div>
  );
}
