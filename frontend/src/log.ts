// The page's view of the log; web/feed.py has the other side.

export interface Question {
  id: string;
  question_type: "boolean" | "choice" | "text";
  prompt: string;
  options: string[] | null;
  html: string | null;
}

export interface Task {
  id: string;
  label: string | null;
  html: string | null;
}

export interface Settlement {
  at: string;
  status: string;
  answer: boolean | string | null;
  by: string | null;
}

export type Asked = ({ kind: "question"; request: Question } | { kind: "task"; request: Task }) & {
  settled?: Settlement;
};

interface Result {
  seq: number;
  sentence: string;
  error: string | null;
  output: string;
  query: boolean;
  shown: boolean;
  document: { id: string; title: string; command: string } | null;
}

export interface Call {
  id: string;
  name: string;
  arguments: string;
  doing: string;
  asked: Asked[];
  result?: Result;
}

interface Step {
  text: string;
  reasoning: string;
  calls: Call[];
  partial?: boolean;
  model?: string | null;
}

export interface Notice {
  seq: number;
  conversation: string;
  status: "completed" | "error" | "cancelled";
  goal: string;
  text: string;
}

export interface Page {
  path: string;
  label: string;
}

export interface Message {
  seq: number;
  text: string;
  page: Page | null;
  model: string | null;
  is_command: boolean;
}

/** The text of a button's command only describes it. */
export const isTyped = (message: Message) => !message.is_command || message.text.startsWith("/");

export interface Turn {
  notices: Notice[];
  message: Message;
  steps: Step[];
  ending?: { outcome: string; message: string };
  version: number;
}

export type Entry = { seq: number; at: string } & (
  | ({ type: "message" } & Message)
  | { type: "turn_started"; message: number }
  | { type: "turn_resumed" | "briefed" | "calls_started" | "claimed" }
  | ({ type: "replied" } & Step)
  | ({ type: "call_finished"; call: string } & Result)
  | ({ type: "asked"; call: string } & Asked)
  | ({ type: "settled"; request: string } & Settlement)
  | ({ type: "notified" } & Notice)
  | { type: "turn_ended"; outcome: string; message: string }
);

export interface Chunk {
  type: "chunk";
  kind: "text" | "reasoning" | "call" | "arguments" | "restart";
  text: string;
  call: string | null;
}

const blank = (): Step => ({ text: "", reasoning: "", calls: [] });

export class Log {
  entries: Entry[] = [];
  turns: Turn[] = [];
  notices: Notice[] = []; // those from before the first turn
  queue = new Map<number, Message>();
  draft = blank();
  notice = "";

  constructor(entries: Entry[]) {
    entries.forEach((entry) => this.apply(entry));
  }

  get head() {
    return this.entries.at(-1)?.seq ?? 0;
  }

  get open() {
    const turn = this.turns.at(-1);
    return turn && !turn.ending ? turn : undefined;
  }

  get pending() {
    return (this.open?.steps.at(-1)?.calls ?? []).flatMap((call) => call.asked).filter((asked) => !asked.settled);
  }

  /** Whether a background run that was started here has yet to report. */
  get expectsNotice() {
    const spawned = this.entries.filter(
      (entry) => entry.type === "call_finished" && entry.output.startsWith('{"agent_id"'),
    );
    return spawned.length > this.entries.filter(({ type }) => type === "notified").length;
  }

  /** The turns that are on the page stay the same objects, so that they are not drawn again. */
  prepend(earlier: Entry[]) {
    const whole = new Log([...earlier, ...this.entries]);
    const known = new Map(this.turns.map((turn) => [turn.message.seq, turn]));
    this.turns = whole.turns.map((turn) => known.get(turn.message.seq) ?? turn);
    [this.entries, this.notices, this.queue] = [whole.entries, whole.notices, whole.queue];
  }

  forgetDraft() {
    this.draft = blank();
    this.notice = "";
  }

  apply(update: Entry | Chunk) {
    if (update.type === "chunk") this.addChunk(update);
    else if (update.seq > this.head) this.addEntry(update);
    const turn = this.turns.at(-1);
    if (turn) turn.version++;
  }

  private addChunk({ kind, text, call }: Chunk) {
    if (kind === "restart") this.forgetDraft();
    this.notice = kind === "restart" ? text : "";
    if (kind === "text" || kind === "reasoning") this.draft[kind] += text;
    if (kind === "call") this.draft.calls.push({ id: call ?? "", name: "", arguments: "", doing: text, asked: [] });
    const growing = this.draft.calls.find(({ id }) => id === call) ?? this.draft.calls.at(-1);
    if (kind === "arguments" && growing) growing.arguments += text;
  }

  private addEntry(entry: Entry) {
    this.entries.push(entry);
    if (entry.type === "message") this.queue.set(entry.seq, entry);
    if (entry.type === "turn_started" && this.queue.has(entry.message)) {
      this.turns.push({ message: this.queue.get(entry.message)!, steps: [], notices: [], version: 0 });
      this.queue.delete(entry.message);
    }
    const turn = this.turns.at(-1);
    if (entry.type === "notified") (turn?.notices ?? this.notices).push(entry);
    if (!turn) return; // it belongs to a turn that has not been loaded
    const calls = turn.steps.at(-1)?.calls ?? [];
    switch (entry.type) {
      case "turn_resumed":
        turn.ending = undefined;
        turn.steps = turn.steps.filter((step) => !step.partial);
        break;
      case "replied":
        turn.steps.push({ ...entry, calls: entry.calls.map((call) => ({ ...call, asked: [] })) });
        this.forgetDraft();
        break;
      case "call_finished":
        calls.find(({ id }) => id === entry.call)!.result = entry;
        break;
      case "asked":
        calls.find(({ id }) => id === entry.call)!.asked.push({ ...entry });
        break;
      case "settled":
        calls.flatMap((call) => call.asked).find(({ request }) => request.id === entry.request)!.settled = entry;
        break;
      case "turn_ended":
        turn.ending = entry;
        this.forgetDraft();
    }
  }
}
