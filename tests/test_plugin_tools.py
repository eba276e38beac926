import asyncio
import datetime
import json
import subprocess
import sys

import pytest
from datasette.permissions import Action

from datasette_agent.context import current_conversation_id
from datasette_agent.questions import QuestionPending, QuestionsNotSupported
from datasette_agent.testing import Reply, call
from datasette_agent.tools import AgentTool, execute_agent_tool, get_agent_tools_by_plugin, make_llm_tools, registry

EMPTY = {"type": "object", "properties": {}}


def tool(name, result, **options):
    async def run(datasette, actor):
        return await result() if callable(result) else result

    return AgentTool(name, "A test tool", EMPTY, run, **options)


def offered(model):
    return {item["function"]["name"]: item["function"] for item in model.requests[-1]["tools"]}


async def test_a_tool_from_a_function(site, examples):
    result = await site.use("count_words", text="a <b> cc", shortest=2)
    assert result == {"count": 2, "_html": "<p>Counted: &lt;b&gt;, cc</p>"}
    assert site.model.results == [{"count": 2}]
    assert offered(site.model)["count_words"]["parameters"] == {
        "type": "object",
        "properties": {"text": {"type": "string"}, "shortest": {"type": "integer", "default": 1}},
        "required": ["text"],
        "additionalProperties": False,
    }


async def test_a_function_gets_its_declared_types_and_its_context(site, plugin):
    async def weekday(actor, context, schema: datetime.date):
        """Name a day."""
        return [
            schema.strftime("%A"),
            actor["id"],
            context.call_key,
            current_conversation_id.get() == context.conversation_id,
        ]

    plugin(tools=[AgentTool.from_function(weekday)])
    assert await site.use("weekday", schema="2024-02-29") == ["Thursday", "ana", "id:call_1", True]


@pytest.mark.parametrize("form", ["async", "function", "async function"])
async def test_every_form_of_the_hook(site, plugin, form):
    async def later():
        return [tool("extra", "{}")]

    async def as_coroutine(datasette):
        return await later()

    hook = (
        as_coroutine
        if form == "async"
        else lambda: later if form == "async function" else lambda: [tool("extra", "{}")]
    )
    hook.__name__ = "register_agent_tools"
    plugin(hook)
    assert await site.use("extra") == {}


async def test_a_plugin_replaces_a_built_in_tool(site, plugin):
    plugin(tools=[tool("sql_query", "mine")])
    assert await site.use("sql_query") == "mine"
    assert [item["function"]["name"] for item in site.model.requests[-1]["tools"]].count("sql_query") == 1
    assert "sql_query" not in [found.name for found in (await get_agent_tools_by_plugin(site.datasette))["agent"]]


async def test_a_permission_hides_a_tool_and_is_checked_at_each_call(make_site, plugin):
    def register_actions():
        return [Action(name="use-gated", description="")]

    def revoke(request):
        site.datasette.config["permissions"]["use-gated"] = False
        return call("gated")

    tools = [tool("gated", "ran", required_permission="use-gated"), tool("odd", "ran", required_permission="unknown")]
    plugin(register_actions, tools=tools)
    site = await make_site(grant=["use-gated"])
    site.model.will(call("gated"), call("odd"), revoke)
    allowed, unregistered, revoked = (await (await site.chat()).send("go")).results
    assert allowed == "ran" and "permission" in unregistered["error"] and "permission" in revoked["error"]
    await site.prompt("again")
    assert offered(site.model).keys().isdisjoint({"gated", "odd"})


async def test_a_bad_hook_or_definition_costs_only_itself(site, plugin, monkeypatch):
    monkeypatch.setattr(registry, "HOOK_SECONDS", 0.05)
    for broken in (lambda: 1 / 0, lambda: asyncio.sleep(60), lambda: 5):
        broken.__name__ = "register_agent_tools"
        plugin(broken)
    plugin(tools=["nonsense", tool("no spaces", ""), AgentTool("bad", "", {"type": 5}, None), tool("good", "fine")])
    assert await site.use("good") == "fine"
    assert offered(site.model).keys().isdisjoint({"no spaces", "bad"}) and "sql_query" in offered(site.model)


async def test_a_bad_tool_costs_only_its_call(make_site, plugin):
    def raising(error):
        async def run():
            raise error

        return run

    results = {
        "raises": raising(ValueError("no good")),
        "exits": raising(SystemExit(3)),
        "cancels": raising(asyncio.CancelledError()),
        "hangs": lambda: asyncio.sleep(60),
        "floods": "x" * 5_000_000,
        "long": json.dumps({"text": "y" * 50_000, "kept": 1}),
        "half": json.dumps({"text": "\ud83d"}),
        "nothing": None,
    }
    plugin(tools=[tool(name, result) for name, result in results.items()])
    site = await make_site(settings={"tool_seconds": 0.1})
    site.model.will(Reply(calls=[(name, {}) for name in results]))
    assert (await (await site.chat()).send("go")).text == "Done."
    raises, exits, cancels, hangs, floods, long, half, nothing = site.model.results
    assert (raises, exits, cancels, half, nothing) == (
        "Error: no good",
        "Error: 3",
        "Error: CancelledError",
        {"text": "?"},
        None,
    )
    assert "tool_seconds" in hangs["error"] and "5,000,000 characters" in floods["error"]
    assert long["agent_output_truncated"] and long["kept"] == 1 and len(long["text"]) < 10_000


async def test_the_helpers_that_plugin_authors_test_with(site, examples):
    [lunch], [colour] = (examples[name]["register_agent_tools"]() for name in ("order_lunch", "pick_colour"))

    def run(agent_tool, **options):
        return execute_agent_tool(agent_tool, site.datasette, None, arguments={}, **options)

    with pytest.raises(QuestionsNotSupported):
        await run(lunch)
    with pytest.raises(QuestionPending) as pending:
        await run(lunch, supports_questions=True)
    assert pending.value.question["call_key"] == "call:order_lunch:44136fa355b3678a"
    answers = {"choice": "Soup", "text": "hot"}
    ordered = await run(lunch, auto_approve=True, ask_user_callback=lambda question: answers[question["question_type"]])
    assert json.loads(ordered) == {"ok": True, "dish": "Soup", "note": "hot"}
    [adapted] = make_llm_tools([colour], site.datasette, None, browser_task_callback=lambda task: task["payload"])
    assert await adapted.implementation(start="#000") == {"outcome": "completed", "start": "#000"}


def test_importing_us_before_datasette_still_registers_the_plugin():
    check = "import datasette_agent.tools as t, asyncio; assert asyncio.run(t.get_agent_tools(None))"
    subprocess.run([sys.executable, "-c", check], check=True)


async def test_a_tool_may_return_datasettes_own_rows(site, plugin):
    async def first_vendor(datasette):
        """The first vendor."""
        return {"vendor": (await datasette.get_database("data").execute("select id, name from vendors")).first()}

    plugin(tools=[AgentTool.from_function(first_vendor)])
    assert await site.use("first_vendor") == {"vendor": {"id": 1, "name": "Acme"}}


async def test_annotations_may_name_types_that_only_a_type_checker_imports(site, plugin):
    async def double(datasette: Unimported, actor: Unimported, n: int) -> Unimported:  # noqa: F821
        "Double."
        return {"n": n * 2}

    schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
    plugin(tools=[AgentTool.from_function(double), AgentTool("twice", "Double.", schema, double)])
    assert await site.use("double", n=2) == await site.use("twice", n=2) == {"n": 4}
