import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { chat } from "../chat.ts";

/** Keep the newest text in view, unless the user has scrolled up or opened something to read. */
export function useScrolling() {
  const scroller = useRef<HTMLDivElement>(null);
  const isFollowing = useRef(true);

  /** What is being read stays where it is. */
  async function showEarlier() {
    const element = scroller.current!;
    if (!(await chat.loadEarlier())) return;
    const first = element.querySelector("article");
    const top = first?.getBoundingClientRect().top ?? 0;
    chat.onChange();
    await Promise.resolve(); // Preact draws in a microtask
    element.scrollTop += (first?.getBoundingClientRect().top ?? 0) - top;
    return true;
  }

  useLayoutEffect(() => {
    const element = scroller.current!;
    let top = 0;
    element.addEventListener("scroll", () => {
      const atEnd = element.scrollHeight - element.scrollTop - element.clientHeight < 30;
      if (atEnd || element.scrollTop < top) isFollowing.current = atEnd;
      if (element.scrollTop < Math.min(top, element.clientHeight)) showEarlier();
      top = element.scrollTop;
    });
    element.addEventListener("click", ({ target }) => {
      if ((target as Element).closest("summary, .agent-user, .agent-detail, figure")) isFollowing.current = false;
    });
    const keepAtEnd = () => isFollowing.current && chat.id && element.scrollTo(0, element.scrollHeight);
    const sizes = new ResizeObserver(keepAtEnd);
    [element, element.firstElementChild!].forEach((watched) => sizes.observe(watched));
  }, []);

  // A search links to a message, as #m12.
  useEffect(() => {
    async function goToMessage() {
      const seq = Number(/^#m(\d+)$/.exec(location.hash)?.[1]);
      if (!seq) return;
      isFollowing.current = false;
      while (chat.log.entries[0]?.seq > seq && (await showEarlier()));
      document.getElementById(`m${seq}`)?.scrollIntoView();
    }
    addEventListener("hashchange", goToMessage);
    goToMessage();
  }, []);

  function follow() {
    isFollowing.current = true;
    scroller.current!.scrollTo(0, scroller.current!.scrollHeight);
  }

  return { scroller, showEarlier, follow };
}
