"""The exposed tables, and the statement for each tool call. Nothing here touches a database."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import Column, ColumnElement, Delete, Insert, Select, Table, Update, func, literal, null, select, types

from ..common import Json, did_you_mean
from .errors import CrudError
from .filters import Condition, find_column, ordering, translate
from .filters.sql import Fragment, Spelling
from .kinds import Kind, is_decimal, kind_of
from .values import for_column, parse_values, to_json

Action = Literal["create", "update", "delete"]


@dataclass(frozen=True)
class Exposed:
    table: Table
    columns: dict[str, Column[Any]]

    @property
    def key(self) -> list[Column[Any]]:
        return [column for column in self.table.primary_key if column.name in self.columns]

    def select(self, columns: Iterable[Column[Any]]) -> Select[Any]:
        return select(*map(as_stored, columns)).select_from(self.table)


def as_stored(column: Column[Any]) -> ColumnElement[Any]:
    """SQLAlchemy would round SQLite's decimals, and swap an enum's stored text for a Python object."""
    return Fragment("$0", column) if is_decimal(column.type) or isinstance(column.type, types.Enum) else column


def as_objects(columns: Iterable[str], rows: Iterable[Sequence[Any]]) -> list[Json]:
    names = list(columns)
    return [dict(zip(names, map(to_json, row), strict=True)) for row in rows]


@dataclass(frozen=True)
class Read:
    table: str
    columns: list[str]
    rows: Select[Any]
    total: Select[Any]
    offset: int
    limit: int

    def known_total(self, fetched: int) -> int | None:
        """The total, if the page shows it. Otherwise run `total`."""
        return self.offset + fetched if fetched < self.limit and (fetched or not self.offset) else None

    def result(self, rows: Sequence[Sequence[Any]], total: int) -> Json:
        return {"rows": as_objects(self.columns, rows), "total": total, "truncated": self.offset + len(rows) < total}


@dataclass(frozen=True)
class Write:
    action: Action
    table: str
    statement: Insert | Update | Delete
    values: Json
    key: list[str]  # the columns that a create returns
    matching: Select[Any] | None = None  # the rows that an update or delete will touch


class Catalog:
    """Checks the tools' arguments and builds their statements, or raises CrudError.

    `tables` may map other names to the tables. `hidden` holds (table, column) pairs.
    """

    def __init__(
        self,
        tables: Iterable[Table] | Mapping[str, Table],
        *,
        hidden: Iterable[tuple[str, str]] = (),
        max_rows: int = 100,
        dialect: str = "sqlite",
    ) -> None:
        if type(max_rows) is not int or max_rows < 1:
            raise ValueError("max_rows must be a whole number of 1 or more.")
        named = tables if isinstance(tables, Mapping) else {table.fullname: table for table in tables}
        left_out = set(hidden)
        exposed = {
            str(name): Exposed(table, {str(c.name): c for c in table.columns if (name, c.name) not in left_out})
            for name, table in named.items()
        }
        self.tables = {name: table for name, table in exposed.items() if table.columns}
        self.max_rows, self._on_sqlite = max_rows, dialect == "sqlite"

    def read(
        self, table: object, filter: object = "", columns: object = None, order: object = None, offset: object = 0
    ) -> Read:
        exposed = self._table(table)
        if isinstance(columns, str):
            columns = [columns] if columns in exposed.columns else [n.strip() for n in columns.split(",") if n.strip()]
        if not isinstance(columns, list | tuple | None):
            raise CrudError("columns must be a list of names.")
        found = [find_column(exposed.columns, name) for name in columns or exposed.columns]
        chosen = {str(column.name): column for column in found}
        skipped = str(offset or 0)
        if not (skipped.isascii() and skipped.isdigit() and len(skipped) < 19):
            raise CrudError("offset must be a whole number of 0 or more.")
        rows, total = exposed.select(chosen.values()), select(func.count()).select_from(exposed.table)
        if condition := _condition(exposed, filter):
            rows, total = rows.where(condition.sql), total.where(condition.sql)
        orders = order if isinstance(order, list) else [order]
        terms = [term for text in orders for term in ordering(_text(text, "order"), exposed.columns)]
        # The key keeps pages steady. The plus stops SQLite from scanning in key order instead of using an index.
        by_key = Spelling("$0", sqlite="+$0" if condition and condition.can_use_index else None)
        rows = rows.order_by(*terms, *(Fragment(by_key, column) for column in exposed.key))
        rows = rows.limit(self.max_rows).offset(int(skipped))
        return Read(str(table), list(chosen), rows, total, int(skipped), self.max_rows)

    def create(self, table: object, values: object) -> Write:
        exposed = self._table(table)
        given = parse_values(values)
        statement = exposed.table.insert().values(self._assignments(exposed, given))
        return Write("create", str(table), statement, given, [str(column.name) for column in exposed.key])

    def update(self, table: object, filter: object, values: object) -> Write:
        exposed = self._table(table)
        where, given = self._target(exposed, filter), parse_values(values)
        if not given:
            raise CrudError("values names no column to set.")
        statement = exposed.table.update().where(where).values(self._assignments(exposed, given))
        return Write("update", str(table), statement, given, [], exposed.select(exposed.columns.values()).where(where))

    def delete(self, table: object, filter: object) -> Write:
        exposed = self._table(table)
        where = self._target(exposed, filter)
        matching = exposed.select(exposed.columns.values()).where(where)
        return Write("delete", str(table), exposed.table.delete().where(where), {}, [], matching)

    def _table(self, name: object) -> Exposed:
        if isinstance(name, str) and name in self.tables:
            return self.tables[name]
        hint = did_you_mean(str(name), self.tables) or f" Tables: {', '.join(list(self.tables)[:100])}."
        raise CrudError(f"Unknown table {str(name)[:100]}.{hint}")

    def _assignments(self, exposed: Exposed, values: Json) -> dict[Column[Any], Fragment]:
        assignments = {}
        for name, value in values.items():
            column = find_column(exposed.columns, name)
            stored = for_column(column, value, self._on_sqlite)
            # The fragment keeps the column's name, which can be any text, out of the parameter's name.
            assignments[column] = Fragment("$0", null() if stored is None else literal(stored, column.type))
        return assignments

    def _target(self, exposed: Exposed, filter: object) -> Fragment:
        condition = _condition(exposed, filter)
        if condition is None or not condition.varies_by_row:
            raise CrudError("A write needs a filter that tests a column of each row, such as id == 7.")
        if not (self._on_sqlite and condition.sql.reads_table):
            return condition.sql
        # SQLite can work out a summary after it has changed the first rows, so choose the rows beforehand.
        key = list(exposed.table.primary_key)
        never_null = all(not c.nullable for c in key) or [kind_of(c.type) for c in key] == [Kind.INTEGER]
        identity = Fragment("$*", *key) if key and never_null else Fragment("_rowid_")
        return Fragment("($0) IN (SELECT $0 FROM $1 WHERE $2)", identity, exposed.table, condition.sql)


def _text(value: object, name: str) -> str:
    if not isinstance(value, str | None):
        raise CrudError(f"{name} must be text in dplyr's syntax.")
    return value or ""


def _condition(exposed: Exposed, filter: object) -> Condition | None:
    return translate(_text(filter, "filter"), exposed.table, exposed.columns)
