"""How to address one table's rows in SQL.

An image is one row of a change: its key, then whether it existed before and with which values, then the same for
after. In our temporary tables those columns are k0…, b, b0…, a, a0…, with no affinity, so values stay as they are.
"""

import sqlite3
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from ..errors import DataError
from ..schema import Table
from ..sqltext import quote


def index_columns(connection: sqlite3.Connection, index: str) -> list[tuple[str | None, str]]:
    """(column, collation), with None for an expression."""
    return [(row[2], row[4]) for row in connection.execute(f"pragma main.index_xinfo({quote(index)})") if row[5]]


def triggers_of(connection: sqlite3.Connection, table: str) -> list[tuple[str, str]]:
    """(name, SQL)"""
    sql = "select name, sql from main.sqlite_master where type = 'trigger' and tbl_name = ? collate nocase"
    return connection.execute(sql, [table]).fetchall()


def listed(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{index}" for index in range(count)]


@dataclass(frozen=True)
class Shape:
    table: Table
    key: list[str]
    collations: list[str]

    @classmethod
    def of(cls, connection: sqlite3.Connection, table: Table) -> Self:
        if not table.has_rowid:
            key = index_columns(connection, table.name)
            return cls(table, [name or "" for name, _ in key], [collation for _, collation in key])
        if not table.rowid:
            raise DataError(f"The rows of {table.name} cannot be told apart: its columns hide its rowid.")
        return cls(table, [table.rowid], ["binary"])

    @cached_property
    def name(self) -> str:
        return f"main.{quote(self.table.name)}"

    @cached_property
    def columns(self) -> list[str]:
        return [column.name for column in self.table.columns]

    @cached_property
    def known_by(self) -> list[str]:
        """The columns by which people know a row."""
        return list(self.table.primary_key) or self.key

    @cached_property
    def before(self) -> slice:
        return slice(len(self.key), len(self.key) + len(self.columns) + 1)

    @cached_property
    def after(self) -> slice:
        return slice(self.before.stop, None)

    def keys(self, alias: str) -> list[str]:
        return [f"{alias}.{quote(name)}" for name in self.key]

    def ours(self, alias: str) -> list[str]:
        """The key as our temporary tables name it."""
        return listed(f"{alias}.k", len(self.key))

    def state(self, alias: str) -> str:
        """Half an image, also for the missing side of an outer join."""
        return ", ".join([f"{self.keys(alias)[0]} is not null", *(f"{alias}.{quote(name)}" for name in self.columns)])

    def has_key(self, alias: str, values: list[str]) -> str:
        """The key's own collation finds the row by its index; the second test tells 'a' from 'A'."""
        return " and ".join(
            f"{column} = {value} collate {quote(collation)} and {column} = {value} collate binary"
            for column, value, collation in zip(self.keys(alias), values, self.collations, strict=True)
        )

    def is_keyed(self, alias: str, values: list[str]) -> str:
        """Finds the row of one of our temporary tables. The plus drops an affinity that would bar its index."""
        return " and ".join(f"{ours} = +{value}" for ours, value in zip(self.ours(alias), values, strict=True))

    def temporary_table(self, name: str, halves: str) -> str:
        keys = ", ".join(listed("k", len(self.key)))
        columns = ", ".join(column for half in halves for column in [half, *listed(half, len(self.columns))])
        return f"create temp table {name} ({keys}, {columns}, unique ({keys}))"
