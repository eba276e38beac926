import { useEffect, useLayoutEffect, useReducer, useRef, useState } from "preact/hooks";
import { boot } from "./boot";
import { chat } from "./chat";
import { Composer } from "./Composer";
import { Panel } from "./documents/Panel";
import { Sidebar } from "./Sidebar";
import { Notices, TurnView, UserMessage } from "./TurnView";
import { Welcome } from "./Welcome";

/** Keep the newest text in view, unless the user has scrolled up or opened something to read. */
function useFollowing() {
  const scroller = useRef<HTMLDivElement>(null);
  const isFollowing = useRef(true);
  useLayoutEffect(() => {
    const element = scroller.current!;
    let top = 0;
    element.addEventListener("scroll", () => {
      const atEnd = element.scrollHeight - element.scrollTop - element.clientHeight < 30;
      if (atEnd || element.scrollTop < top) isFollowing.current = atEnd;
      top = element.scrollTop;
    });
    element.addEventListener("click", ({ target }) => {
      if ((target as Element).closest("summary")) isFollowing.current = false;
    });
    const keepAtEnd = () => isFollowing.current && chat.id && element.scrollTo(0, element.scrollHeight);
    const sizes = new ResizeObserver(keepAtEnd);
    [element, element.firstElementChild!].forEach((watched) => sizes.observe(watched));
  }, []);
  return { scroller, follow: () => (isFollowing.current = true) };
}

export function App() {
  const [, redraw] = useReducer<number, void>((count) => count + 1, 0);
  const [showList, setShowList] = useState(false);
  const { scroller, follow } = useFollowing();
  const { turns, queue, entries } = chat.log;
  chat.onChange = redraw;
  useEffect(() => void (chat.title && (document.title = `${chat.title} · Datasette Agent`)), [chat.title]);

  return (
    <>
      <Sidebar isOpen={showList} />
      <main class="agent-main">
        <header class="agent-row">
          <button
            class="agent-button agent-menu"
            aria-expanded={showList}
            aria-controls="agent-sidebar"
            onClick={() => setShowList(!showList)}
          >
            Chats
          </button>
          <h1>{chat.title ?? "New chat"}</h1>
          {turns.length > 0 && <a href={`${chat.url}/markdown`}>Export Markdown</a>}
        </header>
        {boot.temporary && (
          <p class="agent-banner">
            History is temporary here: it is lost when the server stops. Start Datasette with{" "}
            <code>--internal FILE</code> to keep it.
          </p>
        )}
        <div class="agent-scroller" ref={scroller}>
          <div class="agent-transcript" role="log" aria-label="Conversation">
            {entries[0]?.seq > 1 && (
              <button class="agent-button" onClick={() => chat.loadEarlier()}>
                Show earlier messages
              </button>
            )}
            {!entries.length && (boot.chat.isRun ? <p class="agent-muted">There are no steps yet.</p> : <Welcome />)}
            <Notices notices={chat.log.notices} />
            {turns.map((turn) => (
              <TurnView key={turn.seq} turn={turn} isLast={turn === turns.at(-1)} />
            ))}
            {[...queue].map(([seq, text]) => (
              <UserMessage key={`queued${seq}`} text={text} queued />
            ))}
          </div>
        </div>
        {boot.chat.isRun ? (
          <div class="agent-composer agent-row agent-hints agent-muted">
            This is a background run, so it takes no messages.
            {chat.problem && <span class="agent-failed">{chat.problem}</span>}
            {(chat.log.open || !entries.length) && (
              <button class="agent-button" onClick={() => chat.act("stop")}>
                Stop
              </button>
            )}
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
