// Adds "Start a new agent chat" to Datasette's "/" menu, on every page.
import { createConversation, explain, isSend, request } from "./http.ts";

declare const AGENT_ROOT: string; // set by web/pages.py

const FORM = `<form style="display:grid;gap:.5rem;padding:.5rem">
<label style="display:grid;gap:.35rem;font-weight:600">Start a new agent chat
<textarea rows="2" required placeholder="Ask about your data"
 style="font:inherit;font-weight:400;padding:.5rem;border:1px solid #aab6c2;border-radius:6px"></textarea></label>
<label style="font-size:.875rem;font-weight:400;width:auto"><input type="checkbox" checked> About this page, with its filters</label>
<p role="alert" style="color:#a8231b;margin:0" hidden></p>
<button style="justify-self:end;font:inherit;padding:.35rem 1rem;border:0;border-radius:6px;background:#276890;color:#fff"
>Start chat</button></form>`;

const dataPage = document.body.matches(".db, .table, .row, .query") ? location.pathname + location.search : "";

/** The menu's "Ask the agent: …" is a link from the server, which cannot know the page that it is shown on. */
function carryPage() {
  const key = `datasette-agent:page:${AGENT_ROOT}`;
  const [asked, from] = [new URLSearchParams(location.search), sessionStorage.getItem(key)];
  addEventListener("pagehide", () => sessionStorage.setItem(key, dataPage));
  if (from && location.pathname === AGENT_ROOT && asked.has("message") && !asked.has("page"))
    location.replace(`${location.href}&page=${encodeURIComponent(from)}`);
}

function render(node: HTMLElement) {
  node.innerHTML = FORM;
  const form = node.querySelector("form")!;
  const [box, button, alert] = [
    form.querySelector("textarea")!,
    form.querySelector("button")!,
    form.querySelector("p")!,
  ];
  const include = form.querySelector("input")!;
  include.checked = !!dataPage;
  include.parentElement!.style.display = include.checked ? "" : "none";
  box.onkeydown = (event) => {
    if (event.key !== "Escape") event.stopPropagation(); // the menu has its own use for Enter and the arrows
    if (isSend(event)) {
      event.preventDefault();
      button.click();
    }
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    button.disabled = true;
    try {
      const url = `${AGENT_ROOT}/${await createConversation(AGENT_ROOT)}`;
      await request(`${url}/stream`, {
        message: box.value,
        page: include.checked ? dataPage : undefined,
      });
      location.href = url;
    } catch (error) {
      Object.assign(alert, { hidden: false, textContent: explain(error) });
    }
    button.disabled = false;
  };
}

function register(manager: any) {
  manager.registerPlugin("datasette-agent", {
    version: "1.0",
    makeJumpSections: () => [{ id: "datasette-agent-chat", render }],
  });
}

const manager = (window as any).__DATASETTE__;
if (manager) register(manager);
else document.addEventListener("datasette_init", (event) => register((event as CustomEvent).detail));
carryPage();
