"""The structure of one database, as plain values."""

import re
import sqlite3
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Literal

from .sqltext import letters, quote

Kind = Literal["table", "view", "virtual", "internal"]
_SECRET = re.compile(r"passw(?:or)?d|secret(?!ar)|api_?key|private_?key|token$", re.IGNORECASE)


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    notnull: bool = False
    default: str | None = None
    generated: bool = False

    @property
    def is_secret(self) -> bool:
        """By its name. Its values reach nobody unless a query asks for them."""
        return bool(_SECRET.search(self.name))


@dataclass(frozen=True)
class ForeignKey:
    columns: tuple[str, ...]
    table: str
    to: tuple[str, ...]
    inferred: bool = False


@dataclass(frozen=True)
class Index:
    name: str
    columns: tuple[str, ...]
    unique: bool
    partial: bool


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    kind: Kind  # "internal" is SQLite's own bookkeeping, such as the parts of a full-text index
    sql: str
    columns: tuple[Column, ...] = ()
    primary_key: tuple[str, ...] = ()
    foreign_keys: tuple[ForeignKey, ...] = ()
    indexes: tuple[Index, ...] = ()
    has_rowid: bool = False
    id_column: str | None = None  # the INTEGER PRIMARY KEY that stands for the rowid

    @property
    def rowid(self) -> str | None:
        """A name for the rowid that no column hides."""
        free = {"rowid", "_rowid_", "oid"} - {column.name.lower() for column in self.columns}
        return (self.id_column or max(free, default=None)) if self.has_rowid else None

    @property
    def key_columns(self) -> set[str]:
        """Those of its primary key and of its foreign keys."""
        return {*self.primary_key, *(column for key in self.foreign_keys for column in key.columns)}


@dataclass(frozen=True, eq=False)
class Schema:
    version: int
    tables: dict[str, Table] = field(default_factory=dict)


def find(tables: dict[str, Table], name: str) -> Table | None:
    """A table by its name in any letter case."""
    folded = name.casefold()
    return tables.get(name) or next((table for table in tables.values() if table.name.casefold() == folded), None)


def schema_version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("pragma schema_version").fetchone()[0])


def read_schema(connection: sqlite3.Connection) -> Schema:
    """Call this inside a transaction, so that the version belongs to the tables."""
    version = schema_version(connection)
    listed = connection.execute("select name, sql from sqlite_master where type in ('table', 'view') order by name")
    kinds = {name: (kind, not wr) for _, name, kind, _, wr, _ in connection.execute("pragma main.table_list")}
    tables = {name: _read_table(connection, name, sql, *kinds[name]) for name, sql in listed.fetchall()}
    owners = _key_owners(tables)
    return Schema(version, {name: _with_links(table, tables, owners) for name, table in tables.items()})


def read_one_table(connection: sqlite3.Connection, name: str) -> Table | None:
    """As it is now, without inferred keys."""
    sql = "select name, sql from main.sqlite_master where type in ('table', 'view') and name = ? collate nocase"
    for stored, definition in connection.execute(sql, [name]).fetchall():
        [(_, _, kind, _, without_rowid, _)] = connection.execute(f"pragma main.table_list({quote(stored)})")
        return _read_table(connection, stored, definition, kind, not without_rowid)
    return None


def _read_table(connection: sqlite3.Connection, name: str, sql: str, listed_as: str, has_rowid: bool) -> Table:
    def pragma(which: str, subject: str = name) -> list[tuple]:  # type: ignore[type-arg]
        return connection.execute(f"pragma main.{which}({quote(subject)})").fetchall()

    kinds: dict[str, Kind] = {"table": "table", "view": "view", "virtual": "virtual", "shadow": "internal"}
    kind = "internal" if name.startswith("sqlite_") else kinds[listed_as]
    try:
        info = pragma("table_xinfo")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_ERROR:
            raise
        return Table(name, kind, sql)  # a broken view, or a virtual table whose module is not loaded
    columns = tuple(
        Column(column, declared, bool(notnull), default, generated=hidden > 1)
        for _, column, declared, notnull, default, _, hidden in info
        if hidden != 1
    )
    primary_key = tuple(row[1] for row in sorted(info, key=lambda row: row[5]) if row[5])
    links = [list(rows) for _, rows in groupby(pragma("foreign_key_list"), key=lambda row: row[0])]
    foreign_keys = tuple(
        ForeignKey(tuple(row[3] for row in rows), rows[0][2], tuple(row[4] for row in rows if row[4]))
        for rows in reversed(links)
    )
    indexes = tuple(
        Index(index, tuple(row[2] or "(expression)" for row in pragma("index_info", index)), bool(unique), bool(part))
        for _, index, unique, origin, part in pragma("index_list")
        if origin != "pk"
    )
    has_rowid = has_rowid and kind == "table"
    is_alias = has_rowid and len(primary_key) == 1 and all(row[3] != "pk" for row in pragma("index_list"))
    return Table(
        name, kind, sql, columns, primary_key, foreign_keys, indexes, has_rowid, primary_key[0] if is_alias else None
    )


def _key_owners(tables: dict[str, Table]) -> dict[str, Table]:
    """The table that a column such as `vendor_id` points to by convention."""
    owners: dict[str, Table] = {}
    for table in tables.values():
        if table.kind == "table" and len(table.primary_key) == 1:
            name, key = letters(table.name), letters(table.primary_key[0])
            for stem in (name, name.removesuffix("s"), name.removesuffix("es"), name.removesuffix("ies") + "y"):
                if key == "id" or key.startswith(stem):
                    owners[stem + key.removeprefix(stem)] = table
    return owners


def _with_links(table: Table, tables: dict[str, Table], owners: dict[str, Table]) -> Table:
    """Spell declared foreign keys as their targets do, and add those that only the names suggest."""
    keys = [
        ForeignKey(key.columns, target.name, key.to or target.primary_key)
        for key in table.foreign_keys
        if (target := find(tables, key.table))
    ]
    linked = {column for key in keys for column in key.columns}
    for column in table.columns if table.kind == "table" else ():
        owner = owners.get(letters(column.name))
        if owner and owner is not table and column.name not in linked:
            keys.append(ForeignKey((column.name,), owner.name, owner.primary_key, inferred=True))
    return replace(table, foreign_keys=tuple(keys))
