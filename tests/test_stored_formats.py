"""State that a release wrote must open, whole, in every later one. Never rewrite these fixtures: add another."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support.databases import undo_of_last

from datasette_agent.testing import Chat

pytestmark = pytest.mark.usefixtures("state")

ANA = {"id": "ana"}
GRANTS = [
    "execute-write-sql",
    "insert-row",
    "update-row",
    "delete-row",
    "alter-table",
    "create-table",
    "drop-table",
    "datasette-agent-explore",
]
CHANGE = (
    "delete from payments where id > 100; alter table vendors drop column country; alter table salaries rename to pay"
)


@pytest.fixture(params=[1, 2])
def version(request):
    return request.param


@pytest.fixture
async def site(version, make_site, shop_file, tmp_path, state_url, copy_state):
    with closing(sqlite3.connect(shop_file)) as connection:
        connection.executescript(CHANGE)
    state = shutil.copyfile(Path(__file__).parent / f"fixtures/state-format-{version}.db", tmp_path / "state.db")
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


async def test_conversations_are_found_counted_and_exported(site):
    [hit] = (await site.get("/api/search?q=countries")).json()["conversations"]
    assert (await site.get(f"/{hit['id']}/usage")).json()["total"]["input"] == 200
    assert "<td>Norway</td>" in (await site.get(f"/{hit['id']}/html")).text


@pytest.mark.parametrize("version", [2])
async def test_a_shared_chart_with_its_page_opens(site):
    link = (await site.chats["Renamed"].get("/sharing")).json()["url"]
    page = (await site.get(link.removeprefix("/-/agent"))).text
    assert "About vendors where id &gt; 0" in page and "<figure" in page and "Birch" in page


@pytest.mark.parametrize("version", [2])
async def test_an_import_is_redone(site):
    chat = site.chats["Import fruit.csv"]
    await chat.answer((await chat.send(await undo_of_last(chat))).first("question"), True)
    assert site.sql("select * from fruit") == [("007", "fig", 1.5)]
