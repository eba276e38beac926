import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { boot } from "./boot";
import { chat } from "./chat";
import { AttachButton, Uploads } from "./files/Uploads";
import { isSend } from "./http";

const SQL_COMMAND = /^\s*\/sql\s+(?:@(?:"([^"]+)"|(\S+))\s*)?/i;
const draftKey = () => `datasette-agent:${location.pathname}`;

function DatabasePicker({ text, setText }: { text: string; setText: (text: string) => void }) {
  const command = SQL_COMMAND.exec(text);
  if (!command || boot.databases.length < 2) return null;
  const pick = (name: string) =>
    setText(`/sql @${/\s/.test(name) ? `"${name}"` : name} ${text.slice(command[0].length)}`);
  return (
    <label>
      Run on{" "}
      <select
        value={command[1] ?? command[2] ?? boot.databases[0]}
        onChange={(event) => pick(event.currentTarget.value)}
      >
        {boot.databases.map((name) => (
          <option>{name}</option>
        ))}
      </select>
    </label>
  );
}

export function Composer({ onSend }: { onSend: () => void }) {
  const [text, setText] = useState(
    sessionStorage.getItem(draftKey()) || (chat.document && !chat.id ? `In the document ${chat.document}: ` : ""),
  );
  const box = useRef<HTMLTextAreaElement>(null);
  const sending = useRef<Promise<unknown>>(Promise.resolve());
  const isAsking = chat.log.pending.some((asked) => asked.kind === "question");

  useEffect(() => box.current!.focus({ preventScroll: true }), []);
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
    // One after another, so that quick messages keep their order and one conversation.
    sending.current = sending.current.then(async () => {
      if (!(await chat.send(message))) setText((typed) => `${message}\n${typed}`.trim());
    });
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (isSend(event)) send(event);
    if (event.key === "Escape" && !event.isComposing && chat.log.open) chat.act("stop");
  };

  return (
    <form class="agent-composer" onSubmit={send}>
      {(chat.problem || chat.offline) && (
        <p class="agent-problem" role="alert">
          {chat.problem || "The connection to the server is lost. Reconnecting…"}
        </p>
      )}
      <Uploads />
      <div class="agent-box">
        <AttachButton />
        <textarea
          ref={box}
          rows={1}
          aria-label="Message"
          placeholder={
            isAsking ? "Or say what you want instead" : boot.model.id ? "Ask about your data" : "/sql select …"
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
          Enter sends · Shift+Enter adds a line · <code>/sql</code> runs your own SQL
        </span>
        <span>{boot.model.id ?? "No model"}</span>
      </div>
    </form>
  );
}
