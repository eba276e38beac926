import { useId, useState } from "preact/hooks";
import { boot } from "../boot.ts";
import { rowsOf } from "../charts/chart.ts";
import { chat, isWide } from "../chat.ts";
import { explain, request } from "../http.ts";
import { useParameters } from "../results/parameters.tsx";
import { ResultTable } from "../results/ResultTable.tsx";
import { SaveQuery } from "../results/SaveQuery.tsx";
import { Sql } from "../results/Sql.tsx";
import { parseExactly } from "../values.ts";
import type { Editor } from "./editor.ts";

function showQuestion(conversation: string, document: string) {
  if (conversation !== chat.id) {
    location.href = `${boot.root}/${conversation}${isWide() ? `?document=${document}` : ""}`;
    return;
  }
  chat.follow();
  if (!isWide()) chat.showDocument();
}

export function SqlPreview({ editor }: { editor: Editor }) {
  const { database, query, parameters } = editor.saved!;
  const form = useId();
  const [result, setResult] = useState<any>();
  // A stored query's own fields give text.
  const { params, fields } = useParameters(editor.text, parameters, { preferText: !!query });

  /** What needs approval comes back as a conversation, where the question is. */
  async function act(action: string, body?: object) {
    setResult({ note: "Running…" });
    await editor.sync();
    try {
      if (editor.isDirty) return setResult({ error: "The document must be saved first." });
      const answer = await request<any>(`${editor.api}/${action}`, { ...body, params, conversation: chat.id });
      setResult(answer.output && { ...parseExactly(answer.output), sql: editor.text, params });
      if (answer.conversation_id) showQuestion(answer.conversation_id, editor.id);
    } catch (error) {
      setResult({ error: explain(error) });
    }
  }
  const run = (event: Event) => {
    event.preventDefault();
    act("run");
  };
  const isCurrent = result?.sql === editor.text;

  return (
    <div class="agent-detail">
      <Sql sql={editor.text} />
      <form class="agent-fields" id={form} onSubmit={run}>
        {fields}
      </form>
      <div class="agent-row agent-actions">
        <button class="agent-button agent-primary" form={form}>
          Run on {database}
        </button>
        {query && (
          <button class="agent-link" onClick={() => act("store", { query })}>
            Save back to {query}
          </button>
        )}
        {boot.storable.includes(database!) && (
          <SaveQuery
            label="Save as a new stored query"
            save={async (name) => (await act("store", { query: name }), true)}
          />
        )}
      </div>
      {result?.error && <p class="agent-note agent-failed">{result.error}</p>}
      {result?.rows && !isCurrent && <p class="agent-note agent-muted">The SQL has changed since this result.</p>}
      {result?.rows && (
        <ResultTable data={rowsOf(result)}>
          {isCurrent && (
            <a href={`${editor.url}/csv?bom=1&params=${encodeURIComponent(JSON.stringify(result.params))}`}>
              Download CSV
            </a>
          )}
        </ResultTable>
      )}
      {(result?.note ?? result?.hint) && <p class="agent-note">{result.note ?? result.hint}</p>}
    </div>
  );
}
