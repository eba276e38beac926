import { useState } from "preact/hooks";
import { chat } from "./chat";

export function SaveQuery({ database, sql }: { database: string; sql: string }) {
  const [name, setName] = useState<string>();
  if (name === undefined) {
    return (
      <button class="agent-link" onClick={() => setName("")}>
        Save
      </button>
    );
  }
  const save = async (event: Event) => {
    event.preventDefault();
    const title = name.trim();
    const slug = title.toLowerCase().replace(/[^\p{L}\p{N}_-]+/gu, "-");
    if (await chat.act("save-query", { database, sql, name: slug, title })) setName(undefined);
  };
  return (
    <form class="agent-row" onSubmit={save}>
      <input
        aria-label="Name of the saved query"
        placeholder="Name"
        required
        value={name}
        ref={(input) => void (name || input?.focus())}
        onInput={(event) => setName(event.currentTarget.value)}
      />
      <button class="agent-button">Save</button>
      <button class="agent-link" type="button" onClick={() => setName(undefined)}>
        Cancel
      </button>
    </form>
  );
}
