// One tool call: a sentence that opens to the detail.
import { useMemo, useState } from "preact/hooks";
import { AskedView } from "./AskedView";
import { boot } from "./boot";
import { chat } from "./chat";
import type { Call, Result } from "./log";
import { PluginHtml } from "./PluginHtml";
import { ResultTable } from "./ResultTable";
import { SaveQuery } from "./SaveQuery";
import { Sql } from "./Sql";
import { parseExactly, pretty } from "./values";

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

function Rows({ result, output, sql }: { result: Result; output: any; sql: string }) {
  const { database } = output._query;
  return (
    <>
      <ResultTable columns={output.columns} rows={output.rows ?? output._rows} />
      {output.note && <p class="agent-note">{output.note} The download has every row.</p>}
      {output.hint && <p class="agent-note">{output.hint}</p>}
      {sql && (
        <div class="agent-row agent-actions">
          <SqlLink url={output._edit_sql_url} label="View SQL query in Datasette" />
          <a href={`${chat.url}/csv/${result.seq}`}>Download CSV</a>
          {boot.storable.includes(database) && (
            <SaveQuery label="Save" save={(name, title) => chat.act("save-query", { database, sql, name, title })} />
          )}
        </div>
      )}
    </>
  );
}

function Detail({ call, output }: { call: Call; output: any }) {
  const { result } = call;
  const given = parseExactly(call.arguments);
  const sql = call.name ? call.name === "sql_query" && given.sql : growingSql(call.arguments);
  const isObject = output && typeof output === "object" && !Array.isArray(output);
  const visible = isObject ? Object.fromEntries(Object.entries(output).filter(([key]) => key[0] !== "_")) : output;
  return (
    <div class="agent-detail">
      {typeof sql === "string" ? (
        <Sql sql={sql} />
      ) : (
        call.arguments.length > 2 && <pre class="agent-code">{pretty(given)}</pre>
      )}
      {sql && given.params && Object.keys(given.params).length > 0 && (
        <pre class="agent-code">
          {Object.entries(given.params).map(([name, value]) => `:${name} = ${pretty(value)}\n`)}
        </pre>
      )}
      {result?.query ? (
        <Rows result={result} output={output} sql={sql} />
      ) : result?.error ? (
        <>
          <p class="agent-note agent-failed">{result.error}</p>
          {output?._edit_sql_url && (
            <div class="agent-row agent-actions">
              <SqlLink url={output._edit_sql_url} label="View SQL query in Datasette" />
            </div>
          )}
        </>
      ) : (
        result && (
          <pre class="agent-code" tabIndex={0}>
            {pretty(visible)}
          </pre>
        )
      )}
    </div>
  );
}

/** `featured` opens a call that the answer rests on, although the model did not ask to show it. */
export function CallView({ call, featured }: { call: Call; featured: boolean }) {
  const { result } = call;
  const output = useMemo(() => result && parseExactly(result.output), [result]);
  const [chosen, choose] = useState<boolean>();
  const waiting = call.asked.some((asked) => !asked.settled);
  const open = chosen ?? (result ? result.shown || featured : !call.asked.length && call.arguments.length > 2);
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
          <span>✓ {output.undid ? "Undone" : "Applied"}.</span>
          {output.can_undo && (
            <button class="agent-button" onClick={() => chat.send(`/undo ${output.change_id}`)}>
              {output.undid ? "Redo" : "Undo"}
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
