import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

/** More actions. It closes on a choice, on Escape, and when the user goes elsewhere. */
export function Menu({ label, children }: { label: string; children: ComponentChildren }) {
  const menu = useRef<HTMLDetailsElement>(null);
  const close = () => {
    menu.current!.open = false;
    menu.current!.querySelector("summary")!.focus();
  };
  useLayoutEffect(() => {
    const leave = ({ target }: Event) => menu.current!.contains(target as Node) || (menu.current!.open = false);
    const events = ["pointerdown", "focusin"];
    events.forEach((name) => document.addEventListener(name, leave));
    return () => events.forEach((name) => document.removeEventListener(name, leave));
  }, []);
  return (
    <details class="agent-more" ref={menu} onKeyDown={({ key }) => key === "Escape" && close()}>
      <summary class="agent-button" aria-label={label}>
        •••
      </summary>
      <div onClickCapture={close}>{children}</div>
    </details>
  );
}
