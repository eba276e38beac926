"""Columns as R would see them, whatever their collation and whatever SQLite let into them."""

from typing import Any

from sqlalchemy import Column, types

from ..kinds import Kind, kind_of, plain_type
from ..values import ISO_DATE
from .casts import DAY, seconds_of
from .sql import Fragment, Spelling, computed
from .value import Value


def _stored_seconds(stored: object) -> float | None:
    try:
        return seconds_of(stored) if isinstance(stored, str) and ISO_DATE.match(stored) else None
    except ValueError:
        return None


def _stored_days(stored: object) -> int | None:
    seconds = _stored_seconds(stored[:10] if isinstance(stored, str) else None)
    return None if seconds is None else int(seconds // DAY)


# SQLite sorts text after every number, so without this '' > 30 would be true.
_ONLY_NUMBERS = "CASE WHEN $0 <= 9e999 THEN $0 END"
_READINGS = {
    Kind.LOGICAL: Spelling("($0 <> 0)", f"({_ONLY_NUMBERS} <> 0)", "$0"),
    Kind.INTEGER: Spelling("$0", _ONLY_NUMBERS),
    Kind.DOUBLE: Spelling("$0", _ONLY_NUMBERS, "nullif($0, 'NaN')"),
    Kind.TEXT: Spelling(
        sqlite="($0 COLLATE BINARY)",
        postgresql='(CAST($0 AS text) COLLATE "C")',
        mysql="CAST(CONVERT($0 USING utf8mb4) AS BINARY)",
        what="A text column",
    ),
    Kind.DATE: computed("stored_date", _stored_days, "($0 - DATE '1970-01-01')"),
    Kind.TIME: computed("stored_time", _stored_seconds, "CAST(extract(epoch FROM $0) AS float8)"),
    Kind.ANY: Spelling("($0 COLLATE BINARY)"),
    Kind.OTHER: Spelling("$0"),
}
# Widening a 4-byte 0.1 directly would give 0.10000000149.
_REAL = Spelling("$0", _ONLY_NUMBERS, "nullif(CAST(CAST($0 AS text) AS float8), 'NaN')")


def is_single_precision(column: Column[Any]) -> bool:
    sql_type = plain_type(column.type)
    return isinstance(sql_type, types.REAL) or (isinstance(sql_type, types.Float) and (sql_type.precision or 53) <= 24)


def column_value(column: Column[Any]) -> Value:
    kind = kind_of(column.type)
    reading = _REAL if is_single_precision(column) else _READINGS[kind]
    return Value(kind, expression=Fragment(reading, column), table=column.table, column=column)
