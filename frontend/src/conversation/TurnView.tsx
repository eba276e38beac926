import { Fragment } from "preact";
import { useMemo } from "preact/hooks";
import { boot } from "../boot.ts";
import { Status } from "../runs/Runs.tsx";
import { CallView } from "./CallView.tsx";
import { chat } from "../chat.ts";
import type { Call, Notice, Turn } from "../log.ts";
import { Markdown } from "../ui/Markdown.tsx";
import { describeUsage, type Usage } from "../usage.ts";
import { UserMessage } from "./UserMessage.tsx";
import { CopyButton } from "../ui/CopyButton.tsx";

export function Notices({ notices }: { notices: Notice[] }) {
  return (
    <>
      {notices.map(({ seq, conversation, status, goal, text }) => (
        <div key={seq} class="agent-card">
          <p class="agent-row">
            <Status status={status} />{" "}
            {conversation ? <a href={`${boot.root}/${conversation}`}>Background agent: {goal}</a> : "Background agent"}
          </p>
          <Markdown text={text} />
        </div>
      ))}
    </>
  );
}

function Ending({ ending: { outcome, message }, isLast }: { ending: NonNullable<Turn["ending"]>; isLast: boolean }) {
  if (outcome === "answered" || outcome === "superseded") return null;
  const failed = outcome === "failed";
  return (
    <div class={`agent-ending ${failed ? "agent-problem" : ""}`} role={failed && isLast ? "alert" : undefined}>
      <p>{(message || "Stopped.").split("`").map((piece, index) => (index % 2 ? <code>{piece}</code> : piece))}</p>
      {isLast && (
        <button class="agent-button" onClick={() => chat.act("retry", { model: chat.model ?? boot.model.id })}>
          {failed ? "Retry" : "Continue"}
        </button>
      )}
    </div>
  );
}

/** So that every answer can be checked: the last query, unless the model showed one; or the failure that ended it. */
function featuredCall(turn: Turn): Call | undefined {
  const calls = turn.steps.flatMap((step) => step.calls);
  if (turn.steps.at(-1)?.calls.at(-1)?.result?.error) return calls.at(-1);
  return calls.some((call) => call.result?.shown) ? undefined : calls.findLast((call) => call.result?.query);
}

function Footer({ turn, usage }: { turn: Turn; usage?: Usage }) {
  const model = turn.steps.findLast((step) => step.model)?.model;
  const answer = turn.steps.at(-1)?.text;
  return model ? (
    <footer class="agent-row agent-muted">
      {answer && <CopyButton class="agent-quiet" label="Copy" text={answer} />}
      <span>{[model, usage?.calls && describeUsage(usage)].filter(Boolean).join(" · ")}</span>
    </footer>
  ) : null;
}

function draw(turn: Turn, isLast: boolean, usage?: Usage) {
  const { draft, notice } = chat.log;
  const steps = turn.ending ? turn.steps : [...turn.steps, draft];
  const featured = featuredCall(turn);
  const isBusy = steps.some((step) => step.calls.some((call) => !call.result));
  return (
    <article class="agent-turn" id={`m${turn.message.seq}`} aria-busy={!turn.ending && !chat.log.pending.length}>
      <UserMessage message={turn.message} />
      {steps.map((step, index) => (
        <Fragment key={index}>
          {step.reasoning.trim() && (
            <details class="agent-step" data-state={step === draft && !step.text ? "running" : "thought"}>
              <summary>Reasoning</summary>
              <Markdown text={step.reasoning} />
            </details>
          )}
          {step.text && <Markdown text={step.text} withCharts={step !== draft} />}
          {step.calls.map((call, position) => (
            <CallView key={position} call={call} featured={call === featured} />
          ))}
        </Fragment>
      ))}
      {!turn.ending && !isBusy && !draft.text && !draft.reasoning && (
        <p class="agent-thinking">{notice || "Thinking…"}</p>
      )}
      {turn.ending && <Ending ending={turn.ending} isLast={isLast && !chat.log.queue.size && !boot.chat.isRun} />}
      {turn.ending && <Footer turn={turn} usage={usage} />}
      <Notices notices={turn.notices} />
    </article>
  );
}

export function TurnView({ turn, isLast }: { turn: Turn; isLast: boolean }) {
  const usage = chat.usage?.turns[turn.message.seq];
  return useMemo(() => draw(turn, isLast, usage), [turn, turn.version, isLast, usage?.seconds]);
}
