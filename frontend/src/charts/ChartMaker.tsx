// What the Chart button of a table opens. No model is involved.
import { useEffect, useMemo, useState } from "preact/hooks";
import type { ChartType, Rows } from "./chart";
import { type Charts, ChartView, Drawing, useCharts } from "./ChartView";
import type { Choice } from "./suggest";

const TYPES: [ChartType, string][] = [
  ["barX", "Bars"],
  ["barY", "Columns"],
  ["line", "Line"],
  ["areaY", "Area"],
  ["dot", "Scatter"],
  ["histogram", "Histogram"],
];

function Maker({ data, charts }: { data: Rows; charts: Charts }) {
  const [choice, choose] = useState(() => charts.suggest(data));
  const chart = useMemo(() => {
    const { by, value, ...rest } = choice;
    return { ...data, spec: choice.type === "barX" ? { ...rest, x: value, y: by } : { ...rest, x: by, y: value } };
  }, [data, choice]);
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
    <div class="agent-chart-maker">
      <div class="agent-chart-choices">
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
      <ChartView chart={chart} withRows={false} />
    </div>
  );
}

/** `more` fetches the rows that the table lacks. If it fails, the chart says that it has only the first. */
export function ChartMaker({ data, more }: { data: Rows; more?: () => Promise<Rows> }) {
  const { charts, placeholder } = useCharts();
  const [whole, setWhole] = useState<Rows>();
  useEffect(() => void more?.().then(setWhole, () => setWhole(data)), []);
  if (!charts) return placeholder;
  return more && !whole ? <Drawing /> : <Maker data={whole ?? data} charts={charts} />;
}
