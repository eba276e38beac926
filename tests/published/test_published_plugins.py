"""The plugins on PyPI, unchanged, in real conversations. `.ci/published` makes their environment and runs this."""

import asyncio
import functools
from pathlib import Path

import pytest
from playwright.async_api import expect

from datasette_agent.internals.datasette import has_column_objects
from datasette_agent.testing import Reply, call
from datasette_agent.tools import get_agent_tools_by_plugin

GRANTS = ["datasette-agent-modeler", "datasette-paper-create", "create-app"]
PLUGINS = str(Path(__file__).parent / "plugins")


@pytest.fixture
def make_site(make_site):
    return functools.partial(make_site, plugins_dir=PLUGINS)


@pytest.fixture
def server(serve, model):
    return serve("--model-url", model.url, "--plugins-dir", PLUGINS)


@pytest.fixture
async def site(make_site, tmp_path):
    return await make_site(grant=GRANTS, internal=str(tmp_path / "internal.db"))


async def test_every_plugin_lists_its_tools_and_keeps_its_routes(make_site):
    site = await make_site()
    by_plugin = await get_agent_tools_by_plugin(site.datasette)
    assert [tool.name for tool in by_plugin["agent_openai_imagegen"]] == ["generate_image"]
    assert by_plugin.keys() >= {"agent_micropython", "agent_modeler", "apps", "paper"}
    await site.prompt("hi")
    offered = {tool["function"]["name"] for tool in site.model.requests[0]["tools"]}
    assert "render_chart" in offered and "create_model" not in offered


async def test_sprites_lists_its_tools_once_it_has_a_token(make_site, monkeypatch):
    monkeypatch.setenv("DATASETTE_SECRETS_SPRITES_API_KEY", "unused")
    assert (await get_agent_tools_by_plugin((await make_site()).datasette))["agent_sprites"]


async def test_charts(site):
    sql = "select vendor_id, sum(amount) as total from payments group by 1"
    result = await site.use("render_chart", database="data", sql=sql, chart_type="barY", x="vendor_id", y="total")
    if has_column_objects():  # which the plugin cannot read
        assert result["_chart"] == {"type": "barY", "x": 0, "y": 1}
    else:
        assert 'type="module"' in result["_html"] and "_html" not in site.model.results[0]
        assert "_chart" not in result  # the plugin's tool stands in for the built-in one


async def test_micropython_keeps_its_state_for_each_conversation(site):
    site.model.will(*(call("execute_micropython", python=code) for code in ("x = 6", "print(x * 7)")))
    assert "42" in str((await (await site.chat()).send("go")).results[1])
    assert "NameError" in str(await site.use("execute_micropython", python="print(x)"))


async def test_modeler(site):
    result = await site.use("create_model", name="Cube", objects=[{"type": "box"}])
    assert "Cube" in str(await site.use("get_model", model_id=result["model_id"]))


async def test_paper(site):
    result = await site.use("create_paper", name="Plan", content="Ship it")
    assert "Ship it" in str(await site.use("read_paper", doc_id=result["doc_id"]))


async def test_apps_are_made_edited_and_debugged_in_a_browser(page, model, ask):
    def on_the_app(tool, **arguments):
        return lambda request: call(tool, app_id=model.results[0]["app_id"], **arguments)

    model.will(
        call("app_create", name="Hello", html="<h1>Hello</h1>"),
        on_the_app("app_str_replace", old_str="Hello", new_str="Goodbye"),
        on_the_app("app_debug", javascript="return document.querySelector('h1').textContent"),
    )
    await ask(page, "Make an app")
    await expect(page.locator(".agent-markdown")).to_have_text("Done.")
    assert model.results[2]["result"] == "Goodbye"


@pytest.fixture
async def limited(make_site):
    async def make(usd):
        limits = {"daily": {"scope": "actor", "window": "rolling-24h", "amount_usd": usd, "purpose": "agent"}}
        return await make_site(config={"plugins": {"datasette-llm-limits": {"limits": limits}}})

    return make


async def cents(site):
    rows = await site.datasette.get_internal_database().execute(
        "select settled_nanocents from llm_limits_tx order by rowid"
    )
    return [None if amount is None else amount / 1e9 for (amount,) in rows]


async def test_each_call_is_charged_and_a_user_is_stopped_at_the_limit(limited):
    site = await limited(0.30)
    await site.query("select 1")
    assert await cents(site) == [11, 11]
    assert 'Limit "daily" exceeded' in (await (await site.chat()).send("more")).first("error")["message"]
    assert len(site.model.requests) == 2
    assert (await (await site.chat("ben")).send("hi")).text == "Done."


async def test_errors_and_stop_leave_no_reservation_open_and_are_no_free_ride(limited, eventually):
    site = await limited(100)
    site.model.will(Reply(status=401), Reply("half", finish=None), Reply("word " * 500, pause=0.05))
    chat = await site.chat()
    await chat.send("refused")
    await chat.send("cut")
    sending = asyncio.create_task(chat.send("stopped"))
    await eventually(lambda: len(site.model.requests) == 3)
    await chat.post("/stop")
    await sending

    async def settled():
        return None not in (amounts := await cents(site)) and amounts

    refused, cut, stopped = await eventually(settled)
    assert refused == 0 and cut > 10 and stopped > 10
