"""test_stored_formats.py shows that what was copied can be used."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support.postgres import sql

from datasette_agent.api import get_background_agent_status
from datasette_agent.testing import Reply, call

FIXTURES = Path(__file__).parent / "fixtures"
ANA = {"id": "ana"}


@pytest.fixture
def state_url():
    """Sites start on SQLite."""


@pytest.fixture
def source(tmp_path):
    return shutil.copyfile(FIXTURES / "state-format-1.db", tmp_path / "state.db")


def in_sqlite(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def test_every_table_arrives_and_the_source_stays_as_it_is(source, postgres_url, copy_state):
    in_sqlite(source, "create table datasette_agent_later (id integer primary key, note text)")
    many = "with recursive n(i) as (select 1 union all select i + 1 from n where i < 1234) select i << 40, i from n"
    in_sqlite(source, f"insert into datasette_agent_later {many}")
    before = source.read_bytes()
    assert "datasette_agent_later: 1,234 rows" in copy_state(postgres_url, "--internal", source).output
    assert source.read_bytes() == before
    for (table,) in in_sqlite(
        source, "select name from sqlite_master where type = 'table' and name like 'datasette_ag%'"
    ):
        rows, copied = (
            set(in_sqlite(source, f"select * from {table}")),
            set(sql(postgres_url, f"select * from {table}")),
        )
        assert rows == copied or (table.endswith(("_migrations", "_imports")) and rows < copied), table


def test_a_second_copy_brings_nothing_back_and_damages_nothing(source, postgres_url, copy_state):
    copy_state(postgres_url, "--internal", source)
    sql(postgres_url, "delete from datasette_agent_documents; update datasette_agent_conversations set title = 'New'")
    again = copy_state(postgres_url, "--internal", source)
    assert again.exit_code == 0 and "already" in again.output
    in_sqlite(source, "insert into datasette_agent_secrets values ('another', 'key')")
    refused = copy_state(postgres_url, "--internal", source)
    assert refused.exit_code == 1 and "Nothing was copied" in refused.stderr
    assert sql(postgres_url, "select distinct title from datasette_agent_conversations") == [("New",)]
    left = "select id from datasette_agent_documents union select name from datasette_agent_secrets where value = 'key'"
    assert sql(postgres_url, left) == []


async def test_a_site_moves_with_its_queries_its_visitors_and_its_unfinished_runs(
    make_site, shop_file, postgres_url, copy_state, model, eventually
):
    options = {
        "grant": ["store-query", "datasette-agent-background"],
        "config": {"permissions": {"datasette-agent": True}},
    }
    old = await make_site(settings={"concurrent_runs": 1}, **options)
    await (await old.chat()).stream("/save-query", {"database": "data", "name": "six", "sql": "select 6"})
    visit = await old.datasette.client.post("/-/agent/api/conversations", json={})
    model.will(Reply("word " * 1000, pause=0.05))
    runs = [await old.datasette.client.post("/-/agent/api/background", json={"goal": g}, actor=ANA) for g in "ab"]
    await eventually(lambda: model.requests)
    await old.stop()
    assert copy_state(postgres_url, shop_file).exit_code == 0
    model.default = call("mark_finished", final_message="Moved.")
    await (new := await make_site(settings={"state_url": postgres_url}, **options)).start_worker()
    assert (await new.datasette.client.get("/data/six.json?_shape=arrayfirst", actor=ANA)).json() == [6]
    page = await new.datasette.client.get(f"/-/agent/{visit.json()['conversation_id']}", cookies=dict(visit.cookies))
    assert page.status_code == 200

    async def have_finished():
        records = [await get_background_agent_status(new.datasette, run.json()["agent_id"]) for run in runs]
        return all(record["final_message"] == "Moved." for record in records)

    await eventually(have_finished)


def test_what_cannot_be_copied_is_named(source, shop_file, tmp_path, postgres_url, copy_state):
    (tmp_path / "notes.txt").write_text("not a database")
    old = shutil.copyfile(FIXTURES / "reference-0.4a0-internal.db", tmp_path / "old.db")
    in_sqlite(source, "insert into datasette_agent_migrations values (999)")
    for arguments, words in [
        ([], "Name the site's FILES"),
        ([shop_file], "There is no history at"),
        (["--internal", shop_file], "holds no history"),
        (["--internal", tmp_path / "notes.txt"], "not a database"),
        (["--internal", old], "0.4a0"),
        (["--internal", source], "newer"),
    ]:
        result = copy_state(postgres_url, *arguments)
        assert result.exit_code == 1 and words in result.stderr
