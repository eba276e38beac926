"""Contracts for the private names in datasette_agent.internals that the behaviour tests do not already pin."""

import random

import llm
import pytest
from datasette.resources import DatabaseResource, TableResource
from llm.parts import StreamEvent
from llm.plugins import pm

from datasette_agent.data.access import every_database
from datasette_agent.testing import call

TABLES = "create table a (x); create view b as select 1; create virtual table c using fts5(x, content=a)"


async def test_our_reading_of_the_rules_equals_datasettes_own(make_site):
    site, chance = await make_site(TABLES, others={"two": TABLES, "three": TABLES}), random.Random(1)
    datasette = site.datasette

    def rules(*keys):
        choices = [True, False, {"id": "ana"}, {"id": "ben"}]
        return {key: chance.choice(choices) for key in keys if chance.random() < 0.3}

    for _ in range(25):
        databases = {
            name: rules("allow", "allow_sql") | {"tables": {table: rules("allow") for table in "ABC"}}
            for name in datasette.databases
        }
        datasette.config = rules("allow", "allow_sql") | {"databases": databases}
        restricted = {"_r": {"d": {"two": ["vd", "es"]}, "r": {"data": {"a": ["vt"]}}}}
        actor = chance.choice([None, {"id": "ana"}, {"id": "ana"} | restricted])
        for name, seen in (await every_database(datasette, actor)).items():
            may_query = await datasette.allowed(action="execute-sql", resource=DatabaseResource(name), actor=actor)
            assert seen.may_query == may_query
            for table in ("a", "b", "c", "c_data"):
                may_view = await datasette.allowed(
                    action="view-table", resource=TableResource(name, table), actor=actor
                )
                assert (table in seen.tables) == may_view


class Other(llm.AsyncModel):
    """A provider that is not OpenAI's, through llm's ordinary plugin API."""

    model_id, supports_tools, can_stream = "other", True, True

    class Options(llm.Options):
        cache: bool | None = None

    def __init__(self):
        self.prompts = []

    async def execute(self, prompt, stream, response, conversation):
        self.prompts.append(prompt)
        if len(self.prompts) == 1:
            yield StreamEvent("reasoning", "Hm.", provider_metadata={"other": {"signature": "sig"}})
            response.add_tool_call(llm.ToolCall("sql_query", {"database": "data", "sql": "select 4"}))
        else:
            yield "Four."


@pytest.fixture
def other():
    class Plugin:
        model = Other()

        @llm.hookimpl
        def register_models(self, register):
            register(self.model, self.model)

    pm.register(plugin := Plugin())
    yield plugin.model
    pm.unregister(plugin)


async def test_any_llm_model_works_with_its_cache_on_and_its_signatures_kept(make_site, other):
    site = await make_site(config={"plugins": {"datasette-llm": {"purposes": {"agent": {"model": "other"}}}}})
    turn = await (await site.chat()).send("go")
    assert (turn.text, turn.results[0]["rows"], turn.first("tool_call")["streamed"]) == ("Four.", [[4]], False)
    assert [prompt.options.cache for prompt in other.prompts] == [True, True]
    assert other.prompts[1].messages[2].parts[0].provider_metadata == {"other": {"signature": "sig"}}
    assert "execute" not in vars(other)  # the plugin's own object is left as it was


async def test_configured_options_and_keys_reach_the_endpoint(make_site, model, tmp_path, monkeypatch):
    extra = f"- {{model_id: keyed, model_name: big, api_base: '{model.url}', api_key_name: mine, supports_tools: true}}"
    (llm.user_dir() / "extra-openai-models.yaml").write_text(extra)
    monkeypatch.setenv("DATASETTE_SECRETS_MINE_API_KEY", "k-123")
    default = {"model": "keyed", "options": {"temperature": 0.5}}
    site = await make_site(config={"plugins": {"datasette-llm": {"default_model": default}}})
    model.will(call("list_databases_and_tables"))
    await (await site.chat()).send("go")
    assert (model.requests[1]["model"], model.requests[1]["temperature"]) == ("big", 0.5)
    assert model.headers["authorization"] == "Bearer k-123"


async def test_openais_own_chat_models_take_their_address_from_the_environment(make_site, model, monkeypatch):
    for name, value in {"BASE_URL": model.url, "API_KEY": "sk-mine", "ORG_ID": "org-1"}.items():
        monkeypatch.setenv(f"OPENAI_{name}", value)
    site = await make_site(config={"plugins": {"datasette-llm": {"default_model": "gpt-4o-mini"}}})
    assert (await (await site.chat()).send("hi")).text == "Done." and model.requests[0]["model"] == "gpt-4o-mini"
    assert (model.headers["authorization"], model.headers["openai-organization"]) == ("Bearer sk-mine", "org-1")
