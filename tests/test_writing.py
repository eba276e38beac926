import asyncio
import os
import re
import sqlite3
from contextlib import closing

import pytest
from markupsafe import Markup

from datasette_agent.data.changes import ledger
from datasette_agent.testing import Reply, call

WRITES = ["execute-write-sql", "insert-row", "update-row", "delete-row", "create-table", "alter-table", "drop-table"]
FOREVER = "with recursive n(i) as (select 1 union all select i + 1 from n) select max(i) from n"
NOTES = """
create table notes (id integer primary key autoincrement, body text unique, token default (hex(randomblob(8))),
    touched text default (strftime('%f', 'now')));
create table audit (what text, at text);
create virtual table search using fts5(body, content=notes, content_rowid=id);
create trigger index_new after insert on notes begin insert into search (rowid, body) values (new.id, new.body); end;
create trigger index_old after delete on notes begin
    insert into search (search, rowid, body) values ('delete', old.id, old.body);
    insert into audit values ('deleted ' || old.body, strftime('%f', 'now'));
end;
create trigger index_both after update of body on notes begin
    insert into search (search, rowid, body) values ('delete', old.id, old.body);
    insert into search (rowid, body) values (new.id, new.body);
end;
create trigger stamp after update of token on notes begin
    update notes set touched = strftime('%f', 'now') where id = new.id;
end;
insert into notes (body) values ('fig'), ('plum');
"""


@pytest.fixture
async def site(make_site):
    return await make_site(grant=WRITES, hide=["salaries"])


@pytest.fixture
async def notes(make_site):
    return await make_site(NOTES, grant=WRITES)


async def propose(site, *statements, actor="ana"):
    site.model.will(call("execute_write_sql", database="data", statements=list(statements)))
    chat = await site.chat(actor)
    return chat, await chat.send("change it")


async def approve(chat, turn):
    [result] = (await chat.answer(turn.first("question"), True)).results
    return result


async def write(site, *statements):
    chat, turn = await propose(site, *statements)
    return chat, await approve(chat, turn)


def card(turn):
    return Markup(turn.first("question")["html"].replace("</td>", " ").replace("</th>", " ")).striptags()


async def test_the_card_counts_the_rows_and_no_means_no(make_site):
    site = await make_site("chinook", grant=WRITES)
    chat, turn = await propose(site, {"sql": "update Track set UnitPrice = 2 where AlbumId = :a", "params": {"a": 1}})
    for text in ("Track: 10 rows changed", "0.99 → 2", ":a = 1", "You can undo", "update-row"):
        assert text in card(turn) and text in turn.first("question")["text"]
    site.sql("update Genre set Name = 'x'")  # no lock is held while the user thinks
    assert (await chat.answer(turn.first("question"), False)).results[0]["cancelled"]
    assert site.sql("select count(*) from Track where UnitPrice = 2") == [(0,)]


@pytest.mark.parametrize(
    ("sql", "shown"),
    [
        ("delete from payments", "This removes every row of payments: all 120."),
        ("update payments set amount = 0 where id > 30", "This changes 90 of the 120 rows of payments."),
        ("drop table payments", "This drops the table payments, with its 120 rows."),
        ("alter table payments drop column amount", "This drops the column amount of payments, with its 120 values."),
        ("alter table vendors add column city text", "country text + city text"),
        ("update vendors set country = 9223372036854775801 where id = 1", "Brazil → 9223372036854775801"),
        (
            "insert or replace into vendors values (5, 'Acme', '<b>')",
            "1 row added, 1 row removed This includes the work of REPLACE.",
        ),
    ],
)
async def test_the_card_shows_the_damage_and_the_preview_leaves_no_trace(site, tmp_path, sql, shown):
    before = (tmp_path / "data.db").read_bytes()
    _, turn = await propose(site, sql)
    assert shown in card(turn) and "<b>" not in turn.first("question")["html"]
    assert (tmp_path / "data.db").read_bytes() == before


@pytest.mark.parametrize(
    ("statement", "problem"),
    [
        ("update vendors set name = 'Acme'", "UNIQUE constraint failed"),
        ("update vendors set name = :label", "No value was given for: :label"),
        ({"sql": "delete from vendors", "params": {"extra": 1}}, "no such parameter: :extra"),
        ("update vendors set name = :_actor_id", "Magic"),
        ('delete from vendors where "nmae" != 1', "Did you mean name?"),
        ('update vendors set name = "contry"', "Did you mean country?"),
        ("select 1", "only reads"),
        ("commit", "one transaction already"),
        ("attach 'x.db' as x", "ATTACH is not allowed"),
        ("pragma foreign_keys = 1", "PRAGMA is not allowed"),
        ("delete from vendors; delete from payments", "an item of its own"),
        ("create temp table t (a)", "temporary"),
        ("create trigger t after insert on vendors begin select 1; end", "Unsupported"),
        ("create view v as select 1", "need create-view"),
        ("update vendors set name = (select pay from salaries)", "need view-table on a table that you may not view"),
        ("insert into vendors (name) select 'x' from vendors natural join salaries", "need view-table"),
        ("alter table salaries rename to open_to_all", "need view-table"),
        ("insert into vendors (name) select name from sqlite_master", "not available"),
    ],
)
async def test_the_user_is_not_asked_about_a_batch_that_fails(site, statement, problem):
    _, turn = await propose(site, "update payments set amount = 0", statement)
    assert turn.all("question") == [] and problem in turn.results[0]["error"]
    assert turn.results[0]["failed_statement"] == 2 and site.sql("select min(amount) from payments") == [(1.5,)]


async def test_limits_and_immutable_databases(make_site):
    site = await make_site(grant=WRITES, settings={"write_seconds": 0.5, "max_change_rows": 100, "undo_rows": 10})
    assert "write_seconds" in (await propose(site, f"update vendors set name = ({FOREVER})"))[1].results[0]["error"]
    assert "max_change_rows" in (await propose(site, "delete from payments"))[1].results[0]["error"]
    for sql in ("delete from payments where id < 50", "drop table payments"):
        chat, turn = await propose(site, sql)
        assert "There will be no undo" in card(turn) and (await approve(chat, turn))["can_undo"] is False
        assert "undo_rows" in (await chat.send("/undo")).results[0]["error"]
    site.datasette.databases["data"].is_mutable = False
    assert "immutable" in (await propose(site, "delete from vendors"))[1].results[0]["error"]


async def test_stop_interrupts_a_preview(site, eventually):
    chat = await site.chat()
    sending = asyncio.create_task(chat.send(f"/sql update vendors set name = ({FOREVER})"))

    def is_locked():
        with closing(sqlite3.connect(site.files[0], timeout=0)) as connection:
            try:
                return not connection.execute("begin immediate")
            except sqlite3.OperationalError:
                return True

    await eventually(is_locked)
    await chat.post("/stop")
    assert "Nothing was written" in (await sending).results[0]["error"]
    assert (await write(site, "delete from payments where id = 1"))[1]["ok"]


async def test_results_events_and_sql_messages(site, plugin):
    events = []

    def track_event(event):
        events.append(event)

    plugin(track_event)
    chat = await site.chat()
    turn = await chat.send("/sql create table tags (name); insert into tags values ('a;b') returning rowid as n, name;")
    result = await approve(chat, turn)
    assert (result["statements_executed"], result["results"][1]["rows"]) == (2, [{"n": 1, "name": "a;b"}])
    [event] = events
    assert (event.name, event.actor, event.change_id) == ("agent-change", {"id": "ana"}, result["change_id"])
    assert event.properties()["tables"] == [{"table": "tags", "added": 1, "changed": 0, "removed": 0}]
    assert (await site.query("select * from tags"))["rows"] == [["a;b"]]
    assert (await chat.send("/sql drop table if exists absent")).results[0]["effect"] == []


async def test_two_writes_in_one_reply_are_asked_and_applied_in_order(site):
    batches = [["create table tags (name)"], ["insert into tags values ('a')"]]
    site.model.will(Reply(calls=[("execute_write_sql", {"database": "data", "statements": each}) for each in batches]))
    chat = await site.chat()
    [first] = (await chat.send("go")).all("question")
    [second] = (await chat.answer(first, True)).all("question")
    assert (await chat.answer(second, True)).text == "Done." and site.sql("select * from tags") == [("a",)]


async def test_permission_is_checked_again_at_apply(site):
    chat, turn = await propose(site, "delete from payments")
    site.datasette.config["permissions"]["delete-row"] = False
    assert "need delete-row on data/payments" in (await approve(chat, turn))["error"]
    assert site.sql("select count(*) from payments") == [(120,)]


@pytest.mark.parametrize(
    ("meanwhile", "is_asked_again"),
    [
        ("update vendors set country = 'Peru' where id = 2", True),
        ("update payments set amount = 1000 where id = 1", True),
        ("update vendors set country = 'Peru' where id = 1", False),
    ],
)
async def test_a_different_effect_is_asked_about_again(site, meanwhile, is_asked_again):
    sql = "update vendors set name = (select max(amount) from payments), country = datetime('now') where id = 2"
    chat, turn = await propose(site, sql)
    site.sql(meanwhile)
    turn = await chat.answer(turn.first("question"), True)
    assert (site.sql("select name from vendors where id = 2") == [("Birch",)]) == is_asked_again
    assert not is_asked_again or ("changed since" in card(turn) and (await approve(chat, turn))["ok"])


@pytest.mark.parametrize(
    "sql",
    [
        "insert into notes (body) values ('pear'), ('kiwi')",
        "update notes set token = 'x'",
        "delete from notes",
        "update notes set body = body || random()",
        "insert into audit select r, r from (select abs(random()) as r)",
        "insert into audit select * from (select random(), strftime('%f'))",
        "insert into notes (body) values ('fig') on conflict do update set touched = julianday()",
        "update notes set token = random(); alter table notes rename token to lot; update notes set body = body || '!'",
        "create table lots as select id, random() as lot from notes",
    ],
)
async def test_the_clock_and_chance_do_not_cause_a_second_question(notes, sql):
    chat, turn = await propose(notes, *sql.split(";"))
    assert "set when applied" in card(turn)
    await asyncio.sleep(0.005)
    if sql.startswith("insert into notes (body) values ('pear')"):
        notes.sql("insert into notes (body) values ('takes the next id')")
    assert (await approve(chat, turn))["ok"]


@pytest.mark.parametrize(
    "sql",
    [
        "insert into audit select * from (select body, id from notes) where date('now') > '2000'",
        "insert into audit select (select min(body) from notes where date('now') > '2000'), 'now'",
        "insert into audit select *, random() from (select body from notes)",
    ],
)
async def test_values_that_only_stand_near_the_clock_are_shown_and_compared(notes, sql):
    chat, turn = await propose(notes, sql)
    assert "fig" in card(turn) and card(turn).count("set when applied") == 2 * ("random" in sql)
    notes.sql("update notes set body = 'date' where id = 1")
    assert "changed since" in card(await chat.answer(turn.first("question"), True))


async def test_chance_in_disguise_is_applied_while_nobody_else_writes(notes, tmp_path):
    sql = "with r(v) as (select random()) insert into audit (what) select v from r"
    chat, turn = await propose(notes, sql)
    notes.sql("insert into audit values ('someone', 'else')")
    os.utime(tmp_path / "data.db", ns=(1, 1))  # long ago, so that the next write would show
    turn = await chat.answer(turn.first("question"), True)
    assert "changed since" in card(turn) and (await approve(chat, turn))["ok"]


async def test_search_indexes_stay_correct_through_changes_and_undos(notes):
    def words():
        notes.sql("insert into search (search, rank) values ('integrity-check', 1)")
        return notes.sql("select body from search('fig')")

    for sql in ("insert or replace into notes (id, body) values (1, 'pear')", "delete from notes", "drop table notes"):
        chat, result = await write(notes, sql)
        assert result["ok"] and (sql.startswith("drop") or words() == [])
        assert (await approve(chat, await chat.send("/undo")))["ok"]
        assert words() == [("fig",)]
    assert notes.sql("select count(*) from sqlite_master where type = 'trigger'") == [(4,)]
    for sql in ("delete from search", "drop table search_data"):
        assert (await propose(notes, sql))[1].results[0]["ok"] is False


async def test_what_triggers_do_is_shown_but_not_the_rows_of_a_hidden_table(make_site):
    site = await make_site(NOTES, grant=WRITES, hide=["audit"])
    assert "audit: 1 row added This includes the work of the trigger index_old. what at + deleted fig" in card(
        (await propose(site, "delete from notes where id = 1", actor="boss"))[1]
    )
    chat, turn = await propose(site, "delete from notes where id = 1")
    assert "A table that you may not view: 1 row added" in card(turn)
    told = str(
        [
            turn.events,
            await approve(chat, turn),
            (await site.datasette.client.get("/-/agent/changes", actor=chat.actor)).text,
        ]
    )
    assert "audit" not in told and "deleted fig" not in told


@pytest.mark.usefixtures("state")
async def test_undo_after_a_restart_and_redo(site):
    before = site.sql("select * from payments")
    chat, result = await write(
        site, "delete from payments where id > 100", "alter table payments drop column vendor_id"
    )
    await site.restart(chat)
    site.model.will(call("undo_change", change_id=result["change_id"]))
    turn = await chat.send("take that back")
    assert "payments: 20 rows added" in card(turn)
    undone = await approve(chat, turn)
    assert undone["undid"] == result["change_id"] and site.sql("select * from payments") == before
    assert "undone already" in (await chat.send(f"/undo {result['change_id']}")).results[0]["error"]
    await approve(chat, await chat.send(f"/undo {undone['change_id']}"))
    assert site.sql("select count(*), max(amount) from payments") == [(100, 150)]


@pytest.mark.parametrize(
    ("sql", "since", "named"),
    [
        (
            "update payments set amount = 0",
            "update payments set amount = 5 where id in (3, 4)",
            "2 rows of payments (id = 3; id = 4)",
        ),
        ("delete from vendors where id = 2", "insert into vendors values (2, 'New', null)", "vendors (id = 2)"),
        ("create table t (id integer primary key)", "insert into t values (9)", "t (id = 9)"),
        ("alter table vendors add column city", "update vendors set city = 'Oslo' where id = 2", "vendors (id = 2)"),
        ("alter table vendors drop column country", "update vendors set name = 'B' where id = 2", "vendors (id = 2)"),
        ("drop table vendors", "create table vendors (a)", "vendors is in use again"),
    ],
)
async def test_undo_refuses_to_overwrite_later_work(site, sql, since, named):
    chat, _ = await write(site, sql)
    site.sql(since)
    turn = await chat.send("/undo")
    assert turn.all("question") == [] and named in turn.results[0]["error"]


SHOP = """
create table tags (id integer primary key, place unique, parent references tags, version default 1);
create table tagged (tag references tags (id));
create table codes (code text primary key, n);
create table counts (name text primary key, n);
create view latest as select code from codes;
create trigger untag after delete on tags begin delete from tagged where tag = old.id; end;
create trigger bump after update of parent on tags begin update tags set version = version + 1 where id = new.id; end;
create trigger counted after insert on tagged begin replace into counts select 'tagged', count(*) from tagged; end;
create trigger uncounted after delete on tagged begin replace into counts select 'tagged', count(*) from tagged; end;
create trigger through instead of insert on latest begin insert into codes values (new.code, 0); end;
insert into tags (id, place) values (1, 1), (2, 2);
insert into tagged values (1), (2);
insert into codes values ('a', 1), ('b', 2);
insert into counts values ('other', 0);
"""


@pytest.fixture
async def shop(make_site):
    return await make_site(SHOP, grant=WRITES)


async def undo(chat, result):
    return await approve(chat, await chat.send(f"/undo {result['change_id']}"))


@pytest.mark.parametrize(
    "batch",
    [
        "create table next (id integer primary key, place text, parent references tags, version);"
        "insert into next select * from tags; drop table tags; alter table next rename to tags",
        "update tags set place = -place; update tags set place = 3 + place",
        "insert into tagged values (1)",
        "alter table codes add column kind default plain",
        "insert into latest values ('c')",
    ],
)
async def test_an_undo_leaves_the_database_as_it_was(shop, batch):
    def dump():
        tables = [shop.sql(f"select rowid, * from {name}") for name in ("tags", "tagged", "codes", "counts")]
        return tables, sorted(shop.sql("select name, replace(sql, '\"', '') from sqlite_master"))

    before = dump()
    chat, result = await write(shop, *batch.split(";"))
    after = dump()
    assert after != before and all(part["rowcount"] for part in result["results"])
    undone = await undo(chat, result)
    assert dump() == before
    await undo(chat, undone)
    assert dump() == after


@pytest.mark.usefixtures("state")
async def test_a_version_number_does_not_block_the_undo_of_earlier_changes(shop):
    changes = [await write(shop, f"update tags set parent = {parent} where id = 1") for parent in (1, 2)]
    for chat, result in reversed(changes):
        await undo(chat, result)
    assert shop.sql("select parent from tags") == [(None,), (None,)]


async def test_rows_are_known_by_their_primary_key_and_not_their_rowid(shop):
    chat, result = await write(shop, "delete from codes where code = 'b'")
    shop.sql("insert into codes values ('takes the rowid', 3), ('b', 4)")
    assert "1 row of codes (code = 'b')" in (await chat.send("/undo")).results[0]["error"]
    shop.sql("delete from codes where code = 'b'")
    await undo(chat, result)
    assert shop.sql("select * from codes order by n") == [("a", 1), ("b", 2), ("takes the rowid", 3)]


async def test_undo_needs_the_permissions_of_its_own_writes(site):
    chat, _ = await write(site, "delete from payments where id = 1")
    site.datasette.config["permissions"]["insert-row"] = False
    assert "need insert-row" in (await chat.send("/undo")).results[0]["error"]


@pytest.mark.usefixtures("state")
async def test_history_is_for_those_who_may_see_it_and_is_not_kept_for_ever(make_site):
    site = await make_site(
        grant=WRITES, hide=["salaries"], config={"permissions": {"execute-write-sql": {"id": ["ana", "boss"]}}}
    )
    chat, result = await write(site, "delete from payments where id < 4")
    boss, turn = await propose(site, "update salaries set pay = 1234567", actor="boss")
    secret = await approve(boss, turn)

    async def history(actor):
        return (await site.datasette.client.get("/-/agent/changes", actor={"id": actor})).text

    assert "payments: 3 rows removed" in await history("ana") and chat.id in await history("ana")
    assert "1234567" not in await history("ana") and "payments" not in await history("guest")
    assert len(re.findall("<article", await history("boss"))) == 2 and chat.id not in await history("boss")
    assert "no such change" in (await chat.send(f"/undo {secret['change_id']}")).results[0]["error"]
    await ledger.ledger_of(site.datasette).forget_older_than(0)
    assert "no such change" in (await chat.send(f"/undo {result['change_id']}")).results[0]["error"]


async def test_a_deferred_foreign_key_fails_in_the_preview(make_site, plugin):
    def prepare_connection(conn):
        conn.execute("pragma foreign_keys = 1")

    plugin(prepare_connection)
    site = await make_site(
        "create table a (id integer primary key, b references a deferrable initially deferred)", grant=WRITES
    )
    assert "FOREIGN KEY" in (await propose(site, "insert into a values (1, 2)"))[1].results[0]["error"]


async def test_each_undo_goes_a_step_further_back_and_a_redo_says_so(make_site):
    site = await make_site(grant=["execute-write-sql", "insert-row", "update-row", "delete-row"])
    chat = await site.chat()

    async def approve(message):
        question = (await chat.send(message)).first("question")
        result = (await chat.answer(question, True)).results[0]
        return question["prompt"].split()[0], *site.sql("select pay from salaries")[0], result["change_id"]

    await approve("/sql update salaries set pay = 1")
    await approve("/sql update salaries set pay = 2")
    *first, undo = await approve("/undo")
    *redone, _ = await approve(f"/undo {undo}")
    later = [(await approve("/undo"))[:2] for _ in range(2)]
    assert [first, redone, *later] == [["Undo", 1], ["Redo", 2], ("Undo", 1), ("Undo", 987654)]
    assert "no change to undo" in (await chat.send("/undo")).results[0]["error"]


@pytest.mark.parametrize(
    ("change", "shown"),
    [
        ("vendors set country = 'Brazil  '", "'Brazil' → 'Brazil␣␣'"),
        ("vendors set country = ' Brazil'", "'Brazil' → ' Brazil'"),
        ("payments set amount = '12,50'", "1.5 → '12,50'"),
        ("vendors set country = 'Chile'", "Brazil → Chile"),
    ],
)
async def test_the_card_spells_out_a_change_of_spaces_or_of_type(site, change, shown):
    _, turn = await propose(site, f"update {change} where id = 1")
    assert shown in turn.first("question")["text"]


async def test_returned_rows_are_shown_and_the_history_offers_to_redo_an_undo(site):
    chat, result = await write(site, "insert into vendors (name) values ('<Cedar>') returning id, name")
    assert "<th>name</th>" in result["_html"] and "<td>3</td><td>&lt;Cedar&gt;</td>" in result["_html"]
    await approve(chat, await chat.send("/undo"))
    history = (await site.datasette.client.get("/-/agent/changes", actor={"id": "ana"})).text
    assert re.findall(r'<button class="agent-button">(\w+)', history) == ["Redo"]


@pytest.mark.parametrize(
    ("grant", "sql", "lacking"),
    [
        (["delete-row"], "delete from vendors where id = 1", "insert-row"),
        (["delete-row", "insert-row"], "delete from vendors where id = 1", None),
        (["create-table"], "create table t (a)", "drop-table"),
        (["create-table", "drop-table"], "create table t (a)", None),
        (["create-table", "drop-table"], "create table t as select 1", "delete-row"),
        (["drop-table", "delete-row", "insert-row"], "drop table payments", "create-table"),
        (["drop-table", "delete-row", "insert-row", "create-table"], "drop table payments", None),
        (["create-view"], "create view v as select 1", "drop-view"),
        (["alter-table"], "alter table payments drop column amount", None),
    ],
)
async def test_the_card_promises_only_an_undo_that_its_reader_may_make(make_site, grant, sql, lacking):
    chat, turn = await propose(await make_site(grant=["execute-write-sql", *grant]), sql)
    assert (f"needs {lacking}," if lacking else "You can undo") in turn.first("question")["text"]
    assert (await approve(chat, turn))["can_undo"] == (not lacking)
    undo = await chat.send("/undo")
    assert f"need {lacking}" in undo.results[0]["error"] if lacking else undo.first("question")


async def test_a_command_that_does_not_exist_costs_no_model_call(site):
    path = f"/-/agent/{(await site.chat()).id}/stream"
    response = await site.datasette.client.post(path, json={"message": "/help"}, actor={"id": "ana"})
    assert response.status_code == 400 and "/sql" in response.json()["error"] and not site.model.requests


async def test_a_change_deep_in_a_text_or_a_blob_shows_on_the_card(make_site):
    site = await make_site(f"create table t (a, b); insert into t values ('{'word ' * 200}Rim.', x'01')", grant=WRITES)
    _, turn = await propose(site, "update t set a = replace(a, 'Rim', 'Sea'), b = x'02'")
    assert re.search(r"….{60}Rim\. → ….{60}Sea\. +<BLOB: 1 bytes> → <BLOB: 1 other", turn.first("question")["text"])


async def test_a_view_in_the_way_of_a_rebuild_and_a_locked_file_are_explained(make_site):
    site = await make_site("create table t (a); create view v as select a from t", grant=WRITES)
    _, turn = await propose(site, "create table n (a)", "drop table t", "alter table n rename to t")
    assert "Drop the views that read it first" in turn.results[0]["error"]
    database = site.datasette.get_database("data")
    await database.execute_write_fn(lambda connection: connection.execute("pragma busy_timeout = 0"), transaction=False)
    for lock in ("immediate", "exclusive"):
        with closing(sqlite3.connect(site.files[0])) as other:
            other.execute(f"begin {lock}")
            _, turn = await propose(site, "insert into t values (1)")
        assert "locked by another writer" in turn.results[0]["error"]


async def test_a_write_wrapper_that_fails_after_the_commit_does_not_hide_the_change(site, plugin):
    def write_wrapper(database):
        def wrapper(conn):
            yield
            raise RuntimeError("too late")

        return wrapper if database == "data" else None

    plugin(write_wrapper)
    _, result = await write(site, "delete from payments where id = 1")
    assert result["effect"] == ["payments: 1 row removed"] and site.sql("select min(id) from payments") == [(2,)]
