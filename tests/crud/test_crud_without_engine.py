import sqlite3
from contextlib import closing

import pytest
from crud_support import EVENTS, PEOPLE, cases

from datasette_agent.crud import Catalog, CrudError, register_functions, sqlite_sql, sqlite_table


@pytest.fixture
def db():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(PEOPLE + EVENTS)
        register_functions(connection)
        yield connection


def catalog_of(db, *names):
    def table(name):
        info = db.execute("SELECT name, type, pk FROM pragma_table_info(?)", [name]).fetchall()
        return sqlite_table(name, [row[:2] for row in info], [row[0] for row in info if row[2]])

    return Catalog(map(table, names))


def test_the_sql_text_picks_rs_rows_with_plain_values(db):
    catalog, answered = catalog_of(db, "people", "events"), 0
    for case in cases("edge_cases"):
        try:
            sql = sqlite_sql(catalog.read(case["table"], case["filter"], ["id"]).rows)
        except CrudError:
            continue
        assert {type(value) for value in sql.parameters.values()} <= {int, float, str}
        assert [id for (id,) in db.execute(*sql)] == case["dplyr"], case["filter"]
        answered += 1
    assert answered > 500


@pytest.mark.parametrize("name", ["a b", "returning", 'q"uote', "a:b", "50%", "param_1", "$0", "x.y", "%(a)s"])
def test_writes_with_awkward_names(db, name):
    quoted = '"' + name.replace('"', '""') + '"'
    db.execute(f"CREATE TABLE {quoted} (id INTEGER PRIMARY KEY, {quoted} TEXT, other DATE DEFAULT 'kept')")
    catalog = catalog_of(db, name)
    assert db.execute(*sqlite_sql(catalog.create(name, {name: "a"}))).fetchall() == [(1,)]
    assert db.execute(*sqlite_sql(catalog.update(name, f"`{name}` == 'a'", {name: "b"}))).rowcount == 1
    read = catalog.read(name)
    assert read.result(db.execute(*sqlite_sql(read.rows)).fetchall(), 1)["rows"] == [
        {"id": 1, name: "b", "other": "kept"}
    ]
    assert db.execute(*sqlite_sql(catalog.delete(name, f"`{name}` == 'b'"))).rowcount == 1
    assert db.execute(*sqlite_sql(read.total)).fetchall() == [(0,)]


def test_a_key_is_left_to_sqlite(db):
    db.execute("CREATE TABLE t (a TEXT DEFAULT 'x', b TEXT DEFAULT 'y', PRIMARY KEY (a, b)) WITHOUT ROWID")
    assert db.execute(*sqlite_sql(catalog_of(db, "t").create("t", {"b": "z"}))).fetchall() == [("x", "z")]


@pytest.mark.parametrize(
    ("table", "filter"),
    [
        ("people", "id == 3"),
        ("people", "age > 90"),
        ("people", "30 == age & grepl('a', name)"),
        ("people", "between(age, 3, 5)"),
        ("people", "age %in% c(3, 5)"),
        ("people", "age %in% 3:5"),
        ("people", "is.na(age)"),
        ("people", "name == 'Kent' | age == 3"),
        ("people", "joined >= '2024-01-01'"),
        ("events", "day >= as.Date('2024-03-01') - days(7)"),
    ],
)
def test_simple_filters_use_an_index(db, table, filter):
    for indexed in ("people (age)", "people (name)", "people (joined)", "events (day)"):
        db.execute(f'CREATE INDEX "{indexed}" ON {indexed}')
    catalog = catalog_of(db, table)
    read = catalog.read(table, filter)
    for text, parameters in map(sqlite_sql, (read.rows, read.total, catalog.delete(table, filter))):
        plan = str(db.execute(f"EXPLAIN QUERY PLAN {text}", parameters).fetchall())
        assert "SEARCH" in plan and "SCAN" not in plan, text


def test_the_functions_replace_none_of_sqlites(db):
    listing = "SELECT name FROM pragma_function_list WHERE NOT builtin"
    with closing(sqlite3.connect(":memory:")) as bare:
        added = set(db.execute(listing)) - set(bare.execute(listing))
    assert added and all(name.startswith("dplyr_") for (name,) in added)
