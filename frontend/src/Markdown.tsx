// A model's text is untrusted: stored data can steer it into writing an image whose address carries secrets.
import DOMPurify from "dompurify";
import { Marked } from "marked";
import { useMemo } from "preact/hooks";
import { boot } from "./boot";

const escape = (text: string) => text.replace(/[&<>"]/g, (sign) => `&#${sign.charCodeAt(0)};`);

function isOwnImage(href: string) {
  const link = Object.assign(document.createElement("a"), { href });
  return link.origin === location.origin && link.pathname.startsWith(`${boot.root}/`);
}

const marked = new Marked({
  renderer: {
    html: ({ text }) => escape(text),
    image: ({ href, text }) =>
      isOwnImage(href)
        ? `<img src="${escape(href)}" alt="${escape(text)}">`
        : `<a href="${escape(href)}">${escape(text || href)}</a>`,
    checkbox: ({ checked }) => (checked ? "☑ " : "☐ "),
  },
  // "~5 to ~10" is not struck through.
  tokenizer: { del: (source) => (source.startsWith("~~") ? false : undefined) },
});

DOMPurify.addHook("afterSanitizeAttributes", (node) => {
  if (node instanceof HTMLAnchorElement && !node.getAttribute("href")?.startsWith("#"))
    Object.assign(node, { target: "_blank", rel: "noopener noreferrer" });
  if (node instanceof HTMLImageElement && !isOwnImage(node.src)) node.removeAttribute("src");
});

const ALLOWED_TAGS =
  "a blockquote br code del em h1 h2 h3 h4 h5 h6 hr img li ol p pre strong table tbody td th thead tr ul";
const RULES = {
  ALLOWED_TAGS: ALLOWED_TAGS.split(" "),
  ALLOWED_ATTR: ["href", "src", "alt", "title", "align", "start"],
};

export function Markdown({ text }: { text: string }) {
  const __html = useMemo(() => DOMPurify.sanitize(marked.parse(text, { async: false }), RULES), [text]);
  return <div class="agent-markdown" dangerouslySetInnerHTML={{ __html }} />;
}
