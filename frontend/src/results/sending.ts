import { chat } from "../chat.ts";

/** Acts from somewhere in the transcript, and goes to the end, where the new result comes. */
export async function actAndFollow(from: Element, action: string, body: object) {
  const scroller = from.closest(".agent-scroller");
  const isSent = await chat.act(action, body);
  if (isSent) requestAnimationFrame(() => scroller?.scrollTo(0, scroller.scrollHeight));
  return isSent;
}
