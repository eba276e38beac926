// Correct a call's SQL in place. The run is a message, so the model learns of it.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { boot } from "../boot.ts";
import { useParameters } from "./parameters.tsx";
import { actAndFollow } from "./sending.ts";

const QUOTED_OR_PARAMETER =
  /'[^']*'?|"[^"]*"?|`[^`]*`?|\[[^\]]*\]?|--.*|\/\*[^]*?(?:\*\/|$)|[:@$]([\p{L}\p{N}_]+)|\w[\w$]*/gu;
const CHART_FIELDS = { x: "x", y: "y", color: "Colour", facet: "Panels", weight: "Weight", title: "Title" };

const parametersIn = (sql: string) => [
  ...new Set([...sql.matchAll(QUOTED_OR_PARAMETER)].flatMap(([, name]) => name ?? [])),
];

interface Props {
  seq: number;
  given: any;
  isChart: boolean;
  onClose: () => void;
}

export function SqlEditor({ seq, given, isChart, onClose }: Props) {
  const box = useRef<HTMLTextAreaElement>(null);
  const [sql, setSql] = useState<string>(given.sql);
  const [fields, setFields] = useState<Record<string, string>>({});
  const isKnown = boot.databases.some((name) => name.toLowerCase() === `${given.database}`.toLowerCase());
  const [database, setDatabase] = useState(isKnown ? undefined : boot.databases[0]);
  const [isSending, setSending] = useState(false);
  useLayoutEffect(() => box.current!.focus(), []);

  const earlier = new Map(
    Object.entries(given.params ?? {}).map(([name, value]) => [name.replace(/^[:@$]/, ""), value]),
  );
  const parameters = useParameters(sql, parametersIn(sql), { earlier });
  // The old title may be untrue of other rows or columns.
  const isChanged = sql !== given.sql || parameters.isChanged || Object.keys(fields).length > 0;
  const chart: Record<string, string> = isChart && isChanged ? { title: "", ...fields } : fields;
  const hasField = (name: string) =>
    name === "title" || name === "x" || (name === "y" ? given.chart_type !== "histogram" : given[name]);

  async function run(event: Event) {
    event.preventDefault();
    if (isSending || !sql.trim()) return;
    setSending(true);
    if (await actAndFollow(box.current!, `edit-sql/${seq}`, { sql, params: parameters.params, database, chart }))
      onClose();
    else setSending(false);
  }
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) run(event);
    if (event.key === "Escape" && sql === given.sql) onClose();
  };
  return (
    <form class="agent-sql-editor" onSubmit={run} onKeyDown={onKeyDown}>
      <textarea
        ref={box}
        class="agent-code"
        aria-label="SQL"
        rows={Math.min(sql.split("\n").length + 2, 12)}
        spellcheck={false}
        autocapitalize="off"
        value={sql}
        onInput={(event) => setSql(event.currentTarget.value)}
      />
      <div class="agent-fields">
        {parameters.fields}
        {Object.entries(CHART_FIELDS).map(
          ([name, label]) =>
            isChart &&
            hasField(name) && (
              <label key={name}>
                {label}
                <input
                  value={chart[name] ?? given[name] ?? ""}
                  placeholder={name === "title" ? "From the columns" : "A column"}
                  autocapitalize="off"
                  onInput={(event) => setFields({ ...fields, [name]: event.currentTarget.value })}
                />
              </label>
            ),
        )}
        {database && (
          <label>
            Database
            <select value={database} onChange={(event) => setDatabase(event.currentTarget.value)}>
              {boot.databases.map((name) => (
                <option>{name}</option>
              ))}
            </select>
          </label>
        )}
      </div>
      <div class="agent-row agent-actions">
        <button class="agent-button agent-primary" disabled={isSending || !sql.trim()}>
          Run
        </button>
        <button class="agent-link" type="button" onClick={onClose}>
          Cancel
        </button>
        <span class="agent-muted agent-keys">Ctrl+Enter runs it. The agent will see your change.</span>
      </div>
    </form>
  );
}
