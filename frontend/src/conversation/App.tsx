import { useEffect, useRef, useState } from "preact/hooks";
import { Announcer } from "./Announcer.tsx";
import { boot } from "../boot.ts";
import { chat } from "../chat.ts";
import { Composer } from "./Composer.tsx";
import { Panel } from "../documents/Panel.tsx";
import { Header } from "./Header.tsx";
import { useScrolling } from "./scrolling.ts";
import { Sidebar } from "./Sidebar.tsx";
import { Notices, TurnView } from "./TurnView.tsx";
import { UserMessage } from "./UserMessage.tsx";
import { useRedraw } from "../useRedraw.ts";
import { Welcome } from "./Welcome.tsx";

export function App() {
  const redraw = useRedraw();
  const [showList, setShowList] = useState(false);
  const { scroller, showEarlier, follow } = useScrolling();
  const { turns, queue, entries } = chat.log;
  chat.onChange = redraw;
  // A button may have begun it, far up the page.
  const loaded = useRef(turns.at(-1));
  useEffect(() => void (turns.at(-1) !== loaded.current && document.hasFocus() && follow()), [turns.at(-1)]);
  useEffect(() => void (chat.title && (document.title = `${chat.title} · Datasette Agent`)), [chat.title]);

  return (
    <>
      <Sidebar isOpen={showList} onClose={() => setShowList(false)} />
      <main class="agent-main">
        <Header>
          <button
            class="agent-button agent-menu"
            aria-expanded={showList}
            aria-controls="agent-sidebar"
            onClick={() => setShowList(!showList)}
          >
            Chats
          </button>
        </Header>
        {boot.temporary && (
          <p class="agent-banner">
            History is temporary here: it is lost when the server stops. Start Datasette with{" "}
            <code>--internal FILE</code> to keep it.
          </p>
        )}
        <Announcer />
        <div class="agent-scroller" ref={scroller} onPointerDown={() => setShowList(false)}>
          <div class="agent-transcript" role="log" aria-live="off" aria-label="Conversation">
            {entries[0]?.seq > 1 && (
              <button class="agent-button agent-earlier" onClick={showEarlier}>
                Show earlier messages
              </button>
            )}
            {!entries.length && (boot.chat.isRun ? <p class="agent-muted">There are no steps yet.</p> : <Welcome />)}
            <Notices notices={chat.log.notices} />
            {turns.map((turn) => (
              <TurnView key={turn.message.seq} turn={turn} isLast={turn === turns.at(-1)} />
            ))}
            {[...queue].map(([seq, message]) => (
              <UserMessage key={`queued${seq}`} message={message} queued />
            ))}
          </div>
        </div>
        {boot.chat.isRun ? (
          <div class="agent-composer">
            <div class="agent-row agent-hints agent-muted">
              This is a background run, so it takes no messages.
              {chat.problem && <span class="agent-failed">{chat.problem}</span>}
              {(chat.log.open || !entries.length) && (
                <button class="agent-button" onClick={() => chat.act("stop")}>
                  Stop
                </button>
              )}
            </div>
          </div>
        ) : (
          <Composer onSend={follow} />
        )}
      </main>
      {chat.document && (
        <Panel
          key={chat.document}
          id={chat.document}
          touched={chat.documentTouched}
          onClose={() => chat.showDocument()}
        />
      )}
    </>
  );
}
