// A model's text is untrusted: stored data can steer it into writing an image whose address carries secrets.
import DOMPurify from "dompurify";
import { Marked } from "marked";
import { render } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { boot } from "../boot.ts";
import { ChartBlock } from "../charts/ChartBlock.tsx";

const MOST_CHARTS = 30;
const TYPING_PAUSE_MS = 500;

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
    code: ({ text, lang }) => lang === "chart" && `<pre data-chart-block><code>${escape(text)}</code></pre>`,
    checkbox: ({ checked }) => (checked ? "☑ " : "☐ "),
  },
  // "~5 to ~10" is not struck through, and price*qty*(1-discount) keeps its signs.
  tokenizer: {
    del: (source) => (source.startsWith("~~") ? false : undefined),
    emStrong: (source, _, before = "") => (/[\w)]/.test(before) && /^\*[\w(]/.test(source) ? undefined : false),
  },
});

DOMPurify.addHook("afterSanitizeAttributes", (node) => {
  if (node instanceof HTMLAnchorElement && !node.getAttribute("href")?.startsWith("#"))
    Object.assign(node, { target: "_blank", rel: "noopener noreferrer" });
  if (node.matches("pre, table")) node.setAttribute("tabindex", "0"); // they may scroll sideways
  if (node instanceof HTMLImageElement && !isOwnImage(node.src)) node.removeAttribute("src");
});

const ALLOWED_TAGS =
  "a blockquote br code del em h1 h2 h3 h4 h5 h6 hr img li ol p pre strong table tbody td th thead tr ul";
const RULES = {
  ALLOWED_TAGS: ALLOWED_TAGS.split(" "),
  ALLOWED_ATTR: ["href", "src", "alt", "title", "align", "start"],
};

/** Puts a chart in the place of each chart block. One whose block is unchanged is moved, not drawn again. */
function useChartBlocks(html: string, isWanted?: boolean) {
  const container = useRef<HTMLDivElement>(null);
  const charts = useRef<Map<string, HTMLElement>>(undefined);
  const drop = (holders = charts.current) => holders?.forEach((holder) => render(null, holder));
  useLayoutEffect(() => {
    if (!isWanted) return;
    const [earlier, now] = [charts.current, new Map<string, HTMLElement>()];
    for (const code of container.current!.querySelectorAll("pre[data-chart-block]")) {
      const block = code.textContent!;
      let key = block;
      while (now.has(key)) key += " ";
      const holder = earlier?.get(key) ?? document.createElement("div");
      if (now.size >= MOST_CHARTS)
        render(<p class="agent-problem">A document may have at most {MOST_CHARTS} charts.</p>, holder);
      else render(<ChartBlock block={block} wait={earlier ? TYPING_PAUSE_MS : 0} />, holder);
      earlier?.delete(key);
      now.set(key, holder);
      code.replaceWith(holder);
    }
    drop(earlier);
    charts.current = now;
  }, [html, isWanted]);
  useEffect(() => drop, []);
  return container;
}

/** Without `withCharts`, as in text that is still arriving, chart blocks stay code. */
export function Markdown({ text, withCharts }: { text: string; withCharts?: boolean }) {
  const __html = useMemo(() => DOMPurify.sanitize(marked.parse(text, { async: false }), RULES), [text]);
  return <div class="agent-markdown" ref={useChartBlocks(__html, withCharts)} dangerouslySetInnerHTML={{ __html }} />;
}
