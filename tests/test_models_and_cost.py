import subprocess
import sys
from types import SimpleNamespace

import pytest
from llm.plugins import pm

from datasette_agent.internals.llm import CompatibleServer
from datasette_agent.runtime.prices import cost_of
from datasette_agent.testing import Reply, call

QUERY = call("sql_query", database="data", sql="select 1")


@pytest.fixture
def more_models(model):
    plugins = [CompatibleServer(name, name, model.url, None) for name in ("big", "banned")]
    yield [pm.register(each) for each in plugins]
    for each in plugins:
        pm.unregister(each)


@pytest.fixture
async def site(make_site, more_models):
    config = {"plugins": {"datasette-llm": {"blocked_models": ["banned"]}}}
    return await make_site(config=config, grant=["execute-write-sql", "insert-row", "update-row", "delete-row"])


async def test_only_a_permitted_model_can_be_picked(site, model):
    offered = await site.datasette.client.get("/-/agent/api/models", actor={"id": "ana"})
    assert offered.json() == {"models": ["scripted", "big"]}
    chat = await site.chat()
    for name, status in (("banned", 403), ("nope", 403), (5, 400)):
        assert (await chat.post("/stream", {"message": "hi", "model": name})).status_code == status
    assert model.requests == []


async def test_a_turn_keeps_its_model_through_a_question_and_a_retry(site, model):
    model.will(
        call("execute_write_sql", database="data", statements=["delete from salaries"]), *[Reply("no", status=400)] * 2
    )
    chat = await site.chat()
    await chat.answer((await chat.stream("/stream", {"message": "hi", "model": "big"})).first("question"), True)
    await chat.stream("/retry")
    await chat.stream("/retry", {"model": "scripted"})
    await chat.send("again")
    assert [request["model"] for request in model.requests] == ["big"] * 3 + ["scripted"] * 2


async def test_usage_is_counted_for_each_answer_and_in_all(site, model):
    model.will(QUERY, "One.")
    chat = await site.chat()
    for message in ("first", "/sql select 2", "third"):
        await chat.send(message)
    usage = (await chat.get("/usage")).json()
    counts = [(turn["calls"], turn["input"], turn["output"], turn["cost"]) for turn in usage["turns"].values()]
    assert counts == [(2, 200, 20, None), (0, 0, 0, 0), (1, 100, 10, None)]
    assert (usage["total"]["input"], usage["total"]["cost"]) == (300, None)
    assert usage["total"]["seconds"] == pytest.approx(sum(turn["seconds"] for turn in usage["turns"].values()))


def described(model_id, needs_key, **more):
    return SimpleNamespace(model_id=model_id, needs_key=needs_key, **more)


@pytest.mark.parametrize(
    ("model", "input", "details", "dollars_per_million"),
    [  # 600 fresh tokens, 400 from the cache and 100 of output, as each llm plugin reports them
        (described("gpt-4o-mini", "openai"), 1000, {"prompt_tokens_details": {"cached_tokens": 400}}, 90 + 30 + 60),
        (described("gpt-4o-mini", "openai"), 1000, {"input_tokens_details": {"cached_tokens": 400}}, 90 + 30 + 60),
        (
            described("anthropic/claude-sonnet-4-5", "anthropic"),
            500,
            {"cache_read_input_tokens": 400, "cache_creation_input_tokens": 100},
            1500 + 375 + 120 + 1500,
        ),
        (described("gemini/gemini-2.5-flash", "gemini"), 1000, {"cachedContentTokenCount": 400}, 180 + 12 + 250),
        (described("gpt-4o-mini", None, api_base="https://api.openai.com/v1"), 1000, None, 150 + 60),
        (described("gpt-4o-mini", "openai", api_base="https://llm.example.com/v1"), 1000, None, None),
        (described("gpt-4o-mini", None, api_base="http://localhost:11434/v1"), 1000, None, None),
        (described("gpt-4o-mini", "openai"), None, None, None),
        (described("unheard-of", "openai"), 1000, None, None),
    ],
)
async def test_the_price_follows_the_provider_and_the_cache(model, input, details, dollars_per_million):
    cost = await cost_of(model, {"input": input, "output": 100, "details": details})
    assert cost == (dollars_per_million and pytest.approx(dollars_per_million / 1e6))


TRACED = """
import asyncio
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from datasette.app import Datasette
from datasette_agent.testing import Chat, Reply, ScriptedModel, call

trace.set_tracer_provider(provider := TracerProvider())
provider.add_span_processor(SimpleSpanProcessor(exporter := InMemorySpanExporter()))

async def main():
    replies = call("sql_query", database="_memory", sql="select 'secret'"), call("secret"), Reply("secret", status=400)
    with ScriptedModel(*replies) as model:
        datasette = Datasette(config=model.config)
        await (await Chat.start(datasette)).send("a secret")
        await datasette.invoke_shutdown()

asyncio.run(main())
assert not any("secret'" in span.to_json() for span in exporter.get_finished_spans())
*inner, turn = [span for span in exporter.get_finished_spans() if span.instrumentation_scope.name == "datasette-agent"]
for span in [*inner, turn]:
    assert "secret" not in span.to_json() and (span is turn or span.parent.span_id == turn.context.span_id)
    print(span.name, span.status.status_code.name, span.attributes.get("gen_ai.usage.input_tokens"))
"""


def test_spans_tell_what_happened_without_content():
    """In a process of its own, since a tracer provider cannot be taken back."""
    printed = subprocess.run([sys.executable, "-c", TRACED], capture_output=True, text=True, timeout=120)
    assert printed.stdout.splitlines() == [
        "chat scripted UNSET 100",
        "execute_tool sql_query UNSET None",
        "chat scripted UNSET 100",
        "execute_tool unknown ERROR None",
        "chat scripted ERROR None",
        "invoke_agent datasette-agent ERROR None",
    ], printed.stderr


async def test_the_default_model_needs_no_place_on_the_list(make_site, more_models):
    """The terminal names the default in each message."""
    site = await make_site(config={"plugins": {"datasette-llm": {"models": ["big"]}}})
    assert (await (await site.chat()).stream("/stream", {"message": "hi", "model": "scripted"})).text == "Done."


async def test_a_plugin_that_fails_to_list_or_choose_models_leaves_the_page_and_sql_working(make_site, plugin):
    def llm_filter_models():
        raise ConnectionError

    def llm_default_model():
        raise ConnectionError

    site = await make_site()
    chat = await site.chat()
    plugin(llm_filter_models)
    assert (await chat.get()).status_code == 200 and (await chat.send("Hello")).text == "Done."
    plugin(llm_default_model)
    assert (await chat.get()).status_code == 200 and (await chat.send("/sql select 1")).results[0]["rows"] == [[1]]
