"""Hints, limits, and databases whose own rules differ from R's."""

import re
from pathlib import Path

import pytest
from crud_support import EVENTS, PEOPLE, Tools, postgres_engine, sqlite_engine

from datasette_agent.crud.filters import FUNCTIONS

# Importing Datasette makes sqlite3 report each error that a SQL function raises, and here some are meant to.
pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
DOCS = (Path(__file__).parents[2] / "docs" / "filters.md").read_text()


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    return Tools(sqlite_engine(tmp_path_factory.mktemp("crud") / "people.db", PEOPLE + EVENTS))


@pytest.mark.parametrize(
    ("filter", "hint"),
    [
        ("Age > 30", "Did you mean age"),
        ("name == Kent", "quotes"),
        ("login count > 5", "backticks"),
        ("age = 30", "age =="),
        ("balance<-5", "x < -5"),
        ("18 < age < 65", "between"),
        ("age > 30 AND id > 1", "&"),
        ("age IS NULL", "is.na"),
        ("str_detec(name, 'a')", "Did you mean str_detect"),
        ("grepl('a', name, ignorecase = TRUE)", "ignore.case"),
        (r"grepl('\d', name)", "double the backslash"),
        ("grepl('*a', name)", "repeat"),
        ("grepl('(?=a)', name)", "perl = TRUE"),
        (r"grepl('\\W{2}', name)", "miscounts"),
        ("max(age, score) > 1", "pmax"),
        ("year(note) == 2020", "YYYY-MM-DD"),
        ("as.Date(joined) > '01/02/2020'", "YYYY-MM-DD"),
        ("name == 'a\0'", "not text"),
        ("name == '\ud800'", "not text"),
        pytest.param("id == 1 | " * 10_000, "10,000 characters", id="long"),
        pytest.param("!" * 320 + "active", "32 deep", id="deep"),
        ("score %in% 1:1e9", "2,000 values"),
        pytest.param("id %in% " + "abs(" * 20 + "1:2000" + ")" * 20, "too large", id="much work"),
        pytest.param("na_if(" * 30 + "age" + ", 1)" * 30 + " > 1", "too much SQL", id="much SQL"),
        ("grepl('((a{200}){200}){200}', name)", "repeats or nests"),
        pytest.param(f"grepl('{'(' * 400}a{')' * 400}', name)", "repeats or nests", id="deep pattern"),
    ],
)
def test_a_refusal_names_its_cause(tools, filter, hint):
    assert hint in tools.read("people", filter)["error"]


def test_long_filters_below_the_limits_work(make_engine):
    tools = Tools(make_engine(PEOPLE))
    assert tools.ids(" | ".join(f"id == {n}" for n in range(39, 539))) == [39, 40]
    assert tools.ids(f"id %in% c({','.join(map(str, range(39, 2039)))})") == [39, 40]
    assert tools.ids("id %in% 39:1e15") == [39, 40]
    assert tools.ids("(" * 2000 + "id == 1" + ")" * 2000) == [1]


def test_a_pattern_that_backtracks_for_ever_is_stopped(tmp_path):
    script = f"CREATE TABLE t (id INTEGER, s TEXT); INSERT INTO t VALUES (1, '{'a' * 80}!')"
    assert "backtracks" in Tools(sqlite_engine(tmp_path / "t.db", script)).ids("grepl('^(a|aa)+$', s)", "t")


def test_text_that_looks_like_sql_stays_text(make_engine):
    tools, note = Tools(make_engine(PEOPLE)), "x' OR 1=1 -- :name %s %(a)s $0 ?"
    key = tools.create("people", {"note": note})["key"]["id"]
    assert tools.ids(f'note == "{note}"') == tools.ids(f'grepl("{note}", note, fixed = TRUE)') == [key]


def test_sqlites_collations_and_stray_values_pick_no_extra_rows(tmp_path):
    script = """CREATE TABLE t (id INTEGER PRIMARY KEY, name TEXT COLLATE NOCASE, n INTEGER, at DATETIME, loose);
        INSERT INTO t VALUES (1, 'kent', 40, '2024-01-01T23:30:00-05:00', 30), (2, 'KENT', '', 'soon', '30'),
            (3, x'ff', 'many', '2024-01-01 23:30:00', 'a')"""
    tools = Tools(sqlite_engine(tmp_path / "t.db", script))
    for filter in ("name == 'kent'", "name %in% c('kent', 'x')", "n > 30", "!(n < 30)", "at >= '2024-01-02'"):
        assert tools.ids(filter, "t") == [1], filter
    assert tools.ids("n == ''", "t") == [2]
    assert tools.ids("tolower(name) == 'kent'", "t") == [1, 2]
    assert tools.ids("loose == 30", "t") == tools.ids("loose == '30'", "t") == [1, 2]


def test_postgresqls_own_types_pick_no_extra_rows(crud_postgres_url):
    key = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
    script = f"""CREATE TYPE mood AS ENUM ('sad', 'glad');
        CREATE TABLE t (id int, x float8, small real, mood mood, u uuid, at timestamptz, exact numeric, j jsonb);
        INSERT INTO t VALUES (1, 1, 0.1, 'glad', '{key}', '2024-01-01 23:30-05', 12345678901234567890.01, '1'),
            (2, 'NaN', 0.2, 'sad', NULL, '2024-01-01 23:30Z', 12345678901234567890.02, NULL)"""
    tools = Tools(engine := postgres_engine(crud_postgres_url, script))
    for filter in (
        *("x > 0", "!is.na(x)", "small == 0.1", "mood == 'glad'", "mood %in% c('glad', 'mad')", f"u == '{key}'"),
        *("day(at) == 2", "at >= '2024-01-02'", "exact == 12345678901234567890.01", "!is.na(j)"),
    ):
        assert tools.ids(filter, "t") == [1], filter
    assert "Expected text" in tools.ids("nchar(u) > 1", "t")
    engine.dispose()


def test_the_docs_list_exactly_the_functions():
    listed = re.findall(r"`([\w.]+\(.*?\))`", DOCS.split("| Group | Functions |")[1].split("\n\n")[0])
    assert sorted(listed) == sorted(f.signature for name, f in FUNCTIONS.items() if name[0].isalpha())
    assert [name for name in FUNCTIONS if not name[0].isalpha() and f"`{name}`" not in DOCS.replace("\\|", "|")] == []


def test_the_docs_refusals_and_their_replacements_hold(tools):
    pairs = re.findall(r"^\| `(.+?)` \| .+? \| `(.+)` \|$", DOCS.split("## What is refused")[1], re.M)
    assert pairs
    for refused, instead in pairs:
        assert "error" in tools.read("people", refused)
        assert tools.read("people", instead.replace("\\|", "|"))["total"] > 0
