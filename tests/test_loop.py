import asyncio
import itertools
import json
from contextlib import suppress

import pytest

from datasette_agent.builtin.services import agent_of
from datasette_agent.runtime import dispatch, log
from datasette_agent.testing import Reply, Turn, call
from datasette_agent.testing.model import _Handler
from datasette_agent.tools import AgentTool

EMPTY = {"type": "object", "properties": {}}
FOREVER = "with recursive n(i) as (select 1 union all select i + 1 from n) select max(i) from n"


class Gate:
    """A tool that waits until the test lets it go."""

    def __init__(self, **options):
        self.entered, self.release = 0, asyncio.Event()
        self.tool = AgentTool("gate", "Wait", EMPTY, self.run, **options)

    async def run(self, datasette, actor):
        self.entered += 1
        await self.release.wait()
        return {"passed": True}


@pytest.fixture
def gate(plugin):
    gate = Gate()
    plugin(tools=[gate.tool])
    return gate


def user_messages(request):
    return [m["content"].rpartition("\n")[2] for m in request["messages"] if m["role"] == "user"]


async def test_the_events_of_a_turn(site):
    arguments = {"database": "data", "sql": "select 1"}
    site.model.will(Reply("Looking.", [("sql_query", arguments)], reasoning="Hm.", pause=0.03), "It is one.")
    turn = await (await site.chat()).send("What is one?")
    assert [name for name, _ in turn.events][:6] == [
        "reasoning_chunk", "text_chunk", "tool_call_start", "tool_call_args_chunk", "tool_call", "tool_result",
    ]  # fmt: skip
    assert turn.first("tool_call") == {"id": "id:call_1", "name": "sql_query", "arguments": arguments, "streamed": True}
    assert (turn.text, turn.events[-1]) == ("Looking.It is one.", ("done", {}))
    assert [m["role"] for m in site.model.requests[1]["messages"]] == ["system", "user", "assistant", "tool"]
    assert user_messages(site.model.requests[1]) == ["What is one?"]


@pytest.mark.parametrize("ids", [[None] * 3, ["same"] * 3, ["call_10", "call_1", "call_2"]])
@pytest.mark.parametrize("style", ["whole", "name first", "name always"])
async def test_calls_that_are_all_numbered_zero_stay_apart(site, monkeypatch, ids, style):
    def deltas(handler, reply):
        yield {"content": reply.text}
        for given, (name, arguments) in zip(ids, reply.calls, strict=False):
            text = json.dumps(arguments)
            for number, piece in enumerate([text] if style == "whole" else ["", *text, ""]):
                function = {"arguments": piece} | ({"name": name} if style == "name always" or not number else {})
                yield {"tool_calls": [{"index": 0, "id": given, "function": function}]}

    monkeypatch.setattr(_Handler, "_deltas", deltas)
    queries = [("sql_query", {"database": "data", "sql": "select :n", "params": {"n": n}}) for n in ("{}", "{")]
    calls = [*queries, ("list_databases_and_tables", {})]
    site.model.will(Reply(calls=calls))
    turn = await (await site.chat()).send("go")
    assert [(made["name"], made["arguments"]) for made in turn.all("tool_call")] == calls
    assert [result.get("rows") for result in site.model.results] == [[["{}"]], [["{"]], None]


async def test_the_events_of_a_call_pair_up_when_the_provider_reuses_its_id(site):
    site.model._server.call_numbers = itertools.repeat(0)
    site.model.will(*(call("sql_query", database="data", sql=f"select {n}") for n in range(3)))
    turn = await (await site.chat()).send("go")
    ids = [made["id"] for made in turn.all("tool_call") if made["streamed"]]
    assert len(set(ids)) == 3
    for name in ("tool_call_start", "tool_call_args_chunk", "tool_result"):
        assert [event["id"] for event in turn.all(name)] == ids


async def test_calls_run_in_parallel_and_keep_their_order(site, gate, eventually):
    site.model.will(Reply(calls=[("gate", {}), ("gate", {}), ("sql_query", {"database": "data", "sql": "select 3"})]))
    sending = asyncio.create_task((await site.chat()).send("go"))
    await eventually(lambda: gate.entered == 2)
    gate.release.set()
    await sending
    assert [result.get("rows") for result in site.model.results] == [None, None, [[3]]]


@pytest.mark.parametrize("reply", [call("gate"), call("sql_query", database="data", sql=FOREVER)])
async def test_stop_during_a_call(site, gate, eventually, reply):
    site.model.will(reply)
    chat = await site.chat()
    sending = asyncio.create_task(chat.send("go"))

    async def has_begun():
        return "calls_started" in (await chat.get("/earlier")).text

    await eventually(has_begun)
    assert (await chat.post("/stop")).json() == {"stopped": True}
    assert (await sending).events[-1] == ("done", {"stopped": True})
    assert (await chat.send("next")).text == "Done."
    assert "stopped" in site.model.results[0]["error"]
    assert (await chat.post("/stop")).json() == {"stopped": False}


@pytest.mark.parametrize("writes", [False, True])
@pytest.mark.parametrize("stop", [False, True])
async def test_a_tool_that_swallows_cancellation_is_left_behind(
    make_site, plugin, eventually, monkeypatch, writes, stop
):
    class Stubborn(Gate):
        async def run(self, datasette, actor):
            while not self.release.is_set():
                with suppress(asyncio.CancelledError):
                    await super().run(datasette, actor)

    monkeypatch.setattr(dispatch, "WRITE_SECONDS", 0.05)
    gate = Stubborn(writes=writes)
    plugin(tools=[gate.tool])
    site = await make_site(settings={} if stop else {"tool_seconds": 0.1})
    site.model.will(call("gate"))
    chat = await site.chat()
    sending = asyncio.create_task(chat.send("go"))
    try:
        if stop:
            await eventually(lambda: gate.entered)
            await chat.post("/stop")
        await eventually(sending.done)
        assert ("The user stopped" if stop else "tool_seconds") in sending.result().results[0]["error"]
        assert (await chat.send("next")).text == "Done."
    finally:
        gate.release.set()


async def test_a_write_that_ends_just_after_the_time_limit_is_reported(make_site, plugin):
    async def commit(datasette, actor):
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        await asyncio.sleep(0.05)
        return "committed"

    plugin(tools=[AgentTool("commit", "Commit", EMPTY, commit, writes=True)])
    assert await (await make_site(settings={"tool_seconds": 0.1})).use("commit") == "committed"


async def test_a_message_during_a_turn_is_queued(site, gate, eventually):
    site.model.will(call("gate"), "First.", "Second.")
    chat = await site.chat()
    first = asyncio.create_task(chat.send("one"))
    await eventually(lambda: gate.entered)
    second = asyncio.create_task(chat.send("two"))

    async def is_stored():
        return "two" in (await chat.get("/markdown")).text

    await eventually(is_stored)
    gate.release.set()
    assert [(await first).text, (await second).text] == ["First.", "Second."]
    assert [user_messages(request) for request in site.model.requests] == [["one"], ["one"], ["one", "two"]]


async def test_simultaneous_messages_each_get_their_own_answer(site):
    site.model.default = lambda request: f"re {user_messages(request)[-1]}"
    chat = await site.chat()
    turns = await asyncio.gather(*(chat.send(f"m{n}") for n in range(8)))
    assert [turn.text for turn in turns] == [f"re m{n}" for n in range(8)]


async def test_the_step_budget_ends_in_an_offer_to_continue(make_site):
    site = await make_site(settings={"max_steps": 2})
    site.model.will(*(call("sql_query", database="data", sql=f"select {n}") for n in range(3)))
    chat = await site.chat()
    done = (await chat.send("go")).first("done")
    assert done["step_limit"] and "Continue" in done["message"] and len(site.model.requests) == 2
    assert (await chat.stream("/retry")).text == "Done."
    assert (await chat.post("/retry")).status_code == 409


async def test_a_repeated_call_is_noticed(site):
    site.model.default = call("sql_query", database="data", sql="select 1")
    assert (await (await site.chat()).send("go")).first("done")["repeating"]
    first, second = site.model.results
    assert first["rows"] == [[1]] and "same call" in second


@pytest.mark.parametrize(
    ("made", "told"),
    [
        (("sql_qeury", {}), "Did you mean sql_query"),
        (("sql_query", '{"sql": "select'), "not a valid JSON object"),
        (("sql_query", "[1]"), "not a valid JSON object"),
        (("sql_query", '{"sql": ' + "[" * 5_000 + "]" * 5_000 + "}"), "nested more than 100"),
        (("sql_query", {"sql": 1}), "sql: 1 is not of type 'string'"),
        (("sql_query", {"sql": "select 1"}), "'database' is a required property"),
        (("list_databases_and_tables", {"actor": {"id": "root"}}), "no argument 'actor'"),
    ],
)
async def test_a_bad_call_gets_an_error_and_the_next_one_runs(site, made, told):
    site.model.will(Reply(calls=[made]), call("sql_query", database="data", sql="select 1", params=None))
    assert (await (await site.chat()).send("go")).text == "Done."
    assert told in site.model.results[0]["error"]
    assert site.model.results[1]["rows"] == [[1]]


async def post_escaped(chat, path, body):
    response = await chat.datasette.client.post(f"/-/agent/{chat.id}{path}", content=json.dumps(body), actor=chat.actor)
    return Turn.parse(response.raise_for_status().text)


@pytest.mark.parametrize(
    ("path", "body", "reply"),
    [
        ("/stream", {"message": "/sql select '\ud83d'"}, "Fine."),
        ("/save-query", {"database": "data", "name": "\ud83d", "sql": "select 1", "\ud83d": ["\ud83d"]}, "Fine."),
        ("/stream", {"message": "go"}, call("sql_query", database="data", sql="select '\ud83d'")),
        ("/stream", {"message": "go"}, call("sql_\ud83d")),
    ],
)
async def test_half_a_surrogate_pair_in_a_call_does_not_break_the_conversation(site, path, body, reply):
    site.model.will(reply)
    chat = await site.chat()
    assert (await post_escaped(chat, path, body)).events[-1] == ("done", {})
    await site.restart(chat)
    assert (await chat.send("next")).events[-1] == ("done", {})
    assert "ud83d" not in json.dumps(site.model.requests[-1])


async def test_half_a_surrogate_pair_in_an_answer_does_not_reach_the_tool(site, plugin):
    async def ask(context):
        """Ask."""
        note, envelope = await context.ask_user("Note?", free_text=True), await context.browser_task("<p>")
        return (note + envelope["text"]).encode().decode()

    plugin(tools=[AgentTool.from_function(ask)])
    site.model.will(call("ask"))
    chat = await site.chat()
    question = (await chat.send("go")).first("question")
    task = (await post_escaped(chat, f"/question/{question['id']}", {"answer": "a\ud83d"})).first("browser_task")
    turn = await post_escaped(chat, f"/task/{task['id']}/complete", {"ok": True, "text": "b\ud83d"})
    assert (turn.results, turn.text) == (["a?b?"], "Done.")


@pytest.mark.parametrize("fault", [Reply(status=429), Reply(status=500), Reply(finish=None), Reply("")])
async def test_passing_faults_are_retried(site, fault):
    site.model.will(fault, fault, "Here.")
    assert (await (await site.chat()).send("go")).text == "Here."


@pytest.mark.parametrize(
    ("fault", "words", "tries"),
    [
        (Reply("Incorrect key sk-abc123456789", status=401), "rejected the API key", 1),
        (Reply("bad Bearer sk-abc123456789 at http://u:sk-abc@host", status=400), "refused the request (400)", 1),
        (Reply("You exceeded your current quota", status=429), "out of credit", 1),
        (Reply("down", status=503), "had a problem (503): down", 4),
        (Reply("half an", finish=None), "broke before", 1),
        (
            Reply("Let me", [("sql_query", {"database": "data", "sql": "select 1"})], finish="length"),
            "limit of output",
            1,
        ),
    ],
)
async def test_lasting_faults_are_explained_stored_and_can_be_retried(site, fault, words, tries):
    site.model.default = fault
    chat = await site.chat()
    turn = await chat.send("go")
    assert turn.events[-1][0] == "error" and words in turn.first("error")["message"]
    assert (len(site.model.requests), turn.results) == (tries, [])
    stored = (await chat.get("/markdown")).text
    assert words in stored and "sk-abc" not in stored
    site.model.default = "Fine."
    assert (await chat.stream("/retry")).text == "Fine."
    assert site.model.requests[-1]["messages"][1:] == site.model.requests[0]["messages"][1:]


async def test_a_silent_model_is_given_up_on(make_site):
    site = await make_site(settings={"model_seconds": 0.1})
    site.model.will(Reply("late", pause=3))
    assert "model_seconds" in (await (await site.chat()).send("go")).first("error")["message"]


async def test_old_results_shrink_first_and_the_prompt_seldom_moves(make_site):
    site = await make_site(settings={"history_tokens": 10_000})
    chat, moves = await site.chat(), 0
    for number in range(25):
        site.model.will(call("sql_query", database="data", sql="select hex(randomblob(30)) from payments limit 40"))
        await chat.send(f"question {number}")
    for earlier, later in zip(site.model.requests, site.model.requests[1:], strict=False):
        assert sum(len(message["content"] or "") for message in later["messages"]) <= 10_000 * 3.5
        moves += later["messages"][: len(earlier["messages"])] != earlier["messages"]
    assert 0 < moves <= 8
    assert user_messages(site.model.requests[-1]) == [f"question {number}" for number in range(25)]
    assert site.model.results[0]["agent_output_truncated"] and len(site.model.results[-1]["rows"]) == 40


async def test_a_model_with_a_small_window_is_learnt(site):
    too_long = Reply("This model's maximum context length is 4096 tokens", status=400)
    refused = []
    site.model.default = lambda r: refused.append(1) or too_long if len(json.dumps(r)) > 16_000 else "Fine."
    chat = await site.chat()
    for number in range(20):
        assert (await chat.send(f"{'word ' * 400}{number}")).text == "Fine."
    assert len(refused) == 1
    assert "too long" in (await chat.send("word " * 5000)).first("error")["message"]
    assert (await chat.send("short")).text == "Fine."


async def test_a_refusal_shortens_no_other_conversation(site):
    ana, ben = await site.chat(), await site.chat("ben")
    for chat in (ana, ben):
        await chat.send("word " * 1000)
    site.model.will(Reply("Context size has been exceeded.", status=500))
    assert (await ana.send("short")).text == "Done." and len(user_messages(site.model.requests[-1])) == 1
    await ben.send("short")
    assert len(user_messages(site.model.requests[-1])) == 2


@pytest.mark.parametrize("safe", [False, True])
@pytest.mark.usefixtures("state")
async def test_after_a_restart_only_a_safe_call_is_run_again(site, plugin, eventually, safe):
    gate = Gate(safe_to_repeat=safe)
    plugin(tools=[gate.tool])
    site.model.will(call("gate"))
    chat = await site.chat()
    sending = asyncio.create_task(chat.send("go"))
    await eventually(lambda: gate.entered)
    sending.cancel()
    await site.restart(chat)
    gate.release.set()
    await eventually(lambda: len(site.model.requests) == 2)  # with nobody watching
    assert gate.entered == 1 + safe
    assert ("interrupted" in str(site.model.results[0])) != safe


@pytest.mark.usefixtures("state")
async def test_a_turn_is_not_resumed_for_an_actor_who_has_lost_the_permission(site, gate, eventually):
    site.model.will(call("gate"))
    chat = await site.chat()
    sending = asyncio.create_task(chat.send("go"))
    await eventually(lambda: gate.entered)
    sending.cancel()
    site.config["permissions"]["datasette-agent"] = {"id": "ben"}
    await site.restart(chat)

    async def last_event():
        event = (await agent_of(site.datasette).log.entries(chat.id, 0))[-1].event
        return event.type == "turn_ended" and event

    assert (await eventually(last_event)).outcome == "failed" and len(site.model.requests) == 1


@pytest.mark.usefixtures("state")
async def test_two_processes_share_a_conversation(make_site, gate, eventually, monkeypatch):
    monkeypatch.setattr(log, "LEASE_SECONDS", 60)
    one, two = await make_site(), await make_site()
    one.model.will(call("gate"))
    here = await one.chat()
    there = type(here)(two.datasette, here.actor, here.id)
    sending = asyncio.create_task(here.send("go"))
    await eventually(lambda: gate.entered)
    watching = asyncio.create_task(there.get("/events"))
    assert (await there.post("/stop")).json() == {"stopped": True}
    assert (await sending).first("done") == {"stopped": True}
    updates = [update for batch in Turn.parse((await watching).text).all("updates") for update in batch]
    assert [update["seq"] for update in updates] == list(range(1, len(updates) + 1))
    assert (await there.send("again")).text == "Done."
    assert user_messages(one.model.requests[-1]) == ["go", "again"] and gate.entered == 1


async def test_a_process_that_leaves_as_a_turn_ends_keeps_no_lease(site, monkeypatch):
    chat = await site.chat()
    with monkeypatch.context() as patch:
        patch.setattr(log.Log, "release", lambda *_: asyncio.Event().wait())
        await chat.send("hi")
        await site.restart()
    assert not await agent_of(site.datasette).log.is_held_elsewhere(chat.id)
