import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { boot } from "../boot.ts";
import { chat } from "../chat.ts";
import { buttonFor } from "./AskedView.tsx";
import { onDatabase, useTableCompletion } from "./completion.tsx";
import { Problem } from "../ui/Dialog.tsx";
import { AttachButton, Uploads } from "../files/Uploads.tsx";
import { isSend } from "../http.ts";
import { type Asked, isTyped, type Page } from "../log.ts";

const SQL_COMMAND = /^\s*\/sql\s+(?:@(?:"([^"]+)"|(\S+))\s*)?/i;
const draftKey = () => `datasette-agent:${location.pathname}`;

function DatabasePicker({ text, setText }: { text: string; setText: (text: string) => void }) {
  const command = SQL_COMMAND.exec(text);
  if (!command || boot.databases.length < 2) return null;
  const pick = (name: string) => setText((name ? onDatabase(name) : "/sql ") + text.slice(command[0].length));
  return (
    <label>
      Run on{" "}
      <select value={command[1] ?? command[2] ?? ""} onChange={(event) => pick(event.currentTarget.value)}>
        <option value="">(automatic)</option>
        {boot.databases.map((name) => (
          <option>{name}</option>
        ))}
      </select>
    </label>
  );
}

function ModelPicker() {
  if (boot.models.length < (boot.model.id ? 2 : 1)) return <span>{boot.model.id ?? "No model"}</span>;
  return (
    <select
      aria-label="Model"
      value={chat.model ?? boot.model.id ?? ""}
      onChange={(event) => chat.pickModel(event.currentTarget.value)}
    >
      {!boot.model.id && (
        <option value="" disabled>
          Choose a model
        </option>
      )}
      {boot.models.map((id) => (
        <option>{id}</option>
      ))}
    </select>
  );
}

function PageChip({ page }: { page: Page }) {
  const remove = () => {
    chat.page = null;
    chat.onChange();
  };
  return (
    <p class="agent-chip">
      <a class="agent-about" href={page.path}>
        About {page.label}
      </a>
      <button class="agent-quiet" type="button" aria-label="Leave this page out" onClick={remove}>
        ✕
      </button>
    </p>
  );
}

export function Composer({ onSend }: { onSend: () => void }) {
  const [text, setText] = useState(
    new URLSearchParams(location.search).get("message") ||
      sessionStorage.getItem(draftKey()) ||
      (chat.document && !chat.id ? `In the document ${chat.document}: ` : ""),
  );
  const box = useRef<HTMLTextAreaElement>(null);
  const sending = useRef<Promise<unknown>>(Promise.resolve());
  const completion = useTableCompletion(box, text, setText);
  const isAsking = chat.log.pending.some((asked) => asked.kind === "question");
  // A "yes" that was begun before a card appeared is not about that card.
  const seenBeforeTyping = useRef<Asked | undefined>(undefined);
  if (!text) seenBeforeTyping.current = chat.log.pending[0];

  // Also when the button that answered a question has gone, with the focus on it.
  useEffect(
    () => void (document.activeElement === document.body && box.current!.focus({ preventScroll: true })),
    [isAsking],
  );
  useLayoutEffect(() => {
    box.current!.style.height = "auto";
    box.current!.style.height = `${box.current!.scrollHeight}px`;
    sessionStorage.setItem(draftKey(), text);
  }, [text]);

  const send = (event: Event) => {
    event.preventDefault();
    const message = box.current!.value.trim();
    if (!message) return;
    box.current!.value = "";
    sessionStorage.removeItem(draftKey());
    setText("");
    onSend();
    const answer = buttonFor(message, seenBeforeTyping.current);
    if (answer) return answer.click();
    // One after another, so that quick messages keep their order and one conversation.
    sending.current = sending.current.then(async () => {
      if (!(await chat.send(message))) setText((typed) => `${message}\n${typed}`.trim());
    });
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (completion.onKeyDown(event)) return;
    if (isSend(event)) send(event);
    if (event.key === "ArrowUp" && !box.current!.value) {
      event.preventDefault();
      setText(chat.log.turns.map((turn) => turn.message).findLast(isTyped)?.text ?? "");
    }
    if (event.key === "Escape" && !event.isComposing && chat.log.open) chat.act("stop");
  };

  return (
    <form class="agent-composer" onSubmit={send}>
      <Problem text={chat.problem || chat.offline} />
      {chat.page && <PageChip page={chat.page} />}
      <Uploads />
      <div class="agent-box">
        {completion.list}
        <AttachButton />
        <textarea
          ref={box}
          rows={1}
          aria-label="Message"
          aria-autocomplete="list"
          {...completion.attributes}
          placeholder={
            isAsking ? "Or reply here" : (chat.model ?? boot.model.id) ? "Ask about your data" : "/sql select …"
          }
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
          onKeyDown={onKeyDown}
        />
        {chat.log.open && (
          <button class="agent-button" type="button" onClick={() => chat.act("stop")}>
            Stop
          </button>
        )}
        <button class="agent-button agent-primary" disabled={!text.trim()}>
          Send
        </button>
      </div>
      <div class="agent-row agent-muted agent-hints">
        <DatabasePicker text={text} setText={setText} />
        <span class="agent-keys">
          Shift+Enter adds a line · <code>#</code> names a table
          {boot.databases.length > 0 && [" · ", <code>/sql</code>, " runs your own SQL"]}
        </span>
        <ModelPicker />
      </div>
    </form>
  );
}
