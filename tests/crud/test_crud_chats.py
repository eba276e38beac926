"""The tools on real chatlas and llm objects, against a scripted endpoint."""

import asyncio
import json
import re
import threading
from pathlib import Path

import chatlas
import llm
import pytest
from crud_support import PEOPLE, sqlite_engine
from sqlalchemy import create_engine, event

from datasette_agent.crud import register_db_tools
from datasette_agent.testing.model import Reply, ScriptedModel, call

DOCS = (Path(__file__).parents[2] / "docs" / "crud.md").read_text()
SETUP, WITH_CHATLAS, WITH_LLM, _, WITHOUT_ENGINE = re.findall(r"```python\n(.*?)```", DOCS, re.S)
NAMES = ["db_read", "db_create", "db_update", "db_delete"]


@pytest.fixture
def model(monkeypatch, tmp_path):
    with ScriptedModel() as model:
        monkeypatch.setenv("OPENAI_BASE_URL", model.url)
        monkeypatch.setenv("OPENAI_API_KEY", "unused")
        monkeypatch.setenv("LLM_USER_PATH", str(tmp_path))
        monkeypatch.chdir(tmp_path)
        yield model


def results(model):
    return [json.loads(message["content"]) for message in model.requests[-1]["messages"] if message["role"] == "tool"]


def offered(model):
    return {tool["function"]["name"]: tool["function"] for tool in model.requests[-1]["tools"]}


def chatlas_chat(model):
    return chatlas.ChatOpenAICompletions(model="scripted", base_url=model.url)


@pytest.mark.parametrize("example", [WITH_CHATLAS, WITH_LLM], ids=["chatlas", "llm"])
def test_the_docs_example(model, example):
    model.will(
        call("db_create", table="people", values={"name": "Kent", "age": 35}),
        call("db_read", table="people", filter="age > 30 & name == 'Kent'"),
    )
    scripted = example.replace('model="gpt-4.1-mini"', f'model="scripted", base_url="{model.url}"')
    exec(SETUP + scripted.replace("gpt-4.1-mini", "scripted") + WITHOUT_ENGINE, names := {})
    found = {"rows": [{"id": 1, "name": "Kent", "age": 35}], "total": 1, "truncated": False}
    assert results(model) == [{"key": {"id": 1}}, found]
    assert names["result"] == found
    assert list(offered(model)) == NAMES
    assert "people(id integer key, name text, age integer)" in offered(model)["db_read"]["description"]
    assert offered(model)["db_update"]["parameters"]["required"] == ["table", "filter", "values"]


@pytest.mark.parametrize("library", ["chatlas", "llm"])
async def test_an_async_chat_runs_calls_in_order_and_off_the_loop(model, tmp_path, library):
    engine, threads, loops = sqlite_engine(tmp_path / "a.db", PEOPLE), set(), []

    async def approve(change):
        loops.append(asyncio.get_running_loop())
        return True

    chat = chatlas_chat(model) if library == "chatlas" else llm.get_async_model("scripted").conversation()
    assert register_db_tools(chat, engine, approve=approve) is chat
    event.listen(engine, "before_cursor_execute", lambda *_: threads.add(threading.current_thread()))
    reading = {"table": "people", "filter": "id > 40", "columns": ["id"]}
    model.will(Reply(calls=[("db_create", {"table": "people", "values": "{}"}), ("db_read", reading)]))
    await (chat.chat_async("Go", echo="none") if library == "chatlas" else chat.chain("Go").text())
    assert results(model) == [{"key": {"id": 41}}, {"rows": [{"id": 41}], "total": 1, "truncated": False}]
    assert threads and threading.current_thread() not in threads
    assert loops == [asyncio.get_running_loop()]


async def test_a_sync_chat_works_inside_a_running_loop_as_in_a_notebook(model, tmp_path):
    model.will(call("db_delete", table="people", filter="id == 1"))
    register_db_tools(chatlas_chat(model), sqlite_engine(tmp_path / "a.db", PEOPLE)).chat("Go", echo="none")
    assert results(model) == [{"count": 1}]


async def test_an_async_chat_sees_an_in_memory_database(model):
    with (engine := create_engine("sqlite://")).begin() as connection:
        connection.exec_driver_sql("CREATE TABLE t AS SELECT 1 AS a")
    model.will(call("db_read", table="t"))
    await register_db_tools(chatlas_chat(model), engine).chat_async("Go", echo="none")
    assert results(model)[0]["rows"] == [{"a": 1}]


@pytest.mark.parametrize("library", ["chatlas", "llm"])
def test_registering_again_replaces_the_tools_and_keeps_others(model, tmp_path, library):
    def weather() -> str:
        """Tell the weather."""
        return "Fine"

    engine = sqlite_engine(tmp_path / "a.db", PEOPLE)
    chat = chatlas_chat(model) if library == "chatlas" else llm.get_model("scripted").conversation(tools=[weather])
    if library == "chatlas":
        chat.register_tool(weather)
    register_db_tools(register_db_tools(chat, engine), engine, read_only=True)
    model.will(call("db_read", table="people", where="id == 1"))
    chat.chat("Go", echo="none") if library == "chatlas" else chat.chain("Go").text()
    assert list(offered(model)) == ["weather", "db_read"]
    assert "db_read takes table, filter" in results(model)[0]["error"]


def test_something_that_is_no_chat_is_refused(tmp_path):
    with pytest.raises(TypeError, match="chatlas Chat or an llm conversation"):
        register_db_tools(object(), sqlite_engine(tmp_path / "a.db", PEOPLE))
