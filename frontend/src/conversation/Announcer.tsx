// For screen readers. The transcript itself is silent, since it changes with every word.
import { useEffect, useRef } from "preact/hooks";
import { chat } from "../chat.ts";

function latest() {
  const turn = chat.log.turns.at(-1);
  const [asked] = chat.log.pending;
  if (!turn) return "";
  if (asked) return asked.kind === "question" ? `Question: ${asked.request.prompt}` : (asked.request.label ?? "");
  if (!turn.ending) return "Working…";
  if (turn.ending.outcome === "failed") return ""; // that is an alert of its own
  const step = turn.steps.at(-1);
  const answer = step?.text.replace(/[*`#|]/g, "") || step?.calls.at(-1)?.result?.sentence;
  return turn.ending.outcome === "answered" ? `Answer: ${answer}` : turn.ending.message || "Stopped.";
}

export function Announcer() {
  const loadedAt = useRef(chat.log.head);
  const news = chat.log.head > loadedAt.current ? latest() : "";
  // Where the browser can speak directly, the page needs no second copy of the answer for Find to stumble on.
  const notify: ((text: string) => void) | undefined = (document as any).ariaNotify?.bind(document);
  useEffect(() => void (news && notify?.(news)), [news]);
  return notify ? null : (
    <p class="agent-unseen" aria-live="polite" aria-atomic="true">
      {news}
    </p>
  );
}
