"""The one door for reading: every query of a model or a user comes through `read`."""

import csv
import math
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from typing import IO, Any

from ..common import Actor, Json, compact
from ..internals.datasette import prepare_connection
from ..settings import settings_of
from . import guard, hints
from .access import Visible, every_database, one_database, point_to_home
from .cells import Cell, to_cell, to_csv
from .connections import Deadline, connections_of
from .errors import DataError
from .schema import schema_version
from .sqltext import bare_statement, with_strict_names

LONGEST_SQL = 100_000
COUNT_SECONDS = 0.25
LARGEST_CSV = 1_000_000_000


@dataclass(frozen=True)
class Query:
    database: str
    sql: str
    parameters: Json
    # For SQL that we made from a filter, which needs only view-table: adds the SQL functions that it calls.
    generated_for: Callable[[sqlite3.Connection], None] | None = None
    seconds: float = math.inf  # to be stricter than the setting


@dataclass(frozen=True)
class Reading:
    """A query that has passed the guard and is running."""

    cursor: sqlite3.Cursor
    statement: str
    seen: Visible
    deadline: Deadline
    started: float

    @property
    def columns(self) -> list[str]:
        return [column[0] for column in self.cursor.description]


@dataclass(frozen=True)
class Result:
    seen: Visible
    columns: list[str]
    rows: list[list[Cell]]
    truncated: bool
    total: int | None  # None when the result was cut and counting it would be slow
    tables: list[str]
    milliseconds: float


class _SchemaChanged(Exception):
    """Permissions were worked out for other tables than those now there."""


def named_parameters(given: Json | None) -> Json:
    return {name.lstrip(":@$"): value for name, value in (given or {}).items()}


def check_size(sql: str, parameters: Json) -> None:
    if len(sql) > LONGEST_SQL:
        raise DataError(f"The SQL is {len(sql):,} characters long; the limit is {LONGEST_SQL:,}.")
    for name, value in parameters.items():
        if isinstance(value, dict | list):
            raise DataError(f"The parameter :{name} must be text, a number or null.")


async def read[T](datasette: Any, actor: Actor, query: Query, consume: Callable[[Reading], T]) -> T:
    """Run one SELECT as the actor, and give its cursor to `consume` in a query thread."""
    check_size(query.sql, query.parameters)
    for fresh in (False, True, True):
        try:
            return await _attempt(datasette, actor, query, consume, fresh)
        except _SchemaChanged:
            continue
    raise DataError("The database's tables are being changed. Try again shortly.")


async def _attempt[T](datasette: Any, actor: Actor, query: Query, consume: Callable[[Reading], T], fresh: bool) -> T:
    seen = await one_database(datasette, actor, query.database, fresh=fresh)
    if not seen.may_query and not query.generated_for:
        raise DataError(f"Permission denied: running SQL on {seen.name} needs the execute-sql permission.")
    reach = {"main": seen}
    if datasette.crossdb and seen.name == "_memory":
        reach |= await _attached(datasette, actor)
    seconds = min(settings_of(datasette).query_seconds, query.seconds)

    add_functions = query.generated_for or (lambda _: None)

    def prepare(stand_in: sqlite3.Connection) -> None:
        prepare_connection(datasette, stand_in, seen.name)
        add_functions(stand_in)

    def work(connection: sqlite3.Connection, deadline: Deadline) -> T:
        started, statement = time.perf_counter(), bare_statement(query.sql)
        guard.check_kind(statement)
        add_functions(connection)
        if schema_version(connection) != seen.version:
            raise _SchemaChanged
        guard.check_tables(statement, query.parameters, reach, prepare)
        if '"' in statement:
            connection.execute("select 1 from sqlite_master limit 0")  # EXPLAIN alone would trust an old schema
            strict = with_strict_names(statement, hints.columns_in(statement, seen))
            connection.execute(f"explain {strict}", query.parameters).close()
        with closing(connection.execute(statement, query.parameters)) as cursor:
            return consume(Reading(cursor, statement, seen, deadline, started))

    try:
        return await connections_of(datasette).run(datasette.databases[seen.name], seconds, work)
    except (sqlite3.Error, OverflowError, ValueError) as error:
        await point_to_home(datasette, actor, problem := hints.explain_reading(error, query.sql, seen, seconds))
        raise problem from None


async def _attached(datasette: Any, actor: Actor) -> dict[str, Visible]:
    """With --crossdb, `_memory` reaches into every file, also those that the actor may not query."""
    return {
        name: seen if seen.may_query else Visible(name, seen.version, {}, seen.hidden.union(seen.tables), False)
        for name, seen in (await every_database(datasette, actor)).items()
        if not datasette.databases[name].is_memory
    }


async def select(datasette: Any, actor: Actor, query: Query, most_rows: int | None = None, skip: int = 0) -> Result:
    """The first rows after `skip`, within the limits on rows, cells and bytes."""
    settings = settings_of(datasette)
    most_rows = most_rows or settings.max_rows or datasette.max_returned_rows or 1000

    def first_rows(reading: Reading) -> Result:
        rows: list[list[Cell]] = []
        room, truncated = settings.max_result_bytes, False
        skipped = sum(1 for _ in islice(reading.cursor, skip))
        for stored in reading.cursor:
            row = [to_cell(value, settings.max_cell_characters) for value in stored]
            room -= len(compact(row).encode())
            if truncated := len(rows) == most_rows or room < 0:
                break
            rows.append(row)
        milliseconds = (time.perf_counter() - reading.started) * 1000
        total = _count(reading, query.parameters) if truncated else skipped + len(rows)
        tables = [table.name for table in hints.tables_in(reading.statement, reading.seen)]
        return Result(reading.seen, reading.columns, rows, truncated, total, tables, milliseconds)

    return await read(datasette, actor, query, first_rows)


def _count(reading: Reading, parameters: Json) -> int | None:
    reading.deadline.within(COUNT_SECONDS)
    try:
        counted = reading.cursor.connection.execute(f"select count(*) from ({reading.statement})", parameters)
        return int(counted.fetchone()[0])
    except sqlite3.Error:
        return None


async def export_csv(datasette: Any, actor: Actor, query: Query, file: IO[str]) -> None:
    """Every row and every whole value."""

    def write(reading: Reading) -> None:
        writer = csv.writer(file)
        size = writer.writerow(map(to_csv, reading.columns))
        for row in reading.cursor:
            size += writer.writerow(map(to_csv, row))
            if size > LARGEST_CSV:
                raise DataError(f"The result is larger than the limit of {LARGEST_CSV:,} characters for a download.")

    await read(datasette, actor, query, write)
