import csv
import io
import json
import re

import pytest

from datasette_agent.testing import call

ODD = """
create table "Order Details" (a integer, b, total integer generated always as (a * 2), picture blob,
    note text not null default 'x', primary key (b, a));
create unique index one_note on "Order Details" (note) where a > 0;
create table child (a, b, foreign key (b, a) references "order details");
create view "Current Product List" as select a, total from "Order Details";
insert into "Order Details" (a, b, picture) values (1, 'k', zeroblob(10151));
create virtual table docs using fts5(body);
insert into docs values ('a ripe plum');
create virtual table boxes using rtree(id, low, high);
insert into boxes values (1, 0, 5);
"""


@pytest.mark.parametrize(
    "sql", ["/* all */ select * from Track", "with t as (/* all */ select * from Track) select * from t; -- end"]
)
async def test_a_cut_result_gives_its_true_total(make_site, sql):
    site = await make_site("chinook", settings={"max_rows": 100})
    result = await site.query(sql)
    assert (len(result["rows"]), result["truncated"], result["total_rows"]) == (100, True, 3503)
    assert "3,503" in site.model.results[0]["note"]


async def test_a_result_of_exactly_the_cap_is_whole(make_site):
    site = await make_site(settings={"max_rows": 120})
    assert (await site.query("select * from payments"))["truncated"] is False


async def test_an_endless_result_is_cut_without_a_total(site):
    result = await site.query("with recursive n(i) as (select 1 union all select i + 1 from n) select i from n")
    assert (len(result["rows"]), result["total_rows"]) == (1000, None)


async def test_the_byte_cap(make_site):
    site = await make_site(settings={"max_result_bytes": 10_000})
    result = await site.query("select hex(zeroblob(1000)) from payments")
    assert (len(result["rows"]), result["total_rows"]) == (4, 120)


async def test_awkward_values_are_right_for_the_model_and_in_exports(site):
    sql = "select 9223372036854775801 n, 1 n, null, x'ff00', 1e999, -1e999, '=1+1' \"@f\", 'a|<b>', cast(x'ff' as text)"
    site.model.will(call("sql_query", database="data", sql=sql, display="both"))
    chat = await site.chat()
    [result] = (await chat.send("go")).results
    row = [9223372036854775801, 1, None, "<BLOB: 2 bytes>", "Infinity", "-Infinity", "=1+1", "a|<b>", "\ufffd"]
    assert site.model.results[0]["rows"] == [row]
    assert site.model.results[0]["columns"][:2] == ["n", "n"]
    assert "a|&lt;b&gt;" in result["_html"]
    markdown = (await chat.get("/markdown")).text
    assert r"| 9223372036854775801 | 1 | NULL | \<BLOB: 2 bytes> | Infinity | -Infinity | =1+1 | a\|\<b> |" in markdown
    header, cells = csv.reader(io.StringIO((await download(chat)).text))
    assert header[6] == "'@f"
    assert cells[:7] == ["9223372036854775801", "1", "", "x'ff00'", "Infinity", "-Infinity", "'=1+1"]


async def download(chat):
    entries = (await chat.get("/earlier")).json()["entries"]
    return await chat.get(f"/csv/{next(e['seq'] for e in entries if e['type'] == 'call_finished')}")


async def test_a_download_has_every_row_and_checks_permission_again(make_site):
    site = await make_site(settings={"max_rows": 5})
    chat = await site.chat()
    await chat.send("/sql select * from payments")
    assert len((await download(chat)).text.splitlines()) == 121
    site.datasette.config["databases"]["data"]["tables"]["payments"] = {"allow": False}
    assert (await download(chat)).status_code == 400
    assert (await chat.get("/csv/1")).status_code == 404


async def test_equal_column_names(make_site):
    site = await make_site("chinook")
    result = await site.query("select t.Name, g.Name from Track t join Genre g using (GenreId) where TrackId = 2")
    assert result["rows"] == [["Balls to the Wall", "Rock"]]


async def test_parameters(make_site):
    site = await make_site("chinook")
    sql = "select count(*) from Customer where Country = :c"
    result = await site.query(sql, params={"c": "Brazil"})
    assert result["rows"] == [[5]]
    linked = result["_edit_sql_url"].replace("/-/query?", "/-/query.json?_shape=arrayfirst&")
    assert (await site.datasette.client.get(linked)).json() == [5]
    assert ":c" in (await site.query(sql))["error"]
    assert ":c" in (await site.query(sql, params={"c": ["Brazil"]}))["error"]
    assert "64-bit" in (await site.query(sql, params={"c": 2**64}))["error"]


@pytest.mark.parametrize(
    ("sql", "params"),
    [
        ("select count(*) from (select sum(amount) s from payments group by vendor_id) where s > :m", {"m": 150}),
        ("select count(*), ':d' -- :d\nfrom payments where nullif(vendor_id, 1) is :d", {"d": None}),
        ("select 1-:n a, typeof(@f) b, $t c, 2 is:t d, :text e", {"n": -2, "f": 1.0, "t": True, "text": "7"}),
        ("select -id from payments order by :n, (:n), id limit:n", {"n": 1}),
        ("select count(*), max(id) from payments group by :n", {"n": 2}),
        ("select :sql a, :_size b", {"sql": "it's", "_size": "x"}),
    ],
)
async def test_the_link_gives_the_same_rows_as_the_chat(site, sql, params):
    result = await site.query(sql, params=params)
    linked = result["_edit_sql_url"].replace("/-/query?", "/-/query.json?_shape=arrays&")
    assert (await site.datasette.client.get(linked)).json()["rows"] == result["rows"]


@pytest.mark.parametrize(("limit", "ending"), [(5000, "0END"), (200, "0… [cut: 2003 characters in all]")])
async def test_long_cells(make_site, limit, ending):
    site = await make_site(settings={"max_cell_characters": limit})
    assert (await site.query("select hex(zeroblob(1000)) || 'END'"))["rows"][0][0].endswith(ending)


@pytest.mark.parametrize(
    ("display", "keys"),
    [
        ("model", {"rows"}),
        ("nonsense", {"rows"}),
        ("both", {"rows", "_html"}),
        ("user", {"_rows", "_html", "row_count"}),
    ],
)
async def test_display_modes(site, display, keys):
    result = await site.query("select name from vendors", display=display)
    assert result.keys() & {"rows", "_rows", "_html", "row_count"} == keys
    assert ("Acme" in json.dumps(site.model.results)) == (display != "user")


async def test_a_large_result_reaches_the_model_as_valid_json_that_says_it_is_cut(make_site):
    site = await make_site("chinook")
    await site.query("select * from Track limit 900")
    [told] = site.model.results
    *rows, rest = told["rows"]
    assert told["agent_output_truncated"] and len(json.dumps(told, separators=(",", ":"), ensure_ascii=False)) <= 10_000
    assert {len(row) for row in rows} == {9} and rest == f"… {900 - len(rows)} more not shown to you"


@pytest.mark.parametrize(
    "sql",
    [
        "update vendors set name = 'x'",
        "with t as (select 1) delete from vendors",
        "select 1; delete from vendors",
        "vacuum into 'copy.db'",
        "attach 'other.db' as other",
        "create temp view v as select 1",
        "pragma query_only = 0",
        "select * from pragma_database_list",
        "begin",
    ],
)
async def test_only_reads(site, sql, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "only reads" in (await site.query(sql))["error"]
    site.sql("update vendors set country = 'Peru' where id = 2")  # no lock is left
    assert (await site.query("select name, country from vendors"))["rows"] == [["Acme", "Brazil"], ["Birch", "Peru"]]
    assert [path.name for path in tmp_path.glob("*.db")] == ["data.db"]


async def test_the_time_limit_names_itself(make_site):
    site = await make_site(settings={"query_seconds": 0.05})
    result = await site.query("with recursive n(i) as (select 1 union all select i + 1 from n) select max(i) from n")
    assert re.search(r"0.05 s.*query_seconds", result["error"])


@pytest.mark.parametrize(
    ("sql", "hint"),
    [
        ("select * from vendor", "Did you mean vendors?"),
        ("select nmae from vendors", "Did you mean name?"),
        ('select "nmae" from vendors', "Did you mean name?"),
        ("select v.amount from vendors v", "amount is a column of payments"),
        ("select vendors.name from payments", "add: JOIN vendors ON payments.vendor_id = vendors.id"),
        ("select name from vendors order by count(*)", "Add a GROUP BY"),
        ("select name from vendors where id = ?", "Write the value into the SQL"),
        ("select DATE_TRUNC('month', name) from vendors", "SQLite has strftime("),
        ("select * from data.vendors", "without a prefix"),
        ("-- nothing", "no SQL"),
        ("select '\0'", "null character"),
    ],
)
async def test_mistakes_come_back_with_a_way_forward(site, sql, hint):
    assert hint in (await site.query(sql))["error"]


async def test_the_joins_that_an_error_offers_run_and_avoid_hidden_tables(make_site):
    site, sql = await make_site("chinook"), "select count(distinct Artist.Name) from InvoiceLine"
    joins = (await site.query(sql))["error"].partition("add: ")[2]
    assert joins.count("JOIN") == 3 and (await site.query(f"{sql} {joins}"))["rows"] == [[165]]
    error = (await (await make_site("chinook", hide=["Album"])).query(sql))["error"]
    assert "JOIN" not in error and "Album" not in error


@pytest.mark.parametrize(
    "sql",
    [
        'select "vendor-id" from payments',
        'select sum("Total ($)") from payments',
        'select "vendors.name" from vendors',
        'select "2019" from vendors',
        'select count(*) from payments join vendors v on v.id = "supplier"',
        'select count(*) from payments, vendors v where v.id = "vendorid"',
        'select count(*) from payments p, vendors v where p.vendor_id = "v.id"',
        'select case when id > 1 then "amont" end from payments',
        'with t as (select avg(amount) as mean_paid from payments) select id from payments, t where id > "meanpaid"',
    ],
)
async def test_a_misspelt_name_in_double_quotes_is_never_text(site, sql):
    error = (await site.query(sql))["error"]
    assert error.startswith("no such column") and "single quotes" in error


async def test_text_in_double_quotes_still_compares(site):
    joined = """select group_concat(distinct name) || ", ", date("2020-01-01", "+1 day") from vendors v
        join payments on vendor_id = v.id where country between "A-1" and "C-1" and name != "Mr. X" """
    assert (await site.query(joined))["rows"] == [["Acme, ", "2020-01-02"]]
    sql = 'select strftime("%Y", \'2020-01-01\') from vendors where name = "Acme" or "name" in ("x", "Birch")'
    assert (await site.query(sql))["rows"] == [["2020"], ["2020"]]


async def test_virtual_tables_and_the_functions_of_plugins(make_site, plugin):
    def prepare_connection(conn):
        conn.create_function("shout", 1, str.upper)

    plugin(prepare_connection)
    site = await make_site(ODD)
    sql = "select shout(body), high, value from docs('plum'), boxes, json_each('[7]') order by rank"
    assert (await site.query(sql))["rows"] == [["A RIPE PLUM", 5, 7]]


async def test_describe_and_list(make_site):
    tables = {"Current Product List": {"description": "On sale", "columns": {"total": "Twice a"}}}
    site = await make_site(ODD, metadata={"databases": {"data": {"tables": tables}}})
    view = await site.use("describe_table", database="DATA", table="current product list")
    assert (view["table"], view["kind"], view["description"]) == ("Current Product List", "view", "On sale")
    assert view["columns"][1]["description"] == "Twice a"
    table = await site.use("describe_table", database="data", table="ORDER DETAILS")
    assert table["columns"][1:3] == [
        {"name": "b", "type": "", "notnull": False},
        {"name": "total", "type": "INTEGER", "notnull": False, "generated": True},
    ]
    assert table["primary_key"] == ["b", "a"]
    assert table["indexes"] == [{"name": "one_note", "columns": ["note"], "unique": True, "partial": True}]
    keys = (await site.use("describe_table", database="data", table="child"))["foreign_keys"]
    assert [(k["column"], k["other_table"], k["other_column"]) for k in keys] == [(c, "Order Details", c) for c in "ba"]
    assert (await site.query('select picture from "Order Details"'))["rows"] == [["<BLOB: 10151 bytes>"]]
    assert (await site.use("list_databases_and_tables"))["databases"] == [
        {
            "database_name": "data",
            "table_names": ["Order Details", "boxes", "child", "docs"],
            "view_names": ["Current Product List"],
        }
    ]
    assert (await site.use("describe_table", database="dta", table="x"))["available_databases"] == ["data"]


async def test_a_table_made_by_another_process_can_be_read_at_once(site):
    await site.query("select 1")
    site.sql("create table fresh as select 7 as n")
    assert (await site.query("select n from fresh"))["rows"] == [[7]]


async def test_sql_messages_need_no_model(make_site):
    config = {"plugins": {"datasette-llm": {"default_model": None}}}
    site = await make_site(config=config, others={"my other": "create table t as select 5 as n"}, memory=True)
    chat = await site.chat()
    assert (await chat.send("/sql select count(*) from vendors")).results[0]["rows"] == [[2]]
    assert (await chat.send('/SQL @"my other"\nselect n from t')).results[0]["rows"] == [[5]]
    assert "--local" in (await chat.send("hello")).first("error")["message"]
    assert site.model.requests == []


async def test_words_after_a_year_can_be_searched_for(make_site, eventually):
    races = ", ".join(f"('{year} Monaco Grand Prix')" for year in range(1990, 2010))
    site = await make_site(f"create table races (name text); insert into races values {races}")

    async def values_found(text):
        return json.dumps((await site.use("search", query=text)).get("values", []))

    async def is_scanned():
        return "1990 Monaco" in await values_found("1990 Monaco Grand Prix")

    await eventually(is_scanned)
    assert "2008 Monaco" in await values_found("2008 Monaco Grand Prix")


async def test_a_table_of_another_database_is_found_for_a_user_and_pointed_out_to_a_model(make_site):
    closed = {"databases": {"closed": {"allow": False}}}
    others = {"closed": "create table films (x)", "more": "create table films (x); insert into films values (7)"}
    site = await make_site(others=others, config=closed, grant=["execute-write-sql", "delete-row"])
    assert (await site.query("select * from Films"))["error"].endswith("Films is in the database more.")
    chat = await site.chat()
    assert (await chat.send("/sql select * from films")).results[0]["rows"] == [[7]]
    assert (await chat.send("/sql delete from films")).results[0]["error"].endswith("Start with /sql @more")


@pytest.mark.parametrize("name", ["Order Details", "Sales Totals"])
async def test_a_name_that_needs_quotes_is_shown_with_them(make_site, name):
    site = await make_site(f'create table "{name}" (x)')
    assert (await site.query(f"select * from {name.lower()}"))["error"].endswith(f'Write "{name}" with its quotes.')
