"""What db_read costs over plain SQL that gives the same page and total, and what the tools that write cost.

Usage: python bench/crud.py [--rows N] [--url URL]

The default is a temporary SQLite file. With the URL of a PostgreSQL database, it makes and drops the table crud_bench.
"""

import argparse
import json
import statistics
import tempfile
import time

from sqlalchemy import create_engine, event

from datasette_agent.crud import db_tools

CASES = {
    "id == 5000": "id = 5000",
    "name == 'name 5000'": "name = 'name 5000'",
    "age %in% c(30, 31)": "age IN (30, 31)",
    "age > 97 & score > 50": "age > 97 AND score > 50",
    "day == '2020-03-01'": "day = '2020-03-01'",
    "score / 2 > 49": "score / 2 > 49",
    "age > mean(age, na.rm = TRUE) + 48": "age > (SELECT avg(age) FROM crud_bench) + 48",
    "tolower(name) == 'name 5000'": "lower(name) = 'name 5000'",
    "grepl('999$', name)": "name LIKE '%%999'",
}
DAYS = {"sqlite": "date('2020-01-01', (i %% 1500) || ' days')", "postgresql": "DATE '2020-01-01' + i %% 1500"}


def fill(engine, rows):
    day = DAYS[engine.dialect.name]
    run(
        engine,
        "CREATE TABLE crud_bench (id INTEGER PRIMARY KEY, name TEXT, age INTEGER, score DOUBLE PRECISION, day DATE)",
        f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows}) "
        f"INSERT INTO crud_bench SELECT i, 'name ' || i, i %% 100, i %% 997 / 10.0, {day} FROM n",
        *(f"CREATE INDEX crud_bench_{column} ON crud_bench ({column})" for column in ("name", "age", "day")),
        "ANALYZE crud_bench",
    )


def run(engine, *statements):
    with engine.begin() as connection:
        for statement in statements:
            result = connection.exec_driver_sql(statement % () if engine.dialect.name == "sqlite" else statement)
        return result.all() if result.returns_rows else None


def timed(work, *arguments):
    """The median of five runs, in milliseconds, and the result."""
    times = []
    for _ in range(5):
        started = time.perf_counter()
        result = work(*arguments)
        times.append((time.perf_counter() - started) * 1000)
    return statistics.median(times), result


def plain(engine, where):
    page = run(engine, f"SELECT * FROM crud_bench WHERE {where} ORDER BY id LIMIT 100")
    total = len(page) if len(page) < 100 else run(engine, f"SELECT count(*) FROM crud_bench WHERE {where}")[0][0]
    return [row.id for row in page], total


def uses_index(engine, statement, parameters):
    explain = "EXPLAIN QUERY PLAN" if engine.dialect.name == "sqlite" else "EXPLAIN"
    with engine.connect() as connection:
        plan = str(connection.exec_driver_sql(f"{explain} {statement}", parameters).all())
    return "SEARCH" in plan or "Index Cond" in plan


def measure(engine):
    [db_read] = db_tools(engine, tables="crud_bench", read_only=True)
    sent = []
    event.listen(engine, "before_cursor_execute", lambda _, __, *statement: sent.append(statement[:2]))
    print("| Filter | Rows | Plain SQL, ms | db_read, ms | Index |\n|---|--:|--:|--:|---|")
    for filter, where in CASES.items():
        plain_time, expected = timed(plain, engine, where)
        tool_time, answer = timed(db_read, "crud_bench", filter)
        result = json.loads(answer)
        assert ([row["id"] for row in result["rows"]], result["total"]) == expected, filter
        last = next(statement for statement in reversed(sent) if "crud_bench" in statement[0])
        index = "yes" if uses_index(engine, *last) else "no"
        print(f"| `{filter}` | {result['total']:,} | {plain_time:,.1f} | {tool_time:,.1f} | {index} |")


def measure_writes(engine):
    tools = {tool.__name__: tool for tool in db_tools(engine, tables="crud_bench")}
    writes = {
        "db_create": lambda: tools["db_create"]("crud_bench", {"id": -1, "name": "new", "age": 200}),
        "db_update": lambda: tools["db_update"]("crud_bench", "age == 200", {"age": 201}),
        "db_delete": lambda: tools["db_delete"]("crud_bench", "age == 201"),
    }
    print("\n| One row | ms |\n|---|--:|")
    times = {name: [] for name in writes}
    for _ in range(5):
        for (name, write), ages in zip(writes.items(), ([(200,)], [(201,)], []), strict=True):
            started = time.perf_counter()
            write()
            times[name].append((time.perf_counter() - started) * 1000)
            assert run(engine, "SELECT age FROM crud_bench WHERE age >= 200") == ages
    for name, found in times.items():
        print(f"| `{name}` | {statistics.median(found):,.1f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--url")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        engine = create_engine(options.url or f"sqlite:///{folder}/bench.db")
        fill(engine, options.rows)
        try:
            print(f"\n{options.rows:,} rows\n")
            measure(engine)
            measure_writes(engine)
        finally:
            run(engine, "DROP TABLE crud_bench")
            engine.dispose()


if __name__ == "__main__":
    main()
