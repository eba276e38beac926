// A question for the user, or a task for their browser.
import { useState } from "preact/hooks";
import { chat } from "../chat.ts";
import { isSend } from "../http.ts";
import type { Asked, Question, Settlement, Task } from "../log.ts";
import { PluginHtml } from "../ui/PluginHtml.tsx";
import { dateAndTime } from "../values.ts";

const TASK_ENDINGS: Record<string, string> = { completed: "done", cancelled: "skipped", expired: "timed out" };

/** The button that a typed "yes", "no" or option stands for, if this is the only question that waits. */
export function buttonFor(typed: string, question?: Asked) {
  const [only, ...others] = chat.log.pending;
  if (!only || others.length || only.request.id !== question?.request.id) return undefined;
  const word = typed.toLowerCase().replace(/^(yes|no)[.!]$/, "$1");
  const buttons = [...document.querySelectorAll<HTMLElement>(".agent-pending > .agent-choices > button")];
  return buttons.find((button) => button.textContent!.toLowerCase() === ({ y: "yes", n: "no" }[word] ?? word));
}

function Answers({ question }: { question: Question }) {
  const [text, setText] = useState("");
  const [busy, setBusy] = useState(false);
  const answer = async (value: boolean | string) => {
    setBusy(true);
    setBusy(await chat.act(`question/${question.id}`, { answer: value }));
  };
  const button = (label: string, value: boolean | string, primary = false) => (
    <button class={`agent-button ${primary ? "agent-primary" : ""}`} disabled={busy} onClick={() => answer(value)}>
      {label}
    </button>
  );
  return (
    <div class={`agent-row ${question.question_type === "text" ? "" : "agent-choices"}`}>
      {question.question_type === "boolean" && [button("Yes", true, true), button("No", false)]}
      {question.options?.map((option) => button(String(option), option))}
      {question.question_type === "text" && (
        <>
          <input
            aria-label={question.prompt}
            value={text}
            onInput={(event) => setText(event.currentTarget.value)}
            onKeyDown={(event) => isSend(event) && answer(text)}
          />
          {button("Answer", text, true)}
        </>
      )}
    </div>
  );
}

function Answered({ settled: { answer, status, by, at } }: { settled: Settlement }) {
  const given = typeof answer === "boolean" ? (answer ? "Yes" : "No") : answer;
  return (
    <p class="agent-answered">
      <strong>{given ?? (status === "declined" ? "Declined" : "Not answered")}</strong>
      <span class="agent-muted">
        {by && ` · ${by}`} · <time dateTime={at}>{dateAndTime(at)}</time>
      </span>
    </p>
  );
}

function TaskView({ task, settled }: { task: Task; settled?: Settlement }) {
  const label = task.label ?? "Working in your browser";
  if (settled) return <p class="agent-muted">{`${label}: ${TASK_ENDINGS[settled.status]}`}</p>;
  return (
    <div class="agent-card">
      <div class="agent-row">
        <strong>{label}</strong>
        <button class="agent-button" onClick={() => chat.actForTask(task.id, "cancel")}>
          Skip this step
        </button>
      </div>
      {task.html && <PluginHtml html={task.html} taskId={task.id} />}
    </div>
  );
}

export function AskedView({ asked }: { asked: Asked }) {
  if (asked.kind === "task") return <TaskView task={asked.request} settled={asked.settled} />;
  const { request: question, settled } = asked;
  return (
    <div class={`agent-card ${settled ? "" : "agent-pending"}`} role="group" aria-label="Question">
      <p>
        <strong>{question.prompt}</strong>
      </p>
      {question.html && <div class="agent-plugin-html" dangerouslySetInnerHTML={{ __html: question.html }} />}
      {settled ? <Answered settled={settled} /> : <Answers question={question} />}
    </div>
  );
}
