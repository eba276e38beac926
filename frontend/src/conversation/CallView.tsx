// One tool call: a sentence that opens to the detail.
import type { ComponentChildren } from "preact";
import { useMemo, useRef, useState } from "preact/hooks";
import { AskedView } from "./AskedView.tsx";
import { boot } from "../boot.ts";
import { chartOf, rowsOf } from "../charts/chart.ts";
import { ChartView } from "../charts/ChartView.tsx";
import { chat } from "../chat.ts";
import type { Call } from "../log.ts";
import { PluginHtml } from "../ui/PluginHtml.tsx";
import { ResultTable } from "../results/ResultTable.tsx";
import { SaveQuery } from "../results/SaveQuery.tsx";
import { Sql } from "../results/Sql.tsx";
import { SqlEditor } from "../results/SqlEditor.tsx";
import { StartedRun } from "../runs/Runs.tsx";
import { parseExactly, pretty } from "../values.ts";

/** The SQL so far, from arguments that are still arriving. */
function growingSql(text: string): string | undefined {
  const found = /"sql"\s*:\s*"((?:[^"\\]|\\u....|\\[^u])*)/.exec(text);
  return found ? parseExactly(`"${found[1]}"`) : undefined;
}

type Statement = { sql: string; params?: object };

/** The SQL among a call's arguments, which a model may have malformed. A plugin's arguments are shown whole. */
function statementsOf({ name, arguments: text, result }: Call, given: any): Statement[] {
  if (!name) return [{ sql: growingSql(text) }].filter(hasSql);
  const isOurChart = name === "render_chart" && (result?.query || result?.error);
  if (name === "sql_query" || isOurChart || (name === "save_query" && result?.error)) return [given].filter(hasSql);
  if (name !== "execute_write_sql" || !Array.isArray(given?.statements)) return [];
  const batch = given.statements.map((each: unknown) => (typeof each === "string" ? { sql: each } : each));
  return batch.every(hasSql) ? batch : [];
}

const hasSql = (value: any): value is Statement => typeof value?.sql === "string";

const Statements = ({ statements }: { statements: Statement[] }) =>
  statements.map(({ sql, params }) => <Sql sql={sql} params={params} />);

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
  const statements = statementsOf(call, given);
  const isObject = output && typeof output === "object" && !Array.isArray(output);
  const visible = isObject ? Object.fromEntries(Object.entries(output).filter(([key]) => key[0] !== "_")) : output;
  const isQuery = call.name === "sql_query" || call.name === "render_chart";
  const edit = isQuery && statements.length > 0 && !boot.chat.isRun && (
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
      ) : statements.length ? (
        <Statements statements={statements} />
      ) : (
        call.arguments.length > 2 && <pre class="agent-code">{pretty(given)}</pre>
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

/** A run takes no messages, so the form of the page of changes asks in a new chat. */
function Undo({ change, label }: { change: string; label: string }) {
  const askHere = (event: Event) => {
    event.preventDefault();
    chat.send(`/undo ${change}`);
  };
  return (
    <form method="post" action={`${boot.root}/changes/undo`} onSubmit={boot.chat.isRun ? undefined : askHere}>
      <button class="agent-button" name="change" value={change}>
        {label}
      </button>
    </form>
  );
}

function Applied({ output }: { output: any }) {
  // The rows of each RETURNING clause.
  const returned = useMemo(
    () =>
      ((output.results ?? []) as { rows?: object[]; truncated: boolean }[]).flatMap(({ rows, truncated }) =>
        rows?.length ? { columns: Object.keys(rows[0]), rows: rows.map(Object.values), isCut: truncated } : [],
      ),
    [output],
  );
  return (
    <>
      {returned.map((data) => (
        <div class="agent-step agent-detail">
          <ResultTable data={data} />
          {data.isCut && <p class="agent-note agent-muted">More rows were returned than are shown.</p>}
        </div>
      ))}
      <div class="agent-row">
        <span>✓ {output.is_redo ? "Redone" : output.undid ? "Undone" : "Applied"}.</span>
        {output.can_undo && (
          <Undo change={output.change_id} label={output.undid && !output.is_redo ? "Redo" : "Undo"} />
        )}
      </div>
    </>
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
    chosen ??
    (result
      ? result.shown || (featured && !chart && !call.asked.length)
      : !call.asked.length && call.arguments.length > 2);
  const ending = result?.error ? "failed" : output?.cancelled || output?.stopped ? "declined" : "done";
  const state = result ? ending : waiting ? "waiting" : "running";
  const mishap = result?.error ?? (call.asked.at(-1)?.settled?.answer && output?.stopped && output.error);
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
      {call.name === "spawn_background_agent" && output?.agent_id && boot.may.background && (
        <StartedRun id={output.agent_id} />
      )}
      {call.asked.map((asked) => (
        <AskedView key={asked.request.id} asked={asked} />
      ))}
      {/* After a long card, the step's own line is out of view. */}
      {call.asked.length > 0 && state === "running" && <p class="agent-thinking">Working…</p>}
      {call.asked.length > 0 && !open && mishap && <p class="agent-problem">{mishap}</p>}
      {typeof output?.change_id === "string" && output.effect ? (
        <Applied output={output} />
      ) : (
        typeof output?._html === "string" && <PluginHtml html={output._html} />
      )}
      {result && !result.query && !result.error && <SqlLink url={output?._edit_sql_url} label="View SQL query" />}
    </>
  );
}
