import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { explain, request } from "../http.ts";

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

const closeDialog = (inside: EventTarget | null) => (inside as Element).closest("dialog")!.close();

export function CloseButton({ label }: { label: string }) {
  return (
    <button class="agent-button" type="button" onClick={({ target }) => closeDialog(target)}>
      {label}
    </button>
  );
}

export function Problem({ text, retry }: { text?: string; retry?: () => void }) {
  return text ? (
    <p class="agent-problem" role="alert">
      {text}{" "}
      {retry && (
        <button class="agent-link" onClick={retry}>
          Try again
        </button>
      )}
    </p>
  ) : null;
}

interface FormProps {
  action: string;
  style: string;
  submit: (form: FormData) => Promise<unknown>;
  children: ComponentChildren;
}

export function DialogForm({ action, style, submit, children }: FormProps) {
  const [problem, setProblem] = useState("");
  const onSubmit = (event: Event) => {
    event.preventDefault();
    submit(new FormData(event.target as HTMLFormElement)).then(
      () => closeDialog(event.target),
      (error) => setProblem(explain(error)),
    );
  };
  return (
    <form onSubmit={onSubmit}>
      {children}
      <Problem text={problem} />
      <footer class="agent-row">
        <CloseButton label="Cancel" />
        <button class={`agent-button ${style}`}>{action}</button>
      </footer>
    </form>
  );
}

interface RenameProps {
  /** The address under which the thing has its routes. */
  api: string;
  what: string;
  title: string;
  onRenamed: (title: string) => void;
  onClose: () => void;
}

export function RenameDialog({ api, what, title, onRenamed, onClose }: RenameProps) {
  const rename = async (form: FormData) =>
    onRenamed((await request<{ title: string }>(`${api}/rename`, { title: form.get("title") })).title);
  return (
    <Dialog title={`Rename this ${what}`} onClose={onClose}>
      <DialogForm action="Rename" style="agent-primary" submit={rename}>
        <div class="agent-row">
          <input
            name="title"
            aria-label="Title"
            required
            maxLength={200}
            defaultValue={title}
            onFocus={(event) => event.currentTarget.select()}
          />
        </div>
      </DialogForm>
    </Dialog>
  );
}
