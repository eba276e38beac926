"""Which columns of a result are keys, and of which table's rows.

Python's sqlite3 does not say where a result's column comes from, but SQLite carries a column's declared type through
aliases, joins, subqueries and views, and drops it at any expression. So the query becomes a view in an empty stand-in
database, in which each visible column has a type of its own. A wrong link is a wrong result: in doubt there is none.
"""

import asyncio
import re
import sqlite3
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any

from ..common import Actor
from ..internals.datasette import prepare_connection
from .access import Visible, one_database
from .reader import Query
from .schema import Table, find
from .sqltext import bare_statement, mentioned, quote, table_names, tokens, with_literals

Origin = tuple[Table, str | None]  # None is the rowid of a table that has no other key
_RESULT = quote("the result")


@dataclass(frozen=True)
class Key:
    table: str
    parts: list[int]  # the result's columns that make up that table's primary key


async def keys_in(datasette: Any, actor: Actor, query: Query, columns: list[str]) -> list[Key | None]:
    """One for each of the `columns` that the query gave. It reads no rows."""
    seen = await one_database(datasette, actor, query.database)

    def work() -> list[Key | None]:
        sql = with_literals(bare_statement(query.sql), query.parameters)
        with closing(sqlite3.connect(":memory:", uri=True)) as stand_in:
            prepare_connection(datasette, stand_in, seen.name)
            if query.generated_for:
                query.generated_for(stand_in)
            origins = _origins(stand_in, sql, seen, columns)
        only = _only_table(sql, seen)
        return [origin and _key(origin, index, origins, seen, only) for index, origin in enumerate(origins)]

    return await asyncio.to_thread(work)


def _only_table(sql: str, seen: Visible) -> Table | None:
    """The table, if the SQL reads just one, and just once."""
    names = list(table_names(sql))
    return find(seen.tables, names[0]) if len(names) == 1 else None


def _mixes_sources(sql: str) -> bool:
    """A compound's column takes its type from one arm, and its values from all."""
    return any(token[0].lower() in ("union", "intersect", "except") for token in tokens(sql))


def _origins(stand_in: sqlite3.Connection, sql: str, seen: Visible, columns: list[str]) -> list[Origin | None]:
    found = []
    with suppress(sqlite3.Error, ValueError):
        if not _mixes_sources(sql):
            by_type = _build(stand_in, sql, seen)
            stand_in.execute(f"create view {_RESULT} as {sql}")
            found = stand_in.execute(f"pragma main.table_info({_RESULT})").fetchall()
            if (only := _only_table(sql, seen)) and only.has_rowid and not only.primary_key:
                by_type["INTEGER"] = (only, None)  # no other column has that type here
    if len(found) != len(columns):
        return [None] * len(columns)
    # The tables may have changed since the result was stored. A view numbers equal names, as in id:1.
    return [
        by_type.get(declared) if re.fullmatch(rf"{re.escape(column)}(:\d+)?", name, re.IGNORECASE) else None
        for column, (_, name, declared, *_) in zip(columns, found, strict=True)
    ]


def _build(stand_in: sqlite3.Connection, sql: str, seen: Visible) -> dict[str, Origin]:
    """Create what the SQL may use, and return the column that each type stands for."""
    by_type: dict[str, Origin] = {}
    names = mentioned(sql, seen.tables)
    for name in names:  # it grows by what views use
        table = seen.tables[name]
        if table.kind == "view" and not _mixes_sources(table.sql) and not mentioned(table.sql, seen.hidden):
            names += [used for used in mentioned(table.sql, seen.tables) if used not in names]
            stand_in.execute(table.sql)
        elif table.kind == "virtual":
            with suppress(sqlite3.OperationalError):
                stand_in.execute(table.sql)
        elif table.kind != "internal" and table.columns:
            types = {f"origin_{len(by_type) + index}": column.name for index, column in enumerate(table.columns)}
            by_type |= {declared: (table, column) for declared, column in types.items()}
            typed = ", ".join(f"{quote(column)} {declared}" for declared, column in types.items())
            stand_in.execute(f"create table {quote(name)} ({typed})")
    return by_type


def _key(origin: Origin, index: int, origins: list[Origin | None], seen: Visible, only: Table | None) -> Key | None:
    table, column = origin
    if column is None or table.primary_key == (column,):
        return Key(table.name, [index])
    targets = {
        (key.table, tuple(map(str.casefold, key.to)))
        for key in table.foreign_keys
        if key.columns == (column,) and not key.inferred
    }
    if len(targets) == 1:
        [(name, to)] = targets
        if len(to) == 1 and to == tuple(map(str.casefold, seen.tables[name].primary_key)):
            return Key(name, [index])
    # The parts of a key are sure to come from one row only if the table is read once.
    whole = [(table, part) for part in table.primary_key]
    if origin in whole and table is only and all(part in origins for part in whole):
        return Key(table.name, [origins.index(part) for part in whole])
    return None
