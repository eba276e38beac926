import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { boot } from "../boot.ts";
import { chat } from "../chat.ts";
import { Problem } from "../ui/Dialog.tsx";
import { explain, isSend, request } from "../http.ts";
import { isTyped, type Message } from "../log.ts";

function Rewriting({ message, onCancel }: { message: Message; onCancel: () => void }) {
  const box = useRef<HTMLTextAreaElement>(null);
  const [problem, setProblem] = useState("");
  const [isBusy, setBusy] = useState(false);
  useLayoutEffect(() => {
    box.current!.focus();
    box.current!.selectionStart = box.current!.value.length;
  }, []);
  const send = async (event: Event) => {
    event.preventDefault();
    if (isBusy) return;
    setBusy(true);
    try {
      const body = { seq: message.seq, message: box.current!.value.trim(), model: chat.model };
      location.href = `${boot.root}/${(await request<any>(`${chat.url}/edit`, body)).conversation_id}`;
    } catch (error) {
      setProblem(explain(error));
      setBusy(false);
    }
  };
  return (
    <form class="agent-rewriting" onSubmit={send} onKeyDown={({ key }) => key === "Escape" && onCancel()}>
      <div class="agent-box">
        <textarea
          ref={box}
          rows={Math.min(2 + message.text.split("\n").length, 10)}
          aria-label="New wording"
          defaultValue={message.text}
          onKeyDown={(event) => isSend(event) && send(event)}
        />
      </div>
      <Problem text={problem} />
      <div class="agent-row">
        <span class="agent-muted">It goes on in a copy of this chat. Changes to data are not undone.</span>
        <button class="agent-button" type="button" onClick={onCancel}>
          Cancel
        </button>
        <button class="agent-button agent-primary" disabled={isBusy}>
          Go on from here
        </button>
      </div>
    </form>
  );
}

export function UserMessage({ message, queued }: { message: Message; queued?: boolean }) {
  const [isEditing, setEditing] = useState<boolean>();
  const button = useRef<HTMLButtonElement>(null);
  useEffect(() => void (isEditing === false && button.current?.focus()), [isEditing]);
  if (isEditing) return <Rewriting message={message} onCancel={() => setEditing(false)} />;
  return (
    <div class={`agent-user ${queued ? "agent-queued" : ""}`}>
      {message.page && (
        <a class="agent-about" href={message.page.path}>
          About {message.page.label}
        </a>
      )}
      <div>
        {isTyped(message) && !queued && !boot.chat.isRun && (
          <button
            class="agent-quiet"
            ref={button}
            aria-label="Edit and go on from here"
            onClick={() => setEditing(true)}
          >
            Edit
          </button>
        )}
        <p tabIndex={message.text.length > 400 || message.text.split("\n").length > 10 ? 0 : undefined}>
          {message.text}
        </p>
      </div>
      {queued && <span class="agent-muted">Queued</span>}
    </div>
  );
}
