"""What a change breaks without touching it."""

import random
import sqlite3
from contextlib import closing

import pytest

from datasette_agent.testing import call

WRITES = ["execute-write-sql", "insert-row", "update-row", "delete-row", "create-table", "alter-table", "drop-table"]
SCRIPT = """
create table orders (id integer primary key, code text unique, note);
create table lines (id integer primary key, order_id references orders, amount);
create table salaries (order_id references orders);
create table parts (a, b, primary key (a, b)) without rowid;
create table uses (a text, b, code references Orders (CODE), foreign key (a, b) references parts);
create view totals as select sum(amount) from lines;
create view doubled as select * from totals;
create view long_broken as select * from nowhere;
insert into orders values (1, 'a', ''), (2, 'b', ''), (3, 'c', '');
insert into lines values (1, 1, 5), (2, 1, 6), (3, 2, 7), (4, 99, 8), (5, null, 9);
insert into salaries values (3);
insert into parts values ('x', 1), ('x', 2);
insert into uses values ('x', 1, 'b');
"""


@pytest.fixture
async def site(make_site):
    return await make_site(SCRIPT, grant=[*WRITES, "drop-view"], hide=["salaries"])


async def warnings(site, sql):
    question = (await (await site.chat()).send(f"/sql {sql}")).first("question")
    lines = question["text"].splitlines()
    return [line.removeprefix("WARNING: This ") for line in lines if "This leaves" in line or "This breaks" in line]


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("delete from orders where id = 1", ["leaves 2 rows of lines with no match in orders."]),
        ("update orders set code = 'z' where id = 2", ["leaves 1 row of uses with no match in orders."]),
        ("insert into lines (order_id) values (7), (1), (null)", ["leaves 1 row of lines with no match in orders."]),
        ("delete from parts where b = 1", ["leaves 1 row of uses with no match in parts."]),
        ("drop table parts", ["leaves 1 row of uses with no match in parts."]),
        ("drop table lines", ["breaks 2 views: doubled, totals."]),
        ("drop view totals", ["breaks 1 view: doubled."]),
        ("update lines set amount = 0", []),  # the orphan that was there is no news
        ("delete from orders where id = 3", []),  # nothing is told of a hidden table
        ("delete from orders where id = 1; delete from lines where order_id = 1", []),
        ("drop view doubled; drop view totals; drop table lines", []),
        ("delete from parts; create index i on lines (amount); delete from uses", []),
    ],
)
async def test_the_card_warns_of_orphans_and_broken_views(site, sql, expected):
    assert await warnings(site, sql) == expected


async def test_the_count_is_that_of_sqlites_own_check(site):
    chance, before = random.Random(3), set(site.sql("pragma foreign_key_check(lines)"))
    for _ in range(25):
        a, b = chance.randint(1, 5), chance.randint(4, 9)
        sql = chance.choice(
            [
                f"delete from orders where id <= {a}",
                f"update orders set id = id + {b} where id <= {a}",
                f"update lines set order_id = order_id + {a}, amount = 0 where id < 4",
                f"insert into lines (order_id) values ({a}), ('{b}'), ('{a}')",
            ]
        )
        with closing(sqlite3.connect(":memory:")) as oracle:
            oracle.executescript(SCRIPT + sql)
            new = len(set(oracle.execute("pragma foreign_key_check(lines)")) - before)
        found = [int(line.split()[1]) for line in await warnings(site, sql) if "of lines" in line]
        assert found == [new] * bool(new), sql


async def test_rows_that_come_to_depend_on_it_meanwhile_are_asked_about_and_the_model_hears(site):
    site.model.will(call("execute_write_sql", database="data", statements=["delete from orders where id = 3"]))
    chat = await site.chat()
    question = (await chat.send("Drop it")).first("question")
    site.sql("insert into lines (order_id) values (3)")
    [result] = (await chat.answer((await chat.answer(question, True)).first("question"), True)).results
    assert result["warning"] == "This leaves 1 row of lines with no match in orders."
