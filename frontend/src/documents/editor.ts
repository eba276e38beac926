// One open document. What the user types is saved as a change to the text that they began from, and the server
// merges that with whatever the agent has saved meanwhile.
import { boot } from "../boot.ts";
import { explain, Refusal, request } from "../http.ts";

const SAVE_AFTER_MS = 600;
const RETRY_MS = 3000;

export interface Saved {
  title: string;
  kind: "markdown" | "sql" | "svg";
  conversation: string | null;
  database: string | null;
  query: string | null;
  version: number;
  content: string;
  parameters: string[];
  is_report: boolean;
}

export class Editor {
  saved?: Saved;
  text = "";
  problem = "";
  inConflict = false;
  private base = "";
  private timer?: number;
  private queue: Promise<unknown> = Promise.resolve();

  constructor(
    readonly id: string,
    private changed: () => void,
  ) {
    // Typing that had not reached the server when the page closed.
    Object.assign(this, JSON.parse(sessionStorage.getItem(this.api) ?? "{}"));
  }

  get api() {
    return `${boot.root}/api/documents/${this.id}`;
  }

  get url() {
    return `${boot.root}/documents/${this.id}`;
  }

  get isDirty() {
    return this.text !== this.base;
  }

  /** A textarea turns CRLF into LF, so that is turned back. */
  type(typed: string) {
    this.text = /\r\n/.test(this.base) && !/[^\r]\n/.test(this.base) ? typed.replaceAll("\n", "\r\n") : typed;
    this.syncIn(SAVE_AFTER_MS);
    this.remember();
  }

  retitle(title: string) {
    this.saved = { ...this.saved!, title };
    this.changed();
  }

  /** Saves what was typed, or else fetches what is new. */
  sync() {
    return this.step(async () => {
      if (this.inConflict) return;
      if (this.isDirty) return this.send(this.base);
      const base = this.base;
      const latest = await request<Saved>(`${this.api}?known=${this.saved?.content === base ? this.saved.version : 0}`);
      if ("content" in latest) this.takeIn(latest, base);
    });
  }

  /** Either way, both texts end up in the history. */
  resolve(keep: "mine" | "theirs") {
    return this.step(async () => {
      const theirs = await request<Saved>(this.api);
      await this.send(theirs.content);
      this.inConflict = false;
      if (keep === "theirs") await this.goBack(theirs.version);
    });
  }

  async restore(version: number) {
    await this.sync();
    await this.step(() => this.goBack(version));
  }

  private async goBack(version: number) {
    const base = this.base;
    this.takeIn(await request<Saved>(`${this.api}/restore`, { version }), base);
  }

  private async send(base: string) {
    const content = this.text;
    this.takeIn(await request<Saved>(`${this.api}/save`, { base, content }), content);
  }

  /** If the user has typed on since `sent`, that is the base of their next change. */
  private takeIn(saved: Saved, sent: string) {
    this.saved = saved;
    if (this.text === sent) this.text = this.base = saved.content;
    else {
      this.base = sent;
      this.syncIn(SAVE_AFTER_MS);
    }
  }

  private step(action: () => Promise<unknown>) {
    return (this.queue = this.queue.then(async () => {
      try {
        await action();
        if (!this.inConflict) this.problem = "";
      } catch (error) {
        this.problem = explain(error);
        this.inConflict ||= error instanceof Refusal && !!error.body.conflict;
        if (this.inConflict && !this.saved) this.saved = await request<Saved>(this.api).catch(() => undefined);
        if (!(error instanceof Refusal)) this.syncIn(RETRY_MS);
      }
      this.remember();
    }));
  }

  private syncIn(milliseconds: number) {
    clearTimeout(this.timer);
    this.timer = window.setTimeout(() => this.sync(), milliseconds);
  }

  private remember() {
    this.changed();
    if (this.isDirty) sessionStorage.setItem(this.api, JSON.stringify({ base: this.base, text: this.text }));
    else sessionStorage.removeItem(this.api);
  }
}
