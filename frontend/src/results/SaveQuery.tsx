import { useRef, useState } from "preact/hooks";

/** A link that asks for a name. `save` gets a name fit for an address, and the name as typed. */
export function SaveQuery({ label, save }: { label: string; save: (name: string, title: string) => Promise<boolean> }) {
  const [title, setTitle] = useState<string>();
  const link = useRef<HTMLButtonElement>(null);
  const close = () => {
    setTitle(undefined);
    requestAnimationFrame(() => link.current?.focus({ preventScroll: true }));
  };
  if (title === undefined) {
    return (
      <button class="agent-link" ref={link} onClick={() => setTitle("")}>
        {label}
      </button>
    );
  }
  const submit = async (event: Event) => {
    event.preventDefault();
    const name =
      title
        .toLowerCase()
        .match(/[\p{L}\p{N}_-]+/gu)
        ?.join("-") ?? title;
    if (await save(name, title.trim())) setTitle(undefined);
  };
  return (
    <form class="agent-row" onSubmit={submit} onKeyDown={({ key }) => key === "Escape" && close()}>
      <input
        aria-label="Name of the saved query"
        placeholder="Name"
        required
        value={title}
        ref={(input) => void (title || input?.focus())}
        onInput={(event) => setTitle(event.currentTarget.value)}
      />
      <button class="agent-button">Save</button>
      <button class="agent-link" type="button" onClick={close}>
        Cancel
      </button>
    </form>
  );
}
