"""The tools' statements on a plain sqlite3 connection, with no engine."""

import sqlite3
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Column, FetchedValue, Insert, MetaData, PrimaryKeyConstraint, Select, Table
from sqlalchemy.dialects import sqlite

from .catalog import Write
from .filters.aggregates import SQLITE_AGGREGATES
from .filters.sql import SQLITE_FUNCTIONS
from .kinds import Declared

_DIALECT = sqlite.dialect(paramstyle="named")


class Sql(NamedTuple):
    text: str
    parameters: dict[str, Any]


def sqlite_table(
    name: str,
    columns: Mapping[str, str] | Iterable[tuple[str, str]],
    primary_key: Sequence[str] = (),
    not_null: Collection[str] = (),
) -> Table:
    """A table from its columns' names and declared types, as `PRAGMA table_info` gives them."""
    built = [
        Column(column, Declared(declared), nullable=column not in not_null, quote=True)
        for column, declared in dict(columns).items()
    ]
    for column in built:
        if column.name in primary_key:  # SQLite decides whether it can fill in a key
            column.server_default = FetchedValue()
    return Table(name, MetaData(), *built, PrimaryKeyConstraint(*primary_key), quote=True)


def sqlite_sql(statement: Select[Any] | Write) -> Sql:
    """SQL with :named parameters, for tables from `sqlite_table`. A create returns the columns in `Write.key`."""
    built = statement.statement if isinstance(statement, Write) else statement
    if isinstance(statement, Write) and isinstance(built, Insert) and statement.key:
        built = built.returning(*(built.table.c[name] for name in statement.key))
    compiled = built.compile(dialect=_DIALECT, column_keys=[])
    return Sql(str(compiled), dict(compiled.params or {}))


def register_functions(connection: sqlite3.Connection) -> None:
    """Add the SQL functions that filters call. Every name starts with dplyr_."""
    for name, function in SQLITE_FUNCTIONS.items():
        connection.create_function(name, -1, function, deterministic=True)
    for name, collector in SQLITE_AGGREGATES.items():
        connection.create_aggregate(name, -1, collector)
