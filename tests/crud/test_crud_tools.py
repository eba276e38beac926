import enum
import json
import uuid
from datetime import date, datetime
from decimal import Decimal

import pytest
from crud_support import PEOPLE, Tools, sqlite_engine
from sqlalchemy import JSON, Numeric, create_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

from datasette_agent.crud import Change, db_tools


def test_reads_are_paged_and_ordered(make_engine):
    tools = Tools(make_engine(PEOPLE), max_rows=2)
    assert tools.read("people", "age > 60", ["name"], "desc(age)") == {
        "rows": [{"name": "50%_off"}, {"name": "Grace"}],
        "total": 4,
        "truncated": True,
    }
    assert tools.read("people", "age > 60", ["id"], offset=2) == {
        "rows": [{"id": 20}, {"id": 28}],
        "total": 4,
        "truncated": False,
    }
    assert tools.read("people", "age > 60", offset=9) == {"rows": [], "total": 4, "truncated": False}
    assert tools.read("people", "", ["age"], "age", 38)["rows"] == [{"age": None}] * 2


def test_create_update_and_delete(make_engine):
    tools = Tools(make_engine(PEOPLE))
    assert tools.create("people", {"name": "Ada", "login count": 3, "order": 1}) == {"key": {"id": 41}}
    assert tools.update("people", "name == 'Ada'", '{"age": 36, "order": null}') == {"count": 1}
    assert tools.ids("age == 36 & is.na(order) & `login count` == 3") == [41]
    assert tools.create("people", {}) == {"key": {"id": 42}}
    assert tools.delete("people", "id > 40") == {"count": 2}
    assert tools.delete("people", "id > 40") == {"count": 0}
    assert tools.read("people")["total"] == 40


def test_bad_arguments_name_their_cause_and_change_nothing(make_engine):
    tools = Tools(make_engine(PEOPLE))
    before = tools.read("people")
    for result, cause in [
        (tools.read("peple"), "Did you mean people"),
        (tools.read("people", {"age": 3}), "filter must be text"),
        (tools.read("people", offset=-1), "offset"),
        (tools.read("people", order="age desc"), "desc(x)"),
        (tools.create("people", "{"), "not valid JSON"),
        (tools.create("people", "[" * 100_000), "not valid JSON"),
        (tools.create("people", [{"age": 1}]), "one object"),
        (tools.create("people", {"age": 1.5}), "whole number"),
        (tools.create("people", {"age": "old"}), "takes a number"),
        (tools.create("people", {"name": ["a"]}), "takes text"),
        (tools.update("people", "id == 1", {}), "no column"),
        (tools.update("people", None, {"age": 1}), "needs a filter"),
        (tools.delete("people", "n() > 0"), "needs a filter"),
        (tools.delete("people", "max(id) > 0"), "needs a filter"),
        (tools.update("people", "id > 30", {"id": 99}), "unique"),
    ]:
        assert cause.lower() in result["error"].lower()
    assert tools.read("people") == before


def test_a_table_without_a_key(make_engine):
    tools = Tools(make_engine("CREATE TABLE t (a INTEGER); INSERT INTO t VALUES (1), (1), (2)"), approve=bool)
    assert tools.create("t", {"a": 3}) == {"key": None}
    assert tools.update("t", "a == min(a, na.rm = TRUE)", {"a": 5}) == {"count": 2}
    assert tools.delete("t", "a == 2") == {"count": 1}
    assert tools.read("t", order="a")["rows"] == [{"a": 3}, {"a": 5}, {"a": 5}]


def test_a_summary_sees_the_table_as_it_was_before_the_write(make_engine):
    tools = Tools(make_engine("CREATE TABLE t (id INTEGER PRIMARY KEY, a INT); INSERT INTO t VALUES (1, 9), (2, 5)"))
    assert tools.update("t", "id == 1 | a == max(a, na.rm = TRUE)", {"a": 0}) == {"count": 1}


@pytest.mark.parametrize("options", [{}, {"isolation_level": "AUTOCOMMIT"}])
def test_approve_sees_the_rows_before_the_commit(make_engine, options):
    engine, seen, answers = make_engine(PEOPLE, **options), [], [False, False, None, True]
    watcher = Tools(engine)

    def approve(change):
        seen.append((change, watcher.ids("age == 100")))
        return answers.pop(0)

    tools = Tools(engine, approve=approve)
    [row] = tools.read("people", "age == 100")["rows"]
    assert "not approved" in tools.create("people", {"age": 100})["error"]
    assert "not approved" in tools.update("people", "age == 100", {"age": 1})["error"]
    assert "not approved" in tools.delete("people", "age == 100")["error"]
    assert tools.delete("people", "age == 100") == {"count": 1}
    assert [committed for _, committed in seen] == [[28]] * 4
    assert seen[0][0].rows[0]["age"] == 100
    assert seen[1][0] == Change("update", "people", [row], {"age": 1})
    assert watcher.ids("age == 100") == []


def test_an_approve_that_raises_or_is_async_does_not_count_as_yes(make_engine):
    async def refuse(change):
        return False

    engine = make_engine(PEOPLE)
    with pytest.raises(ZeroDivisionError):
        Tools(engine, approve=lambda change: 1 / 0).delete("people", "id > 0")
    assert "not approved" in Tools(engine, approve=refuse).delete("people", "id > 0")["error"]
    assert Tools(engine).read("people")["total"] == 40


def test_what_is_not_exposed_cannot_be_reached(make_engine):
    engine = make_engine(PEOPLE + "CREATE TABLE vault (a INT); CREATE UNIQUE INDEX u ON people (age, email);")
    tools = Tools(engine, exclude=["vault", "people.email"])
    for result in (
        tools.read("vault"),
        tools.read("people", "is.na(email)"),
        tools.read("people", "if_any(c(email), is.na)"),
        tools.read("people", columns=["email"]),
        tools.read("people", order="email"),
        tools.update("people", "id == 1", {"email": "x"}),
        tools.create("people", {"email": "x"}),
    ):
        assert result["error"].startswith("Unknown")
    told = json.dumps([tools.read("people"), tools.read("x"), tools.functions["db_read"].__doc__])
    assert "email" not in told and "vault" not in told


def test_an_error_does_not_quote_a_hidden_column(make_engine):
    engine = make_engine("CREATE TABLE t (a INT CHECK (a > 0), pin TEXT); INSERT INTO t VALUES (1, 'hush')")
    error = Tools(engine, exclude="t.pin").update("t", "a == 1", {"a": 0})["error"]
    assert "check" in error.lower() and "hush" not in error


def test_sources_and_options_are_checked(make_engine):
    engine = make_engine(PEOPLE + "CREATE VIEW old AS SELECT id FROM people WHERE age > 70;")
    assert Tools(engine, tables=["old"]).read("old", "id > 13")["rows"] == [{"id": 28}]
    assert "Unknown table" in Tools(engine).read("old")["error"]
    assert [tool.__name__ for tool in db_tools(engine, read_only=True)] == ["db_read"]
    for options in ({"tables": []}, {"exclude": ["people"]}, {"exclude": ["people.emial"]}, {"max_rows": 0}):
        with pytest.raises(ValueError):
            db_tools(engine, **options)
    with pytest.raises(ValueError, match="one SQLAlchemy Engine"):
        db_tools()


def test_a_read_only_engines_error_goes_to_the_model(tmp_path):
    sqlite_engine(tmp_path / "a.db", PEOPLE)
    tools = Tools(create_engine(f"sqlite:///file:{tmp_path}/a.db?mode=ro&uri=true"))
    assert "readonly" in tools.delete("people", "id == 1")["error"]
    assert tools.ids("id == 1") == [1]


def test_a_statement_is_stopped_at_the_time_limit(make_engine):
    endless = "CREATE VIEW v AS WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n) SELECT id FROM n"
    assert "time" in Tools(make_engine(endless), tables="v", time_limit=0.05).read("v", "id < 0")["error"]


def test_dates_decimals_and_large_integers_keep_their_value(make_engine):
    engine = make_engine("CREATE TABLE t (id BIGINT PRIMARY KEY, price NUMERIC(30, 2), day DATE, at TIMESTAMP)")
    tools = Tools(engine)
    row = {"id": 2**53 + 1, "price": 19.99, "day": "2024-02-29", "at": "2024-02-29T10:00:00.123456"}
    assert tools.create("t", row) == {"key": {"id": 2**53 + 1}}
    assert tools.create("t", {"id": 2**53}) == {"key": {"id": 2**53}}
    assert tools.read("t", f"id == {2**53 + 1}")["rows"] == [row]
    assert "does not fit" in tools.create("t", {"id": 1, "day": "2023-02-29"})["error"]
    result = tools.update("t", "price == 19.99", '{"price": 12345678901234567890.12}')
    if engine.dialect.name == "sqlite":
        assert "would round" in result["error"]
    else:
        assert tools.read("t", "price > 1", ["price"])["rows"] == [{"price": "12345678901234567890.12"}]
        assert "2 decimal places" in tools.update("t", "price > 1", {"price": 1.005})["error"]


def test_orm_classes(make_engine):
    class Base(DeclarativeBase):
        pass

    class Size(enum.Enum):
        small = 1

    class Order(Base):
        __tablename__ = "orders"
        id: Mapped[uuid.UUID] = mapped_column(primary_key=True, default=uuid.uuid4)
        price: Mapped[Decimal] = mapped_column(Numeric(10, 2))
        day: Mapped[date]
        at: Mapped[datetime]
        size: Mapped[Size]
        paid: Mapped[bool]
        extra = mapped_column(JSON)

    Base.metadata.create_all(engine := make_engine(PEOPLE))
    tools = Tools(engine, Order)
    row = {"price": 0.1, "day": "2024-02-29", "size": "small", "paid": True, "extra": {"a": [1.5]}}
    key = tools.create("orders", json.dumps(row | {"at": "2024-02-29T10:00:00+02:00"}))["key"]
    found = tools.read("orders", f"id == '{key['id']}' & paid & size == 'small' & at == '2024-02-29 08:00:00'")
    assert found["rows"] == [key | row | {"at": "2024-02-29T08:00:00"}]
    with Session(engine) as session:
        order = session.get(Order, uuid.UUID(key["id"]))
        assert (order.price, order.day, order.size) == (Decimal("0.10"), date(2024, 2, 29), Size.small)
    assert "Unknown table" in tools.read("people")["error"]


def test_the_schema_in_the_description_has_a_budget(tmp_path):
    def description(count):
        script = "".join(f"CREATE TABLE table_{n} (id INTEGER PRIMARY KEY, `a b` TEXT NOT NULL);" for n in range(count))
        return db_tools(sqlite_engine(tmp_path / f"{count}.db", f"BEGIN; {script} COMMIT"))[0].__doc__.split("Tables:")[
            1
        ]

    assert description(1) == "\ntable_0(id integer key, `a b` text not null)"
    assert "table_299" in (some := description(300)) and "Read a table" in some and len(some) <= 6000
    assert "more tables" in (many := description(700)) and len(many) <= 6000
