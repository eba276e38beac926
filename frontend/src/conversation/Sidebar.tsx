import { useEffect, useRef, useState } from "preact/hooks";
import { boot, type History } from "../boot.ts";
import { chat } from "../chat.ts";
import { Problem } from "../ui/Dialog.tsx";
import { explain, request } from "../http.ts";
import { when } from "../values.ts";

type Listed = History["conversations"][number] & { message?: number | null; snippet?: string };

const SEARCH_AFTER_MS = 150;

/** The conversations that match, or why there are none. */
function useSearch(query: string) {
  const [found, setFound] = useState<Listed[] | string>();
  useEffect(() => {
    let isCurrent = true;
    const search = async () => {
      const answer = await request<History>(`${boot.root}/api/search?q=${encodeURIComponent(query)}`).then(
        ({ conversations }) => (conversations.length ? conversations : "No conversation has those words."),
        explain,
      );
      if (isCurrent) setFound(answer);
    };
    const timer = query ? setTimeout(search, SEARCH_AFTER_MS) : void setFound(undefined);
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [query]);
  return query ? (found ?? "Searching…") : undefined;
}

function toFirstHit(event: KeyboardEvent) {
  const hit = document.querySelector<HTMLElement>("#agent-sidebar li a");
  if (event.key !== "Enter" && event.key !== "ArrowDown") return;
  event.preventDefault();
  hit?.focus();
}

export function Sidebar({ isOpen, onClose }: { isOpen: boolean; onClose: () => void }) {
  const [{ conversations, next }, setHistory] = useState(boot.history);
  const [query, setQuery] = useState("");
  const found = useSearch(query.trim());
  const first = useRef<HTMLAnchorElement>(null);
  useEffect(() => void (isOpen && first.current!.focus()), [isOpen]);
  const [problem, setProblem] = useState("");
  const more = () =>
    request<History>(`${boot.root}/api/history?next=${encodeURIComponent(next!)}`).then(
      (page) => (
        setProblem(""),
        setHistory({ conversations: [...conversations, ...page.conversations], next: page.next })
      ),
      (error) => setProblem(explain(error)),
    );
  const onKeyDown = ({ key }: KeyboardEvent) => {
    if (key !== "Escape" || !isOpen) return;
    onClose();
    document.querySelector<HTMLElement>("[aria-controls=agent-sidebar]")!.focus();
  };
  const others = conversations.filter(({ id }) => id !== chat.id);
  const updated_at = chat.log.entries.at(-1)?.at;
  const isListed = !boot.chat.isRun && !chat.isDeleted;
  const current = chat.id && updated_at && isListed ? [{ id: chat.id, title: chat.title ?? "", updated_at }] : [];
  const latest = [...current, ...others].sort((a, b) => Date.parse(b.updated_at) - Date.parse(a.updated_at));
  const listed: Listed[] = typeof found === "string" ? [] : (found ?? latest);
  return (
    <nav id="agent-sidebar" aria-label="Conversations" data-open={isOpen} onKeyDown={onKeyDown}>
      <a class="agent-button" href={boot.root} ref={first}>
        + New chat
      </a>
      <div class="agent-row">
        <input
          type="search"
          aria-label="Search conversations"
          placeholder="Search conversations"
          onInput={(event) => setQuery(event.currentTarget.value)}
          onKeyDown={toFirstHit}
        />
      </div>
      <span class="agent-unseen" aria-live="polite">
        {typeof found === "object" ? `${found.length} found` : found}
      </span>
      <ul>
        {listed.map(({ id, title, updated_at, message, snippet }) => (
          <li key={id}>
            <a
              href={`${boot.root}/${id}${message ? `#m${message}` : ""}`}
              aria-current={id === chat.id ? "page" : undefined}
              title={title}
              onClick={onClose}
            >
              <span>{title}</span>
              {snippet && snippet !== title && <small class="agent-muted">{snippet}</small>}
              <time dateTime={updated_at}>{when(updated_at)}</time>
            </a>
          </li>
        ))}
        {!listed.length && <li class="agent-muted">{found ?? "Your conversations will be listed here."}</li>}
        {next && !found && (
          <li>
            <button class="agent-link" onClick={more}>
              Show older
            </button>
            <Problem text={problem} />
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
