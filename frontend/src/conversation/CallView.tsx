// One tool call: a sentence that opens to the detail.
import type { ComponentChildren } from "preact";
import { useMemo, useRef, useState } from "preact/hooks";
import { AskedView } from "./AskedView";
import { boot } from "../boot";
import { chartOf, rowsOf } from "../charts/chart";
import { ChartView } from "../charts/ChartView";
import { chat } from "../chat";
import type { Call } from "../log";
import { PluginHtml } from "../ui/PluginHtml";
import { ResultTable } from "../results/ResultTable";
import { SaveQuery } from "../results/SaveQuery";
import { Sql } from "../results/Sql";
import { SqlEditor } from "../results/SqlEditor";
import { parseExactly, pretty } from "../values";

/** The SQL so far, from arguments that are still arriving. */
function growingSql(text: string): string | undefined {
  const found = /"sql"\s*:\s*"((?:[^"\\]|\\u....|\\[^u])*)/.exec(text);
  return found ? parseExactly(`"${found[1]}"`) : undefined;
}

function SqlLink({ url, label }: { url: unknown; label: string }) {
  if (typeof url !== "string" || !/^(\/|https?:)/.test(url)) return null;
  return (
    <p class="agent-sql-edit-link">
      <a href={url} target="_blank" rel="noopener">
        {label}
      </a>
    </p>
  );
}

interface RowsProps {
  call: Call;
  given: any;
  output: any;
  children: ComponentChildren;
}

function Rows({ call, given, output, children }: RowsProps) {
  const { database, tables } = output._query;
  const { seq } = call.result!;
  const skipped = call.name === "db_read" ? Number(given.offset) || 0 : 0;
  const canKeep = !!given.sql && !boot.chat.isRun;
  const save = (name: string, title: string) => chat.act("save-query", { database, sql: given.sql, name, title });
  return (
    <>
      {output.hint && <p class="agent-note">{output.hint}</p>}
      <ResultTable
        data={rowsOf(output)}
        source={{ chat: chat.url, seq, skipped, hasTables: tables.length > 0, canKeep }}
      >
        {children}
        {given.sql && boot.storable.includes(database) && <SaveQuery label="Save" save={save} />}
        <SqlLink url={output._edit_sql_url} label="View SQL query in Datasette" />
      </ResultTable>
    </>
  );
}

function Detail({ call, output }: { call: Call; output: any }) {
  const { result } = call;
  const given = useMemo(() => parseExactly(call.arguments), [call.arguments]);
  const [isEditing, setEditing] = useState(false);
  const editButton = useRef<HTMLButtonElement>(null);
  // A plugin's render_chart may have arguments of its own, so those are shown whole.
  const isQuery = call.name === "sql_query" || (call.name === "render_chart" && (result?.query || result?.error));
  const sql = call.name ? isQuery && given.sql : growingSql(call.arguments);
  const isObject = output && typeof output === "object" && !Array.isArray(output);
  const visible = isObject ? Object.fromEntries(Object.entries(output).filter(([key]) => key[0] !== "_")) : output;
  const edit = typeof sql === "string" && !boot.chat.isRun && (
    <button class="agent-link" ref={editButton} aria-expanded={isEditing} onClick={() => setEditing(!isEditing)}>
      Edit SQL
    </button>
  );
  const stopEditing = () => {
    setEditing(false);
    editButton.current?.focus({ preventScroll: true });
  };
  return (
    <div class="agent-detail">
      {isEditing ? (
        <SqlEditor seq={result!.seq} given={given} isChart={call.name === "render_chart"} onClose={stopEditing} />
      ) : typeof sql === "string" ? (
        <Sql sql={sql} />
      ) : (
        call.arguments.length > 2 && <pre class="agent-code">{pretty(given)}</pre>
      )}
      {!isEditing && sql && given.params && Object.keys(given.params).length > 0 && (
        <pre class="agent-code">
          {Object.entries(given.params).map(([name, value]) => `:${name} = ${pretty(value)}\n`)}
        </pre>
      )}
      {result?.query ? (
        <Rows call={call} given={given} output={output}>
          {edit}
        </Rows>
      ) : (
        result && (
          <>
            {result.error ? (
              <p class="agent-note agent-failed">{result.error}</p>
            ) : (
              <pre class="agent-code" tabIndex={0}>
                {pretty(visible)}
              </pre>
            )}
            {(edit || (result.error && output?._edit_sql_url)) && (
              <div class="agent-row agent-actions">
                {edit}
                <SqlLink url={output?._edit_sql_url} label="View SQL query in Datasette" />
              </div>
            )}
          </>
        )
      )}
    </div>
  );
}

/** `featured` opens a call that the answer rests on, although the model did not ask to show it. */
export function CallView({ call, featured }: { call: Call; featured: boolean }) {
  const { result } = call;
  const output = useMemo(() => result && parseExactly(result.output), [result]);
  const chart = useMemo(() => result?.query && output._chart && chartOf(output), [output]);
  const [chosen, choose] = useState<boolean>();
  const waiting = call.asked.some((asked) => !asked.settled);
  const open =
    chosen ?? (result ? result.shown || (featured && !chart) : !call.asked.length && call.arguments.length > 2);
  const state = result ? (result.error ? "failed" : "done") : waiting ? "waiting" : "running";
  const toggle = (event: Event) => {
    event.preventDefault();
    choose(!open);
  };
  return (
    <>
      <details class="agent-step" data-state={state} open={open}>
        <summary onClick={toggle}>{result?.sentence ?? `${call.doing}…`}</summary>
        {open && <Detail call={call} output={output} />}
      </details>
      {chart && <ChartView chart={chart} />}
      {result?.document?.command === "create" && (
        <div class="agent-row">
          <button class="agent-button" onClick={() => chat.showDocument(result.document!.id)}>
            Open {result.document.title}
          </button>
        </div>
      )}
      {call.asked.map((asked) => (
        <AskedView key={asked.request.id} asked={asked} />
      ))}
      {typeof output?.change_id === "string" && output.effect ? (
        <div class="agent-row">
          <span>✓ {output.is_redo ? "Redone" : output.undid ? "Undone" : "Applied"}.</span>
          {output.can_undo && (
            <button class="agent-button" onClick={() => chat.send(`/undo ${output.change_id}`)}>
              {output.undid && !output.is_redo ? "Redo" : "Undo"}
            </button>
          )}
        </div>
      ) : (
        typeof output?._html === "string" && <PluginHtml html={output._html} />
      )}
      {result && !result.query && !result.error && <SqlLink url={output?._edit_sql_url} label="View SQL query" />}
    </>
  );
}
