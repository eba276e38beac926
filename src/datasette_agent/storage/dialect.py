"""Make PostgreSQL take the SQL and the values that SQLite takes, and give back what SQLite would."""

import functools
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from .base import Values

_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|--.*|\?|::|:\w+|\bclock\(\)""")
_COLUMN = re.compile(r"((?:[(,]|\bcolumn\b)\s*\w+\s+)(integer|real|blob|text)\b", re.IGNORECASE)
# PostgreSQL's integer and real have four bytes, and its text sorts by language, where "~" comes before letters.
_TYPES = {"integer": "bigint", "real": "double precision", "blob": "bytea", "text": 'text collate "C"'}
_ESCAPE = "\ufdd0"  # a noncharacter; PostgreSQL's text cannot hold NUL


@functools.lru_cache(maxsize=512)
def translated(sql: str) -> str:
    sql = _TOKEN.sub(_token, sql.replace("%", "%%"))
    if sql.lower().startswith(("create table", "alter table")):
        return _COLUMN.sub(lambda column: column[1] + _TYPES[column[2].lower()], sql)
    return sql


def _token(found: re.Match[str]) -> str:
    match token := found[0]:
        case "?":
            return "%s"
        case "clock()":
            return "date_part('epoch', statement_timestamp())"
        case _ if token.startswith("--"):
            return ""
        case _:
            return f"%({token[1:]})s" if token.startswith(":") and token != "::" else token


def stored(values: Values) -> Values:
    if isinstance(values, Mapping):
        return {name: _stored(value) for name, value in values.items()}
    return [_stored(value) for value in values]


def _stored(value: Any) -> Any:
    if isinstance(value, str):
        return value.replace(_ESCAPE, f"{_ESCAPE}1").replace("\0", f"{_ESCAPE}0")
    return int(value) if isinstance(value, bool) else value


def loaded(value: Any) -> Any:
    if isinstance(value, str):
        return value.replace(f"{_ESCAPE}0", "\0").replace(f"{_ESCAPE}1", _ESCAPE)
    if isinstance(value, Decimal):  # a sum or an average
        return int(value) if value == int(value) else float(value)
    return value
