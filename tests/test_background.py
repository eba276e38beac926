import asyncio
import json

import pytest
from datasette.permissions import PermissionSQL

from datasette_agent.api import get_background_agent_status, start_background_agent
from datasette_agent.testing import Chat, Reply, call
from datasette_agent.tools import AgentTool

pytestmark = pytest.mark.usefixtures("state")

GRANTS = ["datasette-agent-background", "execute-write-sql", "delete-row"]
FINISH = call("mark_finished", final_message="All done.")
DELETE = call("execute_write_sql", database="data", statements=["delete from payments"])
EMPTY = {"type": "object", "properties": {}}
SLOW = Reply("word " * 1000, pause=0.05)


class Runs:
    def __init__(self, site, eventually):
        self.site, self.eventually = site, eventually

    async def request(self, path, body=None, actor="ana"):
        method = "GET" if body is None else "POST"
        return await self.site.datasette.client.request(method, f"/-/agent/api{path}", json=body, actor={"id": actor})

    async def launch(self, goal="work", actor="ana", **more):
        return (await self.request("/background", {"goal": goal, **more}, actor)).json()["agent_id"]

    async def when(self, run, condition):
        async def met():
            record = await get_background_agent_status(self.site.datasette, run)
            return condition(record) and record

        return await self.eventually(met)

    async def ended(self, run):
        return await self.when(run, lambda record: record["status"] not in ("pending", "running"))


@pytest.fixture
def make_runs(make_site, eventually):
    async def make(**settings):
        return Runs(await make_site(grant=GRANTS, settings=settings), eventually)

    return make


@pytest.fixture
async def runs(make_runs):
    return await make_runs()


async def test_a_run_is_prompted_until_it_finishes_and_only_its_owner_can_read_it(runs, model):
    model.will("Thinking aloud.", call("sql_query", database="data", sql="select 1", final=True), FINISH)
    record = await runs.ended(run := await runs.launch("Count things"))
    assert (record["status"], record["final_message"], record["error"]) == ("completed", "All done.", None)
    assert "mark_finished" in model.requests[1]["messages"][-1]["content"]
    offered = {tool["function"]["name"] for tool in model.requests[0]["tools"]}
    assert offered.isdisjoint({"spawn_background_agent", "execute_write_sql"}) and len(model.requests) == 3
    transcript = Chat(runs.site.datasette, {"id": "ana"}, record["conversation_id"])
    assert (await transcript.get("/markdown")).text.startswith("# Background: Count things")
    assert (await transcript.get("/poll")).json()["agent_status"] == "completed"
    assert (await transcript.post("/stream", {"message": "hi"})).status_code == 409
    assert (await runs.request("/history")).json()["conversations"] == []
    assert (await runs.request(f"/background/{run}", actor="ben")).status_code == 403
    assert (await runs.request("/background", {"goal": " "})).status_code == 400


@pytest.mark.parametrize(
    ("settings", "reply", "error"),
    [
        ({"run_steps": 3}, "Hm.", "budget of 3 steps"),
        ({"run_tokens": 200}, "Hm.", "budget of 200 tokens"),
        ({"run_seconds": 0.05}, Reply("a b c", pause=0.03), "budget of 0.05 s"),
        ({}, Reply(status=401), "API key"),
        ({}, call("mark_finished", final_message="No.", error="There is no such data"), "no such data"),
    ],
)
async def test_a_run_that_cannot_finish_says_why(make_runs, model, settings, reply, error):
    runs, model.default = await make_runs(**settings), reply
    record = await runs.ended(await runs.launch())
    assert record["status"] == "error" and error in record["error"]


async def test_the_queue_is_fair_and_stop_works_for_the_owner_and_for_root(make_runs, model, eventually):
    runs = await make_runs(concurrent_runs=1)
    runs.site.datasette.root_enabled = True
    model.will(SLOW)
    model.default = FINISH
    first, queued, second, third = [await runs.launch(goal) for goal in ("a1", "a2", "a3", "a4")]
    await runs.launch("b1", "ben")
    await eventually(lambda: model.requests)
    assert (await runs.request(f"/background/{first}/cancel", {}, "ben")).status_code == 403
    assert "a1" not in (await runs.request("/runs", actor="root")).text
    for run, actor in ((queued, "ana"), (first, "root")):
        stopped = await runs.request(f"/background/{run}/cancel", {}, actor)
        assert stopped.json() == {"agent_id": run, "status": "cancelled", "cancelled": True}
    await runs.ended(third)
    assert [request["messages"][1]["content"][-2:] for request in model.requests] == ["a1", "b1", "a3", "a4"]
    assert (await runs.request(f"/background/{second}/cancel", {})).json()["cancelled"] is False


async def test_the_result_arrives_in_the_chat_that_started_it_as_an_event_of_its_own(runs, model):
    def reply(request):
        if "mark_finished" in json.dumps(request["tools"]):
            return FINISH
        return call("spawn_background_agent", goal="Dig") if len(request["messages"]) == 2 else "Started."

    model.default = reply
    chat = await runs.site.chat()
    await runs.ended(run := (await chat.send("Dig in the background")).results[0]["agent_id"])
    assert (await chat.get("/markdown")).text.count("## Background agent (completed)\n\nAll done.") == 1
    await chat.send("And?")
    *_, notice, _, message = model.requests[-1]["messages"]
    assert notice["content"] == f"[Background agent {run} completed]\nAll done." and message["content"] == "And?"


async def test_a_run_writes_only_if_it_may_ask_and_holds_no_slot_while_it_waits(make_runs, model):
    runs = await make_runs(concurrent_runs=1)
    model.will(DELETE, DELETE)
    model.default = FINISH
    asking, silent = await runs.launch(may_ask=True), await runs.launch()
    await runs.ended(silent)
    await runs.site.restart()
    record = await runs.when(asking, lambda record: record["question"])
    assert runs.site.sql("select count(*) from payments") == [(120,)]
    transcript = Chat(runs.site.datasette, {"id": "ana"}, record["conversation_id"])
    assert '"waiting": 1' in (await transcript.get()).text
    await transcript.answer((await transcript.get("/earlier")).json()["entries"][-1]["request"], True)
    assert (await runs.ended(asking))["question"] is None and runs.site.sql("select count(*) from payments") == [(0,)]


async def test_a_permission_revoked_during_a_run_stops_its_next_query(runs, model, plugin):
    def permission_resources_sql(action):
        return PermissionSQL.deny("revoked") if action == "execute-sql" and len(model.requests) > 1 else None

    plugin(permission_resources_sql)
    model.will(*(call("sql_query", database="data", sql=f"select {n}") for n in (1, 2)), FINISH)
    await runs.ended(await runs.launch())
    assert model.results[0]["rows"] == [[1]] and "execute-sql" in model.results[1]["error"]


async def top_level(datasette, actor):
    return "found again"


@pytest.mark.parametrize("can_be_found", [True, False])
async def test_a_run_with_tools_of_its_own_resumes_if_they_can_be_found(runs, model, eventually, can_be_found):
    function = top_level if can_be_found else lambda datasette, actor: asyncio.sleep(0)
    model.will(SLOW, call("mine"), FINISH)
    run = await start_background_agent(
        runs.site.datasette, {"id": "ana"}, "work", [AgentTool("mine", "", EMPTY, function)]
    )
    await eventually(lambda: model.requests)
    assert [tool["function"]["name"] for tool in model.requests[0]["tools"]] == ["mine", "mark_finished"]
    await runs.site.restart()
    record = await runs.ended(run)
    assert model.results == ["found again"] if can_be_found else "its tool mine cannot be found" in record["error"]
