"""The fixture is an internal database that datasette-agent 0.4a0 wrote, less its catalog and its system prompts."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from datasette_agent.testing import Chat
from datasette_agent.tools import AgentTool


def old_tables(path):
    with closing(sqlite3.connect(path)) as connection:
        names = connection.execute("select name, sql from sqlite_master where type = 'table' and name glob 'agent_*'")
        return {name: (sql, connection.execute(f"select * from {name}").fetchall()) for name, sql in names.fetchall()}


@pytest.fixture
def state_url():
    """The import is into the file that has the old tables."""


@pytest.fixture
def internal(tmp_path):
    return shutil.copyfile(Path(__file__).parent / "fixtures/reference-0.4a0-internal.db", tmp_path / "internal.db")


@pytest.fixture
async def site(make_site, internal):
    return await make_site("create table notes (id integer primary key, body text)", internal=str(internal))


async def chats(site, actor="ana"):
    listed = (await site.datasette.client.get("/-/agent/api/history", actor={"id": actor})).json()["conversations"]
    return {item["title"]: Chat(site.datasette, {"id": actor}, item["id"]) for item in listed}


async def test_conversations_arrive_once_whole_and_with_their_owners(internal, make_site):
    before = old_tables(internal)
    site = await make_site(internal=str(internal))
    await site.restart()
    owned = {actor: await chats(site, actor) for actor in ("ana", "ben", "root")}
    assert (len(owned["ana"]), list(owned["ben"]), list(owned["root"])) == (7, ["Ben's chat"], ["An anonymous chat"])
    exports = {chat.id: (await chat.get("/markdown")).text for mine in owned.values() for chat in mine.values()}
    for _, conversation, _, message, *_ in before["agent_messages"][1]:
        if conversation not in exports:  # a background run's, which is not listed among the chats
            exports[conversation] = (await Chat(site.datasette, {"id": "ana"}, conversation).get("/markdown")).text
        for part in json.loads(message)["parts"]:
            assert (part.get("text") or part["name"]) in exports[conversation]
    assert "**Answer:** blue (ana, " in exports[owned["ana"]["Answered questions"].id]
    assert old_tables(internal) == before


async def test_every_imported_conversation_opens_and_goes_on(site):
    for title, chat in (await chats(site)).items():
        assert (await chat.get()).status_code == 200
        assert (await chat.send("Still there?")).text == "Done.", title
    await (await chats(site))["Which notes are there?"].send("And?")
    assert site.model.results[0]["rows"] == [{"id": 1, "body": "fig"}, {"id": 2, "body": "plum"}]


async def test_a_pending_question_can_still_be_answered(site, plugin):
    async def pick(context):
        """Pick."""
        return [await context.ask_user("Which colour?", options=["red", "blue"]), await context.ask_user("Sure?")]

    plugin(tools=[AgentTool.from_function(pick)])
    chat = (await chats(site))["A pending question"]
    question = (await chat.get("/earlier")).json()["entries"][-1]["request"]
    assert (await chat.answer(question, True)).results == [["red", True]]


async def test_runs_and_reports_arrive_too(internal, make_site):
    with closing(sqlite3.connect(internal)) as connection, connection:
        [(run, at)] = connection.execute("select id, created_at from agent_background_agents")
        [(parent,)] = connection.execute("select id from agent_conversations where title = 'Which notes are there?'")
        columns = "id, agent_id, actor_id, database_name, content, created_at, updated_at"
        report = [f"{'0' * 25}1", run, "ana", "data", "## Found\n", at, at]
        connection.execute(f"insert into agent_explorer_reports ({columns}) values (?, ?, ?, ?, ?, ?, ?)", report)
        notice = "insert into agent_pending_notifications (conversation_id, content, created_at) values (?, ?, ?)"
        connection.execute(notice, [parent, f"[Background agent {run} completed] All counted.", at])
    site = await make_site(internal=str(internal), grant=["datasette-agent-background", "datasette-agent-explore"])
    await site.restart()
    found = (await site.datasette.client.get(f"/-/agent/api/explore/{report[0]}", actor={"id": "ana"})).json()
    assert (found["content"], found["agent_status"], found["agent_final_message"]) == (
        "## Found\n",
        "completed",
        "All counted.",
    )
    transcript = await Chat(site.datasette, {"id": "ana"}, found["agent_conversation_id"]).get("/markdown")
    assert "Count things" in transcript.text
    await (await chats(site))["Which notes are there?"].send("And?")
    assert "All counted." in str(site.model.requests[-1]["messages"])
