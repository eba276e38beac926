// The page of background agents.
import { useState } from "preact/hooks";
import { boot } from "../boot.ts";
import { explain, isSend, request } from "../http.ts";
import { Markdown } from "../ui/Markdown.tsx";
import { Problem } from "../ui/Dialog.tsx";
import { when } from "../values.ts";
import { usePolled } from "../usePolled.ts";

const STATUSES = {
  pending: "Queued",
  running: "Running",
  completed: "Completed",
  error: "Failed",
  cancelled: "Stopped",
};

interface Run {
  id: string;
  status: keyof typeof STATUSES;
  created_at: string;
  actor_id: string | null;
  goal?: string;
  conversation_id?: string;
  report_id?: string | null;
  question?: string | null;
  final_message?: string | null;
  error?: string | null;
}

export const isLive = (status: string) => status === "pending" || status === "running";

export function Status({ status }: { status: Run["status"] }) {
  return (
    <span class="agent-status" data-status={status}>
      {STATUSES[status]}
    </span>
  );
}

/** Why queued runs do not start. */
export function Delay({ text }: { text?: string | null }) {
  return text ? (
    <div class="agent-card agent-pending" role="status">
      <Markdown text={text} />
    </div>
  ) : null;
}

const transcriptOf = (run: Run) => `${boot.root}/${run.conversation_id}`;

function Question({ run }: { run: Run }) {
  return run.question ? (
    <p>
      {run.question} <a href={transcriptOf(run)}>Review and answer</a>
    </p>
  ) : null;
}

/** In the chat that started it, until its result arrives there. */
export function StartedRun({ id }: { id: string }) {
  const [run] = usePolled<Run>(`${boot.root}/api/background/${id}`, 2000, ({ status }) => isLive(status));
  return run && isLive(run.status) ? (
    <div class={`agent-card ${run.question ? "agent-pending" : ""}`} role="status">
      <p class="agent-row">
        {run.question ? <span class="agent-badge">Waiting for you</span> : <Status status={run.status} />}
        <a href={transcriptOf(run)}>Background agent: {run.goal}</a>
      </p>
      <Question run={run} />
    </div>
  ) : null;
}

function RunCard({ run, stop }: { run: Run; stop: () => void }) {
  return (
    <article class={`agent-card ${run.question ? "agent-pending" : ""}`}>
      <div class="agent-row">
        <h3>
          {run.goal ? <a href={transcriptOf(run)}>{run.goal}</a> : `A run of ${run.actor_id ?? "an anonymous visitor"}`}
        </h3>
        {!run.question && <Status status={run.status} />}
        {isLive(run.status) && (
          <button class="agent-button" onClick={stop}>
            Stop
          </button>
        )}
      </div>
      <p class="agent-muted">
        {when(run.created_at)}
        {run.report_id && [" · ", <a href={`${boot.root}/explore/report/${run.report_id}`}>Report</a>]}
      </p>
      <Question run={run} />
      {run.final_message && <Markdown text={run.final_message} />}
      {run.status === "error" && <p class="agent-failed">{run.error}</p>}
    </article>
  );
}

export function Runs() {
  const [listing, refresh] = usePolled<{ runs: Run[]; others: Run[]; delay: string | null }>(
    `${boot.root}/api/runs`,
    1000,
  );
  const [goal, setGoal] = useState("");
  const [mayAsk, setMayAsk] = useState(false);
  const [problem, setProblem] = useState("");
  const post = async (path: string, body: object) => {
    const failure = await request(`${boot.root}/api/background${path}`, body).then(() => "", explain);
    setProblem(failure);
    refresh();
    return !failure;
  };
  const launch = async (event: Event) => {
    event.preventDefault();
    setGoal("");
    if (goal.trim() && !(await post("", { goal, may_ask: mayAsk }))) setGoal(goal);
  };
  const groups: [string, Run[] | undefined][] = [
    ["Waiting for you", listing?.runs.filter((run) => run.question)],
    ["Your runs", listing?.runs.filter((run) => !run.question)],
    ["Other people’s", listing?.others],
  ];
  return (
    <main class="agent-runs" tabIndex={0}>
      <div class="agent-history">
        <h1>Background agents</h1>
        <form class="agent-card agent-launch" onSubmit={launch}>
          <label>
            Goal
            <textarea
              rows={3}
              required
              value={goal}
              onInput={(event) => setGoal(event.currentTarget.value)}
              onKeyDown={(event) => isSend(event) && launch(event)}
            />
          </label>
          <label class="agent-row">
            <input type="checkbox" checked={mayAsk} onChange={() => setMayAsk(!mayAsk)} />
            May ask me. It then waits for your approval; otherwise it cannot change data.
          </label>
          <Problem text={problem} />
          <button class="agent-button agent-primary">Start</button>
        </form>
        <Delay text={listing?.delay} />
        {groups.map(
          ([name, runs]) =>
            !!runs?.length && (
              <section key={name}>
                <h2>
                  {name} {name === groups[0][0] && <span class="agent-badge">{runs.length}</span>}
                </h2>
                {runs.map((run) => (
                  <RunCard key={run.id} run={run} stop={() => post(`/${run.id}/cancel`, {})} />
                ))}
              </section>
            ),
        )}
        {listing?.runs.length === 0 && (
          <p class="agent-muted">A run goes on when you close this page, and after a restart.</p>
        )}
      </div>
    </main>
  );
}
