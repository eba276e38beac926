import { render } from "preact";
import { App } from "./conversation/App.tsx";
import { boot } from "./boot.ts";
import { chat } from "./chat.ts";
import { Runs } from "./runs/Runs.tsx";
import { Panel } from "./documents/Panel.tsx";

// The API of browser tasks; docs/plugins.md describes it.
const datasetteAgent = {
  async claimTask(id: string) {
    const { ok, task, state } = await chat.actForTask(id, "claim");
    return ok ? { ok, payload: task.payload, timeoutMs: task.timeout_ms } : { ok, state };
  },
  async completeTask(id: string, envelope: unknown) {
    const outcome = await chat.actForTask(id, "complete", envelope);
    // Without this the tool would wait for its time limit, and never hear why.
    if (outcome.error?.code === "result_too_large") await chat.actForTask(id, "complete", outcome);
    return outcome;
  },
  cancelTask: (id: string) => chat.actForTask(id, "cancel"),
};

Object.assign(window, { datasetteAgent });
const views = { chat: <App />, document: <Panel id={boot.document!} />, runs: <Runs /> };
render(views[boot.view], document.getElementById("agent")!);
chat.start();
