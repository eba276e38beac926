// A document, beside the chat or on a page of its own.
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { boot } from "../boot.ts";
import { isWide } from "../chat.ts";
import { Dialog, DialogForm, RenameDialog } from "../ui/Dialog.tsx";
import { request } from "../http.ts";
import { Markdown } from "../ui/Markdown.tsx";
import { Menu } from "../ui/Menu.tsx";
import { Share } from "../ui/Share.tsx";
import { useRedraw } from "../useRedraw.ts";
import { Editor } from "./editor.ts";
import { Citation, ReportBar } from "./Report.tsx";
import { SqlPreview } from "./SqlPreview.tsx";
import { Versions } from "./Versions.tsx";

const POLL_MS = 3000;
const TABS = ["Preview", "Edit", "History"] as const;

function TextBox({ editor }: { editor: Editor }) {
  const box = useRef<HTMLTextAreaElement>(null);
  // When the agent's edit arrives, the caret stays with the text that it was in.
  useLayoutEffect(() => {
    const [element, next] = [box.current!, editor.text.replaceAll("\r\n", "\n")];
    const { value, selectionStart, scrollTop } = element;
    if (value === next) return;
    const isAfterChange =
      !next.startsWith(value.slice(0, selectionStart)) && next.endsWith(value.slice(selectionStart));
    const caret = selectionStart + (isAfterChange ? next.length - value.length : 0);
    Object.assign(element, { value: next, selectionStart: caret, selectionEnd: caret, scrollTop });
  });
  return (
    <textarea
      ref={box}
      aria-label="Document text"
      spellcheck={editor.saved!.kind === "markdown"}
      onInput={(event) => editor.type(event.currentTarget.value)}
    />
  );
}

function Preview({ editor }: { editor: Editor }) {
  const { kind, title, version } = editor.saved!;
  const [broken, setBroken] = useState<number>();
  const [cited, cite] = useState<string>();
  const onClick = (event: Event) => {
    const number = (event.target as Element)
      .closest("a")
      ?.getAttribute("href")
      ?.match(/^#q(\d+)$/)?.[1];
    if (number) event.preventDefault();
    cite(number);
  };
  if (editor.saved!.is_report) {
    return (
      <>
        <div onClick={onClick}>
          <Markdown text={editor.text.replace(/(?<!\\)\[q(\d+)\]/g, "[q$1](#q$1)")} withCharts />
        </div>
        {cited && <Citation report={editor.id} number={cited} onClose={() => cite(undefined)} />}
      </>
    );
  }
  if (kind === "markdown") return <Markdown text={editor.text} withCharts />;
  if (kind === "sql") return <SqlPreview editor={editor} />;
  if (broken === version) return <p class="agent-problem">This is not well-formed SVG, so it cannot be shown.</p>;
  return <img src={`${editor.url}/image?version=${version}`} alt={title} onError={() => setBroken(version)} />;
}

/** A panel that covers the chat takes the focus, and any gives it back. */
function useFocus() {
  const panel = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    const opener = document.activeElement as HTMLElement;
    if (!isWide()) panel.current!.focus();
    return () =>
      queueMicrotask(() => document.activeElement === document.body && opener.focus({ preventScroll: true }));
  }, []);
  return panel;
}

/** `touched` changes whenever the agent has worked on a document. Without `onClose` it is the whole page. */
export function Panel({ id, touched, onClose }: { id: string; touched?: number; onClose?: () => void }) {
  const redraw = useRedraw();
  const editor = useMemo(() => new Editor(id, redraw), [id]);
  const [tab, setTab] = useState<(typeof TABS)[number]>("Preview");
  useEffect(() => {
    editor.sync();
    const timer = setInterval(() => document.hidden || editor.sync(), POLL_MS);
    const warn = (event: Event) => editor.isDirty && event.preventDefault();
    addEventListener("beforeunload", warn);
    return () => {
      clearInterval(timer);
      removeEventListener("beforeunload", warn);
    };
  }, [editor, touched]);
  const [dialog, setDialog] = useState<"rename" | "delete">();
  const closeDialog = () => setDialog(undefined);
  const remove = async () => {
    await request(`${editor.api}/delete`, {});
    if (onClose) setTimeout(onClose);
    else location.replace(boot.may.chat ? `${boot.root}/documents` : `${boot.root}/../..`);
  };
  const panel = useFocus();
  const { saved } = editor;
  const what = saved?.is_report ? "report" : "document";
  const Whole = onClose ? "aside" : "main";

  return (
    <Whole class="agent-panel" aria-label="Document" ref={panel} tabIndex={-1}>
      <header class="agent-row">
        <h2>{saved?.title ?? "Loading…"}</h2>
        {saved && <Share api={editor.api} what={what} />}
        <Menu label="More for this document">
          {saved && <button onClick={() => setDialog("rename")}>Rename</button>}
          {!saved?.is_report && <a href={`${editor.url}/download`}>Download</a>}
          {saved?.kind === "markdown" && !saved.is_report && <a href={`${editor.url}/html`}>Export HTML</a>}
          {onClose && <a href={editor.url}>Full page</a>}
          {!onClose && boot.may.chat && (
            <a href={`${boot.root}${saved?.conversation ? `/${saved.conversation}` : ""}?document=${id}`}>
              Continue in a chat
            </a>
          )}
          {saved && (
            <button class="agent-grave" onClick={() => setDialog("delete")}>
              Delete
            </button>
          )}
        </Menu>
        {dialog === "rename" && (
          <RenameDialog
            api={editor.api}
            what={what}
            title={saved!.title}
            onRenamed={(title) => editor.retitle(title)}
            onClose={closeDialog}
          />
        )}
        {dialog === "delete" && (
          <Dialog title={`Delete ${saved!.title}?`} onClose={closeDialog}>
            <DialogForm action="Delete" style="agent-danger" submit={remove}>
              <p>It is erased for good, with all its versions. A conversation that wrote it keeps what it wrote.</p>
            </DialogForm>
          </Dialog>
        )}
        {onClose && (
          <button class="agent-button" onClick={onClose}>
            Close
          </button>
        )}
      </header>
      {saved?.is_report && <ReportBar id={id} onProgress={() => void editor.sync()} />}
      <div class="agent-row agent-tabs">
        {TABS.map((name) => (
          <button aria-pressed={tab === name} onClick={() => setTab(name)}>
            {name}
          </button>
        ))}
        <span class="agent-muted" role="status">
          {editor.isDirty ? (editor.problem ? "Not saved" : "Saving…") : saved && `Saved, version ${saved.version}`}
        </span>
      </div>
      {editor.problem && (
        <div class="agent-problem agent-row" role="alert">
          {editor.problem}
          {editor.inConflict && (
            <>
              {" Both texts will be kept in the history."}
              <button class="agent-button" onClick={() => editor.resolve("mine")}>
                Keep mine
              </button>
              <button class="agent-button" onClick={() => editor.resolve("theirs")}>
                Use theirs
              </button>
            </>
          )}
        </div>
      )}
      {saved && tab === "Edit" && <TextBox editor={editor} />}
      {saved && (
        <div class="agent-page-body" tabIndex={0}>
          {tab === "History" ? <Versions editor={editor} /> : <Preview editor={editor} />}
        </div>
      )}
    </Whole>
  );
}
