// Correct a call's SQL in place. The run is a message, so the model learns of it.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { boot } from "../boot";
import { chat } from "../chat";
import { pretty, typed } from "../values";

export function SqlEditor({ seq, given, onClose }: { seq: number; given: any; onClose: () => void }) {
  const box = useRef<HTMLTextAreaElement>(null);
  const [sql, setSql] = useState<string>(given.sql);
  const [params, setParams] = useState<Record<string, string | number>>({});
  const isKnown = boot.databases.some((name) => name.toLowerCase() === `${given.database}`.toLowerCase());
  const [database, setDatabase] = useState(isKnown ? undefined : boot.databases[0]);
  const [isSending, setSending] = useState(false);
  useLayoutEffect(() => box.current!.focus(), []);

  async function run(event: Event) {
    event.preventDefault();
    if (isSending || !sql.trim()) return;
    setSending(true);
    const scroller = box.current!.closest(".agent-scroller");
    if (!(await chat.act(`edit-sql/${seq}`, { sql, params, database }))) return setSending(false);
    onClose();
    requestAnimationFrame(() => scroller?.scrollTo(0, scroller.scrollHeight)); // the new result comes at the end
  }
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) run(event);
    if (event.key === "Escape" && sql === given.sql) onClose();
  };
  const earlier = given.params && typeof given.params === "object" ? Object.entries(given.params) : [];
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
      <div class="agent-row agent-actions">
        {earlier.map(([name, value]) => (
          <label key={name}>
            :{name.replace(/^[:@$]/, "")}
            <input
              defaultValue={pretty(value)}
              onInput={({ currentTarget: { value: text } }) =>
                setParams({ ...params, [name]: typeof value === "string" ? text : typed(text) })
              }
            />
          </label>
        ))}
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
