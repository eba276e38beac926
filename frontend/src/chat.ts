// The open conversation: it sends what the user does, and follows the log for whatever comes of that.
import { boot } from "./boot.ts";
import { createConversation, explain, Refusal, request } from "./http.ts";
import { type Chunk, type Entry, Log } from "./log.ts";
import type { Usage } from "./usage.ts";

const IDLE_POLL_MS = 10_000;
const BUSY_POLL_MS = 1_000;
const RESEND_SECONDS = 120;
const LOST = "The connection to the server is lost. Reconnecting…";

const MODEL_KEY = `datasette-agent:model:${boot.root}`;

/** Whether a document has room beside the chat. Otherwise it covers it. */
export const isWide = () => !matchMedia("(max-width: 48rem)").matches;

/** That of this conversation or, for a new one, the last that was picked. None is the site's default. */
function chosenModel() {
  const last = boot.chat.entries.findLast((entry) => entry.type === "message" && !entry.is_command);
  const model = last?.type === "message" ? last.model : localStorage.getItem(MODEL_KEY);
  return boot.models.find((id) => id === model && id !== boot.model.id);
}

class Chat {
  id = boot.chat.id;
  title = boot.chat.title;
  log = new Log(boot.chat.entries);
  problem = boot.chat.problem ?? "";
  page = boot.chat.page; // goes with the next message
  model = chosenModel();
  usage?: { total: Usage; turns: Record<number, Usage> };
  isDeleted = false;
  offline = ""; // why the log cannot be followed
  document = new URLSearchParams(location.search).get("document")?.match(/^\w{26}$/)?.[0];
  documentTouched = 0;
  onChange = () => {};
  private source?: EventSource;
  private timer?: number;
  private again = false;
  private isLoadingEarlier = false;
  private tabs = new BroadcastChannel(boot.root);

  get url() {
    return `${boot.root}/${this.id}`;
  }

  start() {
    this.tabs.onmessage = ({ data: { id, title } }) => {
      if (id !== this.id) return;
      this.title = title ?? this.title;
      this.follow();
    };
    document.addEventListener("visibilitychange", () => document.hidden || this.follow());
    this.follow();
    if (this.log.head) this.loadUsage();
  }

  pickModel(id: string) {
    this.model = id === boot.model.id ? undefined : id;
    localStorage.setItem(MODEL_KEY, id);
    this.onChange();
  }

  tellOtherTabs(title?: string) {
    this.tabs.postMessage({ id: this.id, title });
  }

  private async loadUsage() {
    this.usage = await request<Chat["usage"]>(`${this.url}/usage`).catch(() => this.usage);
    this.onChange();
  }

  /** A new chat gets its id and address when it first needs them. */
  async begin() {
    if (this.id) return;
    this.id = await createConversation(boot.root);
    history.replaceState(null, "", this.url + (this.document ? `?document=${this.document}` : ""));
  }

  async send(message: string) {
    return this.attempt(async () => {
      await this.begin();
      await this.post("stream", { message, model: this.model, page: this.page?.path });
      this.page = null;
    });
  }

  /** Resolves to whether the server took it; if not, the page says why. */
  act(path: string, body: unknown = {}) {
    return this.attempt(() => this.post(path, body));
  }

  /** For a task's script, which has one try: this waits out a server restart, and returns a refusal as it came. */
  async actForTask(id: string, action: string, body: unknown = {}): Promise<Record<string, any>> {
    for (let tries = RESEND_SECONDS; ; tries--) {
      try {
        return await this.post(`task/${encodeURIComponent(id)}/${action}`, body);
      } catch (error) {
        if (error instanceof Refusal) return { ok: false, ...error.body };
        if (!tries) throw error;
        await new Promise((resolve) => setTimeout(resolve, 1000));
      }
    }
  }

  showDocument(id?: string) {
    this.document = id;
    history.replaceState(null, "", location.pathname + (id ? `?document=${id}` : ""));
    this.onChange();
  }

  /** On a wide screen, a document opens as the agent writes it. */
  private noticeDocument(update: Entry | Chunk) {
    if (update.type !== "call_finished" || !update.document) return;
    this.documentTouched = update.seq;
    if (update.document.command !== "view" && isWide()) this.showDocument(update.document.id);
  }

  /** Resolves to whether there is more to draw. */
  async loadEarlier() {
    const before = this.log.entries[0]?.seq;
    if (this.isLoadingEarlier || !(before > 1)) return false;
    this.isLoadingEarlier = true;
    try {
      this.log.prepend((await request<{ entries: Entry[] }>(`${this.url}/earlier?before=${before}`)).entries);
      return true;
    } catch (error) {
      this.problem = explain(error);
      this.onChange();
      return false;
    } finally {
      this.isLoadingEarlier = false;
    }
  }

  private async post(path: string, body: unknown): Promise<Record<string, any>> {
    try {
      return await request(`${this.url}/${path}`, body);
    } finally {
      this.tellOtherTabs();
      this.follow();
    }
  }

  private async attempt(action: () => Promise<unknown>) {
    this.problem = "";
    await action().catch((error) => (this.problem = explain(error)));
    this.onChange();
    return !this.problem;
  }

  /** The stream ends when the conversation rests, so an idle tab holds no connection. */
  follow() {
    this.again = !!this.source;
    if (!this.id || this.source || this.isDeleted) return;
    clearTimeout(this.timer);
    const source = (this.source = new EventSource(`${this.url}/events?after=${this.log.head}`));
    const end = (offline: string) => {
      source.close();
      this.source = undefined;
      this.offline = offline;
      this.onChange();
      const busy = offline || this.log.open || this.log.expectsNotice || (boot.chat.isRun && !this.log.head);
      const wait = this.again ? 0 : busy ? BUSY_POLL_MS * (offline ? 1 : 2) : IDLE_POLL_MS;
      this.timer = window.setTimeout(() => (busy || !wait || !document.hidden) && this.follow(), wait);
    };
    source.onopen = () => {
      this.log.forgetDraft(); // it is sent again from its start
      this.offline = "";
    };
    source.addEventListener("updates", ({ data }) => {
      for (const update of JSON.parse(data) as (Entry | Chunk)[]) {
        this.log.apply(update);
        this.noticeDocument(update);
        if (update.type === "turn_ended" || update.type === "asked") this.loadUsage();
        if (update.type === "message")
          this.title ??= update.text.slice(0, 100) + (update.text.length > 100 ? "..." : "");
      }
      this.onChange();
    });
    source.addEventListener("done", () => end(""));
    source.onerror = async () => {
      source.close();
      // An EventSource does not tell why it failed.
      const error = await request(`${this.url}/poll`).then(
        () => undefined,
        (error) => error,
      );
      this.isDeleted = error?.status === 404;
      end(this.isDeleted ? "This conversation has been deleted." : error instanceof Refusal ? error.message : LOST);
    };
  }
}

export const chat = new Chat();
