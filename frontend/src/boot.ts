// What the server puts in the page; see web/pages.py.
import type { Entry, Page } from "./log.ts";

export interface History {
  conversations: { id: string; title: string; updated_at: string }[];
  next: string | null;
}

interface Boot {
  root: string;
  chat: {
    id: string | null;
    title: string | null;
    entries: Entry[];
    isRun?: boolean;
    page?: Page | null;
    problem?: string;
  };
  view: "chat" | "document" | "runs";
  document: string | null;
  may: { chat: boolean; background: boolean };
  waiting: number;
  history: History;
  model: { id: string | null; problem: string | null };
  models: string[];
  databases: string[];
  storable: string[];
  firstTable: string | null;
  suggestions: string[];
  temporary: boolean;
}

export const boot: Boot = JSON.parse(document.getElementById("agent-boot")!.textContent!);
