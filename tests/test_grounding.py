import gc
import json
import random
import sqlite3
import weakref

import pytest

from datasette_agent.builtin import TOOLS
from datasette_agent.data import scan
from datasette_agent.data.access import one_database
from datasette_agent.data.catalog import catalog_of
from datasette_agent.data.schema import read_schema
from datasette_agent.testing import Reply, call

CITIES = """
create table cities (id integer primary key, name text, size text);
create table visits (id integer primary key, city_id integer, day text, stamp_at integer);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 500)
insert into cities select i, 'Town ' || char(97 + i % 26, 97 + i / 26), iif(i % 2, 'S', 'XL') from n;
insert into cities (name) values ('São Paulo'), ('SAO PAULO'), ('Tromsø'), ('Black Berry'), ('Port Zeppelin'), ('東京');
insert into visits select id, id, date('2024-01-01', id || ' days'), 1700000000 + id from cities;
"""
FILLER = {
    f"site{n}": ";".join(
        f"create table thing{n}x{t} (id integer primary key, label_{t} text, weight_{n} real)" for t in range(30)
    )
    for n in range(12)
}
FOOTBALL = """
create table stadium (id integer primary key, capacity integer);
create table band (id integer primary key, genre text);
create table bk (stadium_ref references stadium, band_ref references band);
"""


@pytest.fixture
def ready(make_site, eventually):
    async def make(*args, **options):
        site = await make_site(*args, **options)
        await eventually(catalog_of(site.datasette)._caught_up.is_set)
        return site

    return make


async def test_the_first_prompt_has_the_schema_the_categories_and_the_formats(ready):
    prompt = await (await ready(CITIES)).prompt("hello")
    assert "visits(id integer pk, city_id integer -> cities.id (inferred), day text, stamp_at integer)" in prompt
    assert "cities: about 510 rows; name e.g. 'Town ba'; size is one of 'S', 'XL'" in prompt
    assert "day e.g. '2024-01-02'; stamp_at e.g. 1700000001" in prompt


@pytest.mark.parametrize(
    ("question", "spellings"),
    [
        ("visits to sao paulo?", "'São Paulo', 'SAO PAULO'"),
        ("what about TROMSO's visits", "'Tromsø'"),
        ("any black berries?", "'Black Berry'"),
        ("where is zeppelin", "'Port Zeppelin'"),
        ("東京の訪問", "'東京'"),
    ],
)
async def test_values_are_found_however_the_question_spells_them(ready, question, spellings):
    assert f"cities.name includes {spellings}\n" in await (await ready(CITIES)).prompt(question)


async def test_a_word_that_names_a_table_brings_no_value_that_merely_contains_it(ready):
    site = await ready(CITIES + "insert into cities (name) values ('Kansas City');")
    assert "Kansas" not in await site.prompt("How many cities?")
    assert "includes 'Kansas City'" in await site.prompt("Which cities are in kansas?")


async def test_secrets_are_not_given_as_samples(ready):
    columns = "password, PasswordHash, api_key, access_token, secretary"
    site = await ready(f"create table staff ({columns}); insert into staff values ('s3a', 's3b', 's3c', 's3d', 'Ana')")
    prompt = await site.prompt("staff?")
    assert "staff(password, " in prompt and "secretary is one of 'Ana'" in prompt and "s3" not in prompt


async def test_a_small_model_is_told_only_the_values_that_the_question_may_need(ready):
    question = "Which countries have customers like google, by invoice?"
    small, large = [await (await ready("chinook", settings={"history_tokens": n})).prompt(question) for n in (8e3, 5e4)]
    for text in ("Country is one of 'Argentina'", "InvoiceDate e.g. '2021", "Company includes 'Google Inc.'"):
        assert text in small and text in large
    for text in ("Fax is one of", "Email e.g.", "Track: about"):
        assert text not in small and text in large


async def test_without_grounding_the_model_is_told_how_to_look(ready):
    site = await ready(settings={"schema_characters": 0, "values_in_prompt": False})
    prompt = await site.prompt("Vendors in Brazil?")
    assert "call describe_table" in prompt and "come with each message" not in prompt and "vendors(" not in prompt
    note = (await site.use("search", query="brazil"))["note"]
    assert "not searched on this site" in note and "describe_table" in note


async def test_search_takes_a_table_where_a_database_is_asked_for(ready):
    site = await ready(hide=["salaries"])
    assert (await site.use("search", query="total", database="Payments"))["tables"][0]["table"] == "payments"
    assert "no such database" in (await site.use("search", query="total", database="salaries"))["error"]


async def test_changes_by_other_processes_are_followed(ready, eventually):
    site = await ready(CITIES)
    chat = await site.chat()
    await chat.send("hello")
    site.sql("alter table cities add column mayor text")
    await chat.send("again")
    assert "mayor" in site.model.requests[-1]["messages"][0]["content"]
    site.sql("update cities set name = 'Quito' where name = 'Tromsø'")

    async def follows():
        prompt = await site.prompt("quito or tromso?")
        return "'Quito'" in prompt and "Tromsø" not in prompt

    await eventually(follows)


async def test_a_large_site_gets_the_best_tables_with_their_partners_and_is_topped_up(ready):
    site = await ready(FOOTBALL, others=FILLER, settings={"schema_characters": 3000})
    chat = await site.chat()
    for message in ("Which stadiums have the largest capacity?", "And the smallest capacity?", "Show thing7x21"):
        await chat.send(message)
    first, second, third = (request["messages"] for request in site.model.requests)
    assert "stadium(id integer pk, capacity integer)" in first[1]["content"] and "bk(" in first[1]["content"]
    assert "363 tables in 13 databases" in first[0]["content"]
    assert second[-1]["content"] == "And the smallest capacity?"
    assert "Database site7\nthing7x21(" in third[-1]["content"] and len(third[-1]["content"]) < 3200
    assert third[: len(second)] == second and second[: len(first)] == first
    found = await site.use("search", query="genres")
    assert found["tables"][0] == {"database": "data", "table": "band", "columns": "band(id integer pk, genre text)"}


async def test_a_very_wide_table_shows_the_columns_that_the_question_names(ready):
    columns = ", ".join(f"measure_{n} real" for n in range(1500))
    prompt = await (await ready(f"create table wide ({columns}, rainfall real)")).prompt("total rainfall")
    assert "rainfall real, and 1351 more columns" in prompt and len(prompt) < 10_000


async def test_instructions_descriptions_and_stored_queries(ready):
    def says(text):
        return {"plugins": {"datasette-agent": {"instructions": text}}}

    queries = {
        "big_spenders": {"sql": "select 'trusted' from payments", "title": "Biggest payments by vendor"},
        "denied_payments": {"sql": "select 'denied'", "title": "Biggest payments", "allow": False},
        "hidden_payments": {"sql": "select pay from salaries", "title": "Biggest payments"},
        "unrelated": "select 'unrelated'",
    }
    tables = {"vendors": says("Table rule."), "salaries": says("Hidden rule.")}
    config = {"databases": {"data": says("Database rule.") | {"tables": tables, "queries": queries}}}
    described = {"payments": {"description_html": "<b>Paid</b> out", "columns": {"amount": "In euros"}}}
    metadata = {"databases": {"data": {"tables": described}}}
    site = await ready(config=config, settings={"instructions": "Site rule."}, hide=["salaries"], metadata=metadata)
    prompt = await site.prompt("What are the biggest payments?")
    for text in ("Site rule.", "Database rule.", "Table rule.", "-- Paid out", "/* In euros */", "select 'trusted'"):
        assert text in prompt
    assert [text for text in ("Hidden rule.", "salaries", "'denied'", "'unrelated'") if text in prompt] == []


async def test_values_can_be_kept_from_the_provider(ready):
    site = await ready(settings={"values_in_prompt": False})
    site.model.will(
        call("search", query="brazil"),
        call("describe_table", database="data", table="vendors"),
        call("sql_query", database="data", sql="select 1 from vendors where country = 'brazil'"),
    )
    await (await site.chat()).send("Is acme in brazil?")
    told = json.dumps(site.model.requests)
    assert "vendors(id" in told and "Brazil" not in told and "Acme" not in told


@pytest.mark.parametrize(
    ("sql", "is_hinted"),
    [
        ("select * from vendors where country = 'brazil'", True),
        ("select count(*) from vendors where country = 'Brasil'", True),
        ("select * from vendors where country = :c", True),
        ("select * from vendors where country = 'Brazil' and id = 2", False),
        ("select * from vendors where country = 'Japan'", False),
    ],
)
async def test_a_near_miss_names_the_stored_value(ready, sql, is_hinted):
    result = await (await ready()).query(sql, params={"c": "BRAZIL"} if ":c" in sql else {}, final=True)
    assert ("vendors.country has 'Brazil'" in result.get("hint", "")) == is_hinted
    assert "_final" not in result


async def test_a_final_query_ends_the_turn_only_if_it_gave_rows(site):
    good, bad = ({"database": "data", "sql": sql, "final": True} for sql in ("select name from vendors", "select nope"))
    site.model.will(
        call("sql_query", **bad), Reply(calls=[("sql_query", good), ("sql_query", bad)]), call("sql_query", **good)
    )
    chat = await site.chat()
    turn = await chat.send("List the vendors")
    assert (len(site.model.requests), turn.text, turn.events[-1]) == (3, "", ("done", {}))
    assert "Acme" in turn.results[-1]["_html"]
    await chat.send("Thanks")
    assert [m["role"] for m in site.model.requests[-1]["messages"][-3:]] == ["tool", "assistant", "user"]


async def test_only_usable_tools_are_offered_and_all_of_them_stay_small(make_site):
    everything = [
        "datasette-agent-background",
        "store-query",
        "execute-write-sql",
        "insert-row",
        "update-row",
        "delete-row",
    ]
    config = {"permissions": {action: {"id": "boss"} for action in everything}, "allow_sql": {"id": ["ana", "boss"]}}
    site, offered = await make_site(config=config, settings={"crud": True}), {}
    for actor in ("guest", "ana", "boss"):
        await site.prompt("hi", actor)
        offered[actor] = {tool["function"]["name"] for tool in site.model.requests[-1]["tools"]}
    assert "sql_query" in offered["ana"] - offered["guest"] and "save_query" in offered["boss"] - offered["ana"]
    assert offered["boss"] == {tool.name for tool in TOOLS} - {"import_file"}  # only a user can add a file
    assert len(json.dumps(site.model.requests[-1]["tools"])) <= 9000


@pytest.mark.parametrize("seed", range(20))
def test_a_scan_calls_a_list_complete_only_if_it_is(seed, monkeypatch):
    chance, database = random.Random(seed), sqlite3.connect(":memory:")
    monkeypatch.setattr(scan, "WINDOW_ROWS", 7)
    options = chance.choice(["", "without rowid"])
    database.execute(f"create table t (id integer primary key, rowid text collate nocase, n, odd) {options}")
    pools = [["a", "A", "b", None], range(chance.choice([3, 50])), ["x", b"\0", "y" * 500][: chance.randint(1, 3)]]
    for key in chance.sample(range(-500, 500), chance.randint(0, 60)):
        database.execute("insert into t values (?, ?, ?, ?)", [key, *map(chance.choice, pools)])
    found = scan.scan_table(lambda sql: database.execute(sql).fetchall(), read_schema(database).tables["t"], True)
    rows = database.execute("select rowid, n, odd from t").fetchall()
    assert found.rows == len(rows) if found.counted else options and len(rows) >= 28
    for index, column in enumerate(found.columns.values()):
        held = {row[index] for row in rows} - {None}
        assert set(column.values) == held if column.complete else set(column.values) <= held
    assert found.columns["rowid"].complete == found.counted


async def test_nothing_keeps_a_schema_that_has_been_replaced(site, eventually):
    await site.prompt("vendors in Brazil")
    seen = await one_database(site.datasette, {"id": "ana"}, "data")
    old = [weakref.ref(seen), weakref.ref(seen.tables["vendors"])]
    del seen
    site.sql("create table later (x)")
    await eventually(lambda: catalog_of(site.datasette).facts("data", "later"))
    await site.prompt("vendors in Brazil")
    await eventually(lambda: gc.collect() >= 0 and not any(ref() for ref in old))


async def test_a_table_that_is_only_partly_read_still_gives_the_categories_that_were_seen(make_site, monkeypatch):
    monkeypatch.setattr(scan, "WINDOW_ROWS", 7)
    site = await make_site("""
        create table events (id integer primary key, kind text) without rowid;
        with recursive n(i) as (select 1 union all select i + 1 from n where i < 99)
        insert into events select i, iif(i > 90, 'late', char(97 + i % 3)) from n;
    """)
    catalog_of(site.datasette).work()
    await (await site.chat()).send("Count the events")
    assert "kind includes 'a', 'b', 'c'\n" in site.model.requests[0]["messages"][-1]["content"]
