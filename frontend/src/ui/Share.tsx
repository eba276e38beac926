import { useEffect, useState } from "preact/hooks";
import { CopyButton } from "./CopyButton.tsx";
import { CloseButton, Dialog, Problem } from "./Dialog.tsx";
import { explain, request } from "../http.ts";

interface Sharing {
  url: string | null;
  tables: [database: string, table: string][];
}

function ShareDialog({ api, what, onClose }: { api: string; what: string; onClose: () => void }) {
  const [sharing, setSharing] = useState<Sharing>();
  const [problem, setProblem] = useState("");
  const ask = (path: string, body?: object) => {
    setProblem("");
    request<Sharing>(`${api}/${path}`, body).then(setSharing, (error) => setProblem(explain(error)));
  };
  useEffect(() => ask("sharing"), []);
  const link = sharing?.url && location.origin + sharing.url;
  return (
    <Dialog title={`Share this ${what}`} onClose={onClose}>
      {!sharing && !problem && <p class="agent-thinking">Finding the tables that it drew on…</p>}
      {sharing && (
        <>
          <p role="status">
            {link ? "It is shared, read-only, along with whatever is added to it later." : "Only you can see it."}
          </p>
          {link && (
            <div class="agent-row">
              <input readOnly aria-label="Link" value={link} onFocus={(event) => event.currentTarget.select()} />
              <CopyButton class="agent-button" label="Copy link" text={link} />
            </div>
          )}
          <p class="agent-muted">
            A reader needs the link, and permission to view {sharing.tables.length ? "these tables:" : "this site."}
          </p>
          <ul class="agent-tags" tabIndex={sharing.tables.length > 12 ? 0 : undefined}>
            {sharing.tables.map(([database, table]) => (
              <li>{`${database} / ${table}`}</li>
            ))}
          </ul>
        </>
      )}
      <Problem text={problem} />
      <footer class="agent-row">
        <CloseButton label="Close" />
        {sharing && (
          <button class={`agent-button ${link ? "" : "agent-primary"}`} onClick={() => ask("share", { shared: !link })}>
            {link ? "Stop sharing" : "Create link"}
          </button>
        )}
      </footer>
    </Dialog>
  );
}

/** `api` is the address under which the thing has its routes. */
export function Share({ api, what }: { api: string; what: string }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <button class="agent-button" onClick={() => setOpen(true)}>
        Share
      </button>
      {isOpen && <ShareDialog api={api} what={what} onClose={() => setOpen(false)} />}
    </>
  );
}
