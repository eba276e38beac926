"""State that a release wrote must open, whole, in every later one. Never rewrite these fixtures: add another."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from datasette_agent.testing import Chat

pytestmark = pytest.mark.usefixtures("state")

ANA = {"id": "ana"}
GRANTS = ["execute-write-sql", "insert-row", "update-row", "delete-row", "alter-table", "datasette-agent-explore"]
CHANGE = (
    "delete from payments where id > 100; alter table vendors drop column country; alter table salaries rename to pay"
)


@pytest.fixture
async def site(make_site, shop_file, tmp_path, state_url, copy_state):
    with closing(sqlite3.connect(shop_file)) as connection:
        connection.executescript(CHANGE)
    state = shutil.copyfile(Path(__file__).parent / "fixtures/state-format-1.db", tmp_path / "state.db")
    if state_url:
        assert copy_state(state_url, "--internal", state).exit_code == 0
    site = await make_site(grant=GRANTS, settings={"change_history_days": 36_500}, internal=str(state), worker=False)
    site.get = lambda path: site.datasette.client.get(f"/-/agent{path}", actor=ANA)
    listed = (await site.get("/api/history")).json()["conversations"]
    site.chats = {item["title"]: Chat(site.datasette, ANA, item["id"]) for item in listed}
    return site


async def test_a_conversation_goes_on(site):
    await site.chats["Where are the vendors?"].send("And Birch?")
    sent = str(site.model.requests[-1]["messages"][1:])
    assert all(text in sent for text in ("Where are the vendors?", "Norway", "In two countries."))


async def test_a_change_is_undone(site):
    chat = site.chats["Tidy up"]
    await chat.answer((await chat.send("/undo")).first("question"), True)
    restored = "select (select count(*) from payments), (select max(country) from vendors), pay from salaries"
    assert site.sql(restored) == [(120, "Norway", 987654)]


async def test_documents_and_reports_open(site):
    ids = "select d.id, r.id from datasette_agent_documents as d, datasette_agent_reports as r where title = 'Fruit'"
    [(document, report)] = await site.datasette.get_internal_database().execute(ids)
    assert (await site.get(f"/api/documents/{document}")).json()["content"] == "kiwi\nplum"
    assert len((await site.get(f"/api/documents/{document}/versions")).json()["versions"]) == 2
    assert "| amount | real |" in (await site.get(f"/api/explore/{report}")).json()["content"]
