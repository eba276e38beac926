import { useState } from "preact/hooks";

/** Browsers offer the clipboard only on localhost and over HTTPS. */
export function CopyButton({ text, label, class: style }: { text: string; label: string; class: string }) {
  const [isCopied, setCopied] = useState(false);
  const copy = async () => {
    await navigator.clipboard.writeText(text);
    setCopied(true);
    setTimeout(() => setCopied(false), 1500);
  };
  return navigator.clipboard ? (
    <button class={style} type="button" onClick={copy}>
      {isCopied ? "Copied" : label}
    </button>
  ) : null;
}
