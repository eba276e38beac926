// What a report has beyond a document: the run that writes it, and the queries that it cites.
import { useEffect, useState } from "preact/hooks";
import { boot } from "../boot.ts";
import { rowsOf } from "../charts/chart.ts";
import { CloseButton, Dialog, Problem } from "../ui/Dialog.tsx";
import { request } from "../http.ts";
import { ResultTable } from "../results/ResultTable.tsx";
import { fetchOutput } from "../results/source.ts";
import { Sql } from "../results/Sql.tsx";
import { Delay, isLive, Status } from "../runs/Runs.tsx";
import { usePolled } from "../usePolled.ts";
import { dateAndTime, pretty } from "../values.ts";

const api = (id: string) => `${boot.root}/api/explore/${id}`;

export function ReportBar({ id, onProgress }: { id: string; onProgress: () => void }) {
  const [run, refresh] = usePolled<any>(`${api(id)}?brief=1`, 1000, ({ agent_status }) => isLive(agent_status));
  useEffect(onProgress, [run]);
  const address = `${boot.root}/explore/report/${id}`;
  return (
    <div class="agent-row agent-report-bar">
      {run?.agent_status && <Status status={run.agent_status} />}
      <span class={run?.agent_status === "error" ? "agent-failed" : "agent-muted"}>
        {run?.agent_error ?? run?.agent_final_message?.slice(0, 200)}
      </span>
      {isLive(run?.agent_status) && (
        <button class="agent-link" onClick={() => request(`${api(id)}/stop`, {}).finally(refresh)}>
          Stop
        </button>
      )}
      {boot.may.chat && run?.agent_conversation_id && <a href={`${boot.root}/${run.agent_conversation_id}`}>Steps</a>}
      <a href={`${address}.md`}>Export Markdown</a>
      <a href={`${address}.html`}>Export HTML</a>
      <Delay text={run?.delay} />
    </div>
  );
}

export function Citation({ report, number, onClose }: { report: string; number: string; onClose: () => void }) {
  const [then, setThen] = useState<any>();
  const [now, setNow] = useState<any>();
  const url = `${api(report)}/queries/${number}`;
  useEffect(() => void fetchOutput(url).then(setThen), []);
  const isSame =
    now?.rows &&
    pretty(now.rows.slice(0, then.rows.length)) === pretty(then.rows) &&
    (now.total_rows ?? now.rows.length) === then.total;
  return (
    <Dialog title={`Query ${number}`} onClose={onClose}>
      {then?.sql && (
        <div class="agent-detail">
          <Sql sql={then.sql} params={then.params} />
          <p class="agent-note agent-muted">
            As it was on {dateAndTime(then.at)}
            {then.total !== then.rows.length && `: the first ${then.rows.length} rows`}
          </p>
          <ResultTable data={{ ...then, isCut: then.total !== then.rows.length }} />
          {now?.rows && (
            <p class="agent-note" role="status">
              <strong>{isSame ? "It gives the same now." : "It now gives:"}</strong>
            </p>
          )}
          {now?.rows && !isSame && <ResultTable data={rowsOf(now)} />}
        </div>
      )}
      <Problem text={then?.error ?? now?.error} />
      <footer class="agent-row">
        {then?.sql && (
          <button class="agent-button" onClick={() => fetchOutput(`${url}/run`, {}).then(setNow)}>
            Run again
          </button>
        )}
        <CloseButton label="Close" />
      </footer>
    </Dialog>
  );
}
