import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";

/** The browser keeps the focus inside it, closes it on Escape, and then gives the focus back. */
export function Dialog({
  title,
  onClose,
  children,
}: {
  title: string;
  onClose: () => void;
  children: ComponentChildren;
}) {
  const dialog = useRef<HTMLDialogElement>(null);
  const heading = useId();
  useLayoutEffect(() => dialog.current!.showModal(), []);
  return (
    <dialog class="agent-dialog" ref={dialog} onClose={onClose} aria-labelledby={heading}>
      <h2 id={heading}>{title}</h2>
      {children}
    </dialog>
  );
}

export const closeDialog = (inside: EventTarget | null) => (inside as Element).closest("dialog")!.close();

export function CloseButton({ label }: { label: string }) {
  return (
    <button class="agent-button" type="button" onClick={({ target }) => closeDialog(target)}>
      {label}
    </button>
  );
}

export function Problem({ text }: { text?: string }) {
  return text ? (
    <p class="agent-problem" role="alert">
      {text}
    </p>
  ) : null;
}
