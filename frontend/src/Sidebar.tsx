import { useState } from "preact/hooks";
import { boot, type History } from "./boot";
import { chat } from "./chat";
import { request } from "./http";

export function when(at: string) {
  const date = new Date(at);
  const isToday = date.toDateString() === new Date().toDateString();
  return date.toLocaleString([], isToday ? { timeStyle: "short" } : { dateStyle: "medium" });
}

export function Sidebar({ isOpen }: { isOpen: boolean }) {
  const [{ conversations, next }, setHistory] = useState(boot.history);
  const more = async () => {
    const page = await request<History>(`${boot.root}/api/history?next=${encodeURIComponent(next!)}`);
    setHistory({ conversations: [...conversations, ...page.conversations], next: page.next });
  };
  const others = conversations.filter(({ id }) => id !== chat.id);
  const updated_at = chat.log.entries.at(-1)?.at;
  const current =
    chat.id && updated_at && !boot.chat.isRun ? [{ id: chat.id, title: chat.title ?? "", updated_at }] : [];
  const listed = [...current, ...others].sort((a, b) => Date.parse(b.updated_at) - Date.parse(a.updated_at));
  return (
    <nav id="agent-sidebar" aria-label="Conversations" data-open={isOpen}>
      <a class="agent-button" href={boot.root}>
        + New chat
      </a>
      <ul>
        {listed.map(({ id, title, updated_at }) => (
          <li key={id}>
            <a href={`${boot.root}/${id}`} aria-current={id === chat.id ? "page" : undefined} title={title}>
              <span>{title}</span>
              <time dateTime={updated_at}>{when(updated_at)}</time>
            </a>
          </li>
        ))}
        {!listed.length && <li class="agent-muted">Your conversations will be listed here.</li>}
        {next && (
          <li>
            <button class="agent-link" onClick={more}>
              Show older
            </button>
          </li>
        )}
      </ul>
      <p class="agent-row">
        <a href={`${boot.root}/documents`}>Documents</a>
        <a href={`${boot.root}/changes`}>Changes</a>
        {boot.may.background && (
          <a href={`${boot.root}/background`}>
            Background{" "}
            {boot.waiting > 0 && (
              <span class="agent-badge" title="Waiting for you">
                {boot.waiting}
              </span>
            )}
          </a>
        )}
      </p>
    </nav>
  );
}
