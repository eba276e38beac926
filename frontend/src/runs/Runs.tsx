// The page of background agents.
import { useState } from "preact/hooks";
import { boot } from "../boot";
import { explain, isSend, request } from "../http";
import { Markdown } from "../ui/Markdown";
import { Problem } from "../ui/Dialog";
import { when } from "../values";
import { usePolled } from "../usePolled";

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

function RunCard({ run, stop }: { run: Run; stop: () => void }) {
  const transcript = `${boot.root}/${run.conversation_id}`;
  return (
    <article class={`agent-card ${run.question ? "agent-pending" : ""}`}>
      <div class="agent-row">
        <h3>{run.goal ? <a href={transcript}>{run.goal}</a> : `A run of ${run.actor_id ?? "an anonymous visitor"}`}</h3>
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
      {run.question && (
        <p>
          {run.question} <a href={transcript}>Review and answer</a>
        </p>
      )}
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
        {listing?.delay && (
          <div class="agent-card agent-pending" role="status">
            <Markdown text={listing.delay} />
          </div>
        )}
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
