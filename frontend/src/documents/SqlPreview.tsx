import { useState } from "preact/hooks";
import { boot } from "../boot";
import { rowsOf } from "../charts/chart";
import { chat } from "../chat";
import { explain, request } from "../http";
import { ResultTable } from "../results/ResultTable";
import { SaveQuery } from "../results/SaveQuery";
import { Sql } from "../results/Sql";
import { parseExactly, typed } from "../values";
import type { Editor } from "./editor";

export function SqlPreview({ editor }: { editor: Editor }) {
  const { database, query, parameters } = editor.saved!;
  const [values, setValues] = useState<Record<string, string>>({});
  const [result, setResult] = useState<any>();

  /** What needs approval comes back as a conversation, where the question is. */
  async function act(action: string, body: object) {
    setResult({ note: "Running…" });
    await editor.sync();
    try {
      if (editor.isDirty) return setResult({ error: "The document must be saved first." });
      const answer = await request<any>(`${editor.api}/${action}`, { ...body, conversation: chat.id });
      setResult(answer.output && { ...parseExactly(answer.output), sql: editor.text });
      if (answer.conversation_id === chat.id) chat.follow();
      else if (answer.conversation_id) location.href = `${boot.root}/${answer.conversation_id}?document=${editor.id}`;
    } catch (error) {
      setResult({ error: explain(error) });
    }
  }
  const run = (event: Event) => {
    event.preventDefault();
    act("run", { params: Object.fromEntries(parameters.map((name) => [name, typed(values[name] ?? "")])) });
  };

  return (
    <div class="agent-detail">
      <Sql sql={editor.text} />
      <div class="agent-row agent-actions">
        <form class="agent-row" onSubmit={run}>
          {parameters.map((name) => (
            <input
              key={name}
              aria-label={name}
              placeholder={`:${name}`}
              onInput={(event) => setValues({ ...values, [name]: event.currentTarget.value })}
            />
          ))}
          <button class="agent-button agent-primary">Run on {database}</button>
        </form>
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
      {result?.rows && result.sql !== editor.text && (
        <p class="agent-note agent-muted">The SQL has changed since this result.</p>
      )}
      {result?.rows && <ResultTable data={rowsOf(result)} />}
      {(result?.note ?? result?.hint) && <p class="agent-note">{result.note ?? result.hint}</p>}
    </div>
  );
}
