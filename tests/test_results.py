import csv
import io
import json
import random
from collections import Counter

import pytest

from datasette_agent.builtin import TOOLS
from datasette_agent.builtin.charts.tool import RENDER_CHART
from datasette_agent.data.keys import keys_in
from datasette_agent.data.reader import Query, select
from datasette_agent.testing import call

KEYED = """
create table people (id integer primary key, name text, boss integer references people, code text unique);
create table "odd/name" (
  slug text primary key, person_id integer, owner references PEOPLE(ID), c references people(code)
);
create table pairs (a integer references people, b text, note text, primary key (a, b));
create table log (line integer);
create table secrets (id integer primary key);
create table notes (id integer primary key, secret references secrets);
create view bosses as select boss as who, id + 1 as id from people;
create view mixed as select id from people union all select id from notes;
create view veiled as select id from secrets;
create virtual table search using fts5(name);
insert into people values (1, 'Ann', null, 'x'), (2, 'Bo', 1, 'y');
insert into notes values (7, null);
"""
PEOPLE, NOTES = "people", "notes"
KEYS = {
    "select * from people": [PEOPLE, None, PEOPLE, None],
    "select name as id, id as name from people where id > :least; -- end": [None, PEOPLE],
    "select rowid, *, cast(line as integer) as oid from log": ["log", None, None],
    "select log.rowid, pairs.rowid from log, pairs": [None, None],
    "select rowid from pairs": [None],
    "select p.id, n.id, n.secret from people p, notes n": [PEOPLE, NOTES, None],
    "select id + 0 as id, max(id), count(*) as boss, cast(id as text), -id, :least from people": [None] * 6,
    "with people as (select 5 as id) select id from people": [None],
    "with t as (select id as n from notes) select n, (select boss from people) from (select * from t)": [NOTES, PEOPLE],
    "select id from people union select id from notes": [None],
    "select id from (select id from people union all select 99)": [None],
    "select id from people full join notes using (id)": [None],
    "select id from people right join notes using (id)": [NOTES],
    "select * from bosses": [PEOPLE, None],
    "select mixed.id, veiled.id, notes.id from mixed, veiled, notes": [None, None, NOTES],
    "select * from [odd/name]": ["odd/name", None, PEOPLE, None],
    "select b, note, a from pairs": ["pairs", None, PEOPLE],
    "select b from pairs": [None],
    "select one.b, two.a from pairs one, pairs two": [None, PEOPLE],
    "select people.id from search join people on people.id = search.rowid where search match 'ann'": [PEOPLE],
}


async def started(site, tool="sql_query", **arguments):
    """A chat with one call, and the seq of its result."""
    site.model.will(call(tool, **{"database": "data", **arguments}))
    await (chat := await site.chat()).send("go")
    entries = (await chat.get("/earlier")).json()["entries"]
    return chat, next(entry["seq"] for entry in entries if entry["type"] == "call_finished")


async def page(chat, seq, options=""):
    return json.loads((await chat.get(f"/rows/{seq}?{options}")).json()["output"])


async def drawn(chat, seq, options="", **choice):
    answer = (await chat.post(f"/chart/{seq}?{options}", choice)).json()
    return json.loads(answer["output"]) if "output" in answer else answer


async def test_only_true_keys_are_linked(make_site):
    site = await make_site(KEYED, hide=["secrets"])
    for sql, expected in KEYS.items():
        query = Query("data", sql, {"least": 0})
        columns = (await select(site.datasette, {"id": "ana"}, query)).columns
        keys = await keys_in(site.datasette, {"id": "ana"}, query, columns)
        assert [key and key.table for key in keys] == expected, sql


async def test_links_follow_base_url_and_end_when_the_columns_change(make_site):
    site = await make_site(KEYED, config={"settings": {"base_url": "/site/"}})
    chat, seq = await started(site, sql="select * from [odd/name]")
    keys = (await chat.get(f"/keys/{seq}")).json()["keys"]
    assert keys[0] == {"table": "odd/name", "url": "/site/data/odd~2Fname", "parts": [0]}
    site.sql('drop table "odd/name"')
    site.sql('create table "odd/name" (person_id integer primary key, slug, owner, c)')
    assert (await chat.get(f"/keys/{seq}")).json()["keys"] == [None] * 4
    assert (await chat.get(f"/rows/{seq}")).status_code == 409


async def test_pages_give_every_row_once_in_any_order(make_site):
    site, chance = await make_site(settings={"max_rows": 50}), random.Random(1)
    sql = "select id, vendor_id as id, 9007199254740993 + id from payments where id > :n order by amount desc; -- end"
    chat, seq = await started(site, sql=sql, params={":n": 3})
    whole = [[n, 1 + n % 2, 9007199254740993 + n] for n in range(120, 3, -1)]
    for order in ("", "sort=1", "sort=2&desc=1"):
        rows, more = [], True
        while more:
            found = await page(chat, seq, f"{order}&offset={len(rows)}&size={chance.randint(10, 80)}")
            assert len(found["rows"]) <= 50 and found["total"] == 117
            rows, more = rows + found["rows"], found["more"]
        assert sorted(rows) == sorted(whole)
        assert rows == {"": whole, "sort=1": whole[::-1], "sort=2&desc=1": sorted(rows, key=lambda r: -r[1])}[order]
    assert await page(chat, seq, "offset=500") == {"rows": [], "more": False, "total": 117}
    for bad in ("sort=4", "offset=-1", "size=x"):
        assert (await chat.get(f"/rows/{seq}?{bad}")).status_code == 400


async def test_results_are_their_owners_and_are_read_with_todays_rights(site):
    chat, seq = await started(site, sql="select * from salaries")
    paths = [f"/rows/{seq}", f"/keys/{seq}", f"/csv/{seq}"]
    assert (await chat.get(f"/rows/{seq - 1}")).status_code == 404
    chat.actor = {"id": "ben"}
    assert [(await chat.get(path)).status_code for path in paths] == [403] * 3
    assert (await chat.post(f"/edit-sql/{seq}", {"sql": "select 1"})).status_code == 403
    assert (await chat.post(f"/chart/{seq}", {"type": "barY", "by": 0})).status_code == 403
    chat.actor = {"id": "ana"}
    site.datasette.config["databases"]["data"]["tables"]["salaries"] = {"allow": False}
    for path in (paths[0], paths[2]):
        assert "no such table: salaries" in (await chat.get(path)).text


async def test_rows_that_were_read_without_sql_are_paged_linked_and_downloaded(make_site):
    config = {"permissions": {"execute-sql": False}}
    site = await make_site(settings={"crud": {"max_rows": 10, "exclude": ["payments.amount"]}}, config=config)
    chat, seq = await started(site, "db_read", table="payments", filter="id > 20", order="desc(id)", offset=10)
    assert await page(chat, seq, "offset=98") == {"rows": [[22, 1], [21, 2]], "more": False, "total": 100}
    assert (await page(chat, seq, "sort=1&size=1"))["rows"] == [[21, 2]]
    assert [key["table"] for key in (await chat.get(f"/keys/{seq}")).json()["keys"]] == ["payments", "vendors"]
    lines = (await chat.get(f"/csv/{seq}")).text.splitlines()
    assert lines[:2] == ["id,vendor_id", "120,1"] and len(lines) == 101
    assert (await drawn(chat, seq, type="barY", by=1))["rows"] == [[1, 50], [2, 50]]
    assert (await chat.post(f"/chart/{seq}", {"type": "barY", "by": 1, "keep": True})).status_code == 400
    assert (await chat.post(f"/edit-sql/{seq}", {"sql": "select 1"})).status_code == 404


async def test_a_download_states_its_length_and_holds_no_formula(site):
    texts = ["=1+1", " @x", "\n-a", "\uff1d1+1", "+é"]
    chat, seq = await started(site, sql="select value as '=v' from json_each(:all)", params={"all": json.dumps(texts)})
    response = await chat.get(f"/csv/{seq}")
    assert list(csv.reader(io.StringIO(response.text))) == [["'" + text] for text in ["=v", *texts]]
    assert int(response.headers["content-length"]) == len(response.content)


async def test_the_model_sees_corrected_sql_which_keeps_its_parameters(site):
    chat, seq = await started(site, sql="select nmae from vendors where id = :id", params={"id": 2, "@c": "Norway"})
    asked, sql = len(site.model.requests), "select name from vendors where id = :id and country = @c"
    assert (await chat.stream(f"/edit-sql/{seq}", {"sql": sql})).results[0]["rows"] == [["Birch"]]
    changed = {"sql": sql, "params": {"id": 1, "c": "Brazil"}}
    assert (await chat.stream(f"/edit-sql/{seq}", changed)).results[0]["rows"] == [["Acme"]]
    assert len(site.model.requests) == asked
    await chat.send("And now?")
    said, called, result = site.model.requests[-1]["messages"][-5:-2]
    assert said["role"] == "user" and "I edited an earlier query" in said["content"] and "Acme" in result["content"]
    assert json.loads(called["tool_calls"][0]["function"]["arguments"])["sql"] == sql
    for bad in ({"sql": 1}, {"sql": sql, "params": []}, {"sql": sql, "database": 1}):
        assert (await chat.post(f"/edit-sql/{seq}", bad)).status_code == 400


@pytest.mark.parametrize("arguments", [{"database": "nowhere"}, {"database": None, "params": "[]"}])
async def test_a_call_that_was_malformed_can_be_corrected(site, arguments):
    chat, seq = await started(site, sql="select 1", **arguments)
    assert (await chat.stream(f"/edit-sql/{seq}", {"sql": "select 2", "database": "data"})).results[0]["rows"] == [[2]]


async def test_a_corrected_chart_is_a_chart_and_a_write_waits_for_approval(make_site, plugin):
    plugin(tools=[] if RENDER_CHART in TOOLS else [RENDER_CHART])
    site = await make_site(grant=["execute-write-sql", "insert-row", "update-row", "delete-row"])
    chat, seq = await started(site, "render_chart", sql="select id from vendors", chart_type="histogram", x="id")
    [result] = (await chat.stream(f"/edit-sql/{seq}", {"sql": "select amount, id from payments"})).results
    assert result["_chart"] == {"type": "histogram", "x": 1} and result["row_count"] == 120
    assert len((await chat.get(f"/csv/{seq}")).text.splitlines()) == 3
    turn = await chat.stream(f"/edit-sql/{seq}", {"sql": "delete from payments"})
    assert turn.first("question") and site.sql("select count(*) from payments") == [(120,)]


async def test_a_chosen_chart_adds_up_every_row_in_the_tables_order_and_can_be_kept(make_site):
    site = await make_site(settings={"max_rows": 50})
    sql = "select vendor_id as n, amount as N, iif(id > :few, id, '9 or so'), id % 3 as place from payments; -- result"
    chat, seq = await started(site, sql=sql, params={"few": 2})
    asked, sums = len(site.model.requests), site.sql("select vendor_id, sum(amount) from payments group by 1")
    sums = [list(row) for row in sums]
    assert (await drawn(chat, seq, type="barY", by=0, value=1))["rows"] == sums[::-1]
    assert (await drawn(chat, seq, "sort=1", type="barX", by=0, value=1))["rows"] == sums
    mixed = await drawn(chat, seq, type="areaY", by=0, value=2, color=3, facet=0)
    assert sum(row[-1] for row in mixed["rows"]) == sum(range(3, 121)) and len(mixed["rows"]) == 6
    assert mixed["_chart"]["title"].endswith("without 2 rows of text")
    assert (await drawn(chat, seq, type="barY", by=1))["_chart"]["title"].endswith("for its first 50 values")
    largest = await drawn(chat, seq, "sort=2", type="barX", by=1, value=1)
    assert largest["_chart"]["title"].endswith("for the 50 largest")
    assert [tuple(largest["rows"][0])] == site.sql("select max(amount), max(amount) from payments")
    assert "more than 50 groups" in (await drawn(chat, seq, type="barX", by=1, color=0))["error"]
    assert (await drawn(chat, seq, type="dot", by=0, value=1))["truncated"]
    [kept] = (await chat.stream(f"/chart/{seq}?sort=1", {"type": "barX", "by": 0, "value": 1, "keep": True})).results
    assert kept["rows"] == sums and kept["_chart"] == {"type": "barX", "x": 1, "y": 0, "title": "Sum of N 2 by n"}
    assert len(site.model.requests) == asked and "**Chart: Sum of N 2 by n**" in (await chat.get("/markdown")).text
    assert (await chat.get(f"/csv/{seq}?sort=2&desc=1")).text.splitlines()[1].endswith(",120,0")
    for bad in ({"type": "pie"}, {"by": 4}, {"by": None}, {"value": -1}, {"color": "n"}):
        assert (await chat.post(f"/chart/{seq}", {"type": "barY", "by": 0} | bad)).status_code == 400


async def test_a_histogram_counts_every_row_of_a_long_result(site):
    sql = "with n(i) as (select -9000 union all select i + 1 from n where i < 15000) select i / 1000.0 from n"
    chat, seq = await started(site, sql=sql)
    output, bins = await drawn(chat, seq, type="histogram", by=0), Counter()
    for value, count in output["_rows"]:
        bins[(value + 1e-9) // 0.5] += count
    assert output["_chart"]["weight"] == 1 and bins == Counter(i // 500 for i in range(-9000, 15001))


async def test_an_edited_chart_takes_other_columns_and_never_keeps_its_old_words(site):
    words = {"title": "Ids", "x_label": "Id"}
    chat, seq = await started(
        site, "render_chart", sql="select id from vendors", chart_type="histogram", x="id", **words
    )
    for body, expected in [
        ({"sql": "select id from vendors"}, words),
        ({"sql": "select amount as id from payments"}, {}),
        ({"sql": "select amount from payments", "chart": {"x": "amount", "title": "Paid"}}, {"title": "Paid"}),
    ]:
        [result] = (await chat.stream(f"/edit-sql/{seq}", body)).results
        assert result["_chart"] == {"type": "histogram", "x": 0, **expected}
    for bad in ([], {"x": 1}, {"database": "other"}):
        assert (await chat.post(f"/edit-sql/{seq}", {"sql": "select 1", "chart": bad})).status_code == 400
