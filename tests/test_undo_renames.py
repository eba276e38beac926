"""What becomes of keys, views and triggers that were made after a rename, when it is undone."""

import pytest
from support.databases import undo_of_last

from datasette_agent.testing import call

WRITES = ["execute-write-sql", "insert-row", "update-row", "delete-row", "create-table", "alter-table", "drop-table"]
TAGS = """
create table tags (id integer primary key, parent references tags);
create table tagged (tag references tags);
insert into tags values (1, null), (2, 1);
"""
LATER = [
    "create table later (tag references {0} (id))",
    "create view listed as select id from {0}",
    "create trigger added after insert on later begin insert or ignore into {0} (id) values (new.tag); end",
]


def rebuilt(parent):
    return [
        f"create table next (id integer primary key, parent references {parent}, name text)",
        "insert into next select *, 'new' from tags",
    ]


async def approved(chat, message):
    turn = await chat.send(message)
    [result] = (await chat.answer(turn.first("question"), True)).results
    assert result["ok"], result


def schema(site):
    return dict(site.sql("""select name, replace(replace(sql, '"', ''), '`', '') from sqlite_master"""))


@pytest.mark.parametrize(
    ("batch", "name"),
    [
        ([*rebuilt("tags"), "drop table tags", "alter table next rename to tags"], "tags"),
        ([*rebuilt("next"), "drop table tags", "alter table next rename to tags"], "tags"),
        ([*rebuilt("next"), "alter table tags rename to old", "alter table next rename to tags"], "tags"),
        (["alter table tags rename to old", "create table tags (id integer primary key)"], "tags"),
        (["alter table tags rename to labels"], "labels"),
    ],
)
async def test_what_came_later_ends_up_with_the_table_that_the_undo_brings_back(make_site, batch, name):
    site = await make_site(TAGS, grant=WRITES)
    before, chat = schema(site), await site.chat("ana")
    site.model.will(call("execute_write_sql", database="data", statements=batch))
    await approved(chat, "change it")
    for sql in LATER:
        site.sql(sql.format(name))
    after = schema(site)
    later = {key: after[key].replace(name, "tags") for key in ("later", "listed", "added")}
    for expected in (before | later, after, before | later):  # undo, redo, undo
        await approved(chat, await undo_of_last(chat))
        assert schema(site) == expected
    site.sql("insert into later values (3)")
    assert site.sql("select * from listed") == [(1,), (2,), (3,)]
