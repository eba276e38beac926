"""Turn SQLite's errors into messages that say what to do next, using only names that the actor may see."""

import re
import sqlite3

from ..common import did_you_mean
from .access import Visible
from .errors import DataError
from .guard import READS_ONLY
from .schema import ForeignKey, Table, find
from .sqltext import as_written, mentioned, table_names

MOST_COLUMNS = 200
MOST_JOINS = 3
_FOREIGN_DATE_FUNCTION = re.compile(r"no such function: (?:year|quarter|month|week|day|now|to_char|\w*date\w*)", re.I)


def tables_in(sql: str, seen: Visible) -> list[Table]:
    return [table for name in dict.fromkeys(table_names(sql)) if (table := find(seen.tables, name))]


def explain_reading(error: Exception, sql: str, seen: Visible, seconds: float) -> DataError:
    code = getattr(error, "sqlite_errorcode", None)
    if code == sqlite3.SQLITE_INTERRUPT:
        return DataError(
            f"The query was interrupted at the agent's time limit of {seconds:g} s (the query_seconds setting). "
            "Filter earlier, or aggregate fewer rows."
        )
    if code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_AUTH) or "one statement at a time" in str(error):
        return DataError(f"{READS_ONLY} SQLite said: {error}")
    return explain(error, sql, seen)


def explain(error: Exception, sql: str, seen: Visible) -> DataError:
    message, code = str(error), getattr(error, "sqlite_errorcode", None)
    if code == sqlite3.SQLITE_BUSY:
        return DataError(f"The database {seen.name} is locked by another writer. Try again shortly.")
    if isinstance(error, OverflowError):
        return DataError("A parameter is too large for a 64-bit integer.")
    if missing := re.search(r"value for binding parameter [:@$]?(\w+)", message):
        return DataError(f"No value was given for the parameter :{missing[1]}. Write it into the SQL, or into params.")
    if "has no name" in message:
        return DataError("Do not use ? as a parameter. Write the value into the SQL.")
    if _FOREIGN_DATE_FUNCTION.fullmatch(message):
        return DataError(
            f"{message}. SQLite has strftime('%Y-%m', x), date(x, '+1 day'), julianday(x) and date('now')."
        )
    if broken := re.match(r"error in view (.+?): ", message):
        if broken[1] in seen.hidden:
            return DataError("This would break a view that you may not view.")
        return DataError(f"{message}. Drop the views that read it first, and create them again at the batch's end.")
    if message.startswith("misuse of aggregate"):
        return DataError(f"{message}. Add a GROUP BY to sort by an aggregate, and filter on one with HAVING.")
    if message.endswith("syntax error") or message.startswith("no such table"):
        for name in (table.name for table in seen.listed if as_written(table.name) != table.name):
            if re.search(rf"\b(?:from|join|update|into)\s+{re.escape(name)}(?!\w)", sql, re.IGNORECASE):
                return DataError(f"{message}. Write {as_written(name)} with its quotes.")
    if missing := re.fullmatch(r"no such table: (.+)", message, re.DOTALL):
        prefix, _, name = missing[1].rpartition(".")
        if prefix not in ("", "main") and find(seen.tables, name):
            return DataError(f"{message}. Write {as_written(name)} without a prefix.")
        if name.casefold() in sql.casefold():
            return seen.no_such_table(name if prefix == "main" else missing[1])
        return DataError("A view or trigger that this uses is broken: it names a table that no longer exists.")
    if missing := re.fullmatch(r"no such column: (.+)", message, re.DOTALL):
        return _no_such_column(missing[1], sql, seen)
    if mentioned(message, {name + "." for name in seen.hidden if not mentioned(sql, [name])}):
        return DataError(f"{message.partition(':')[0]} in a table that you may not view.")
    return DataError(message)


def columns_in(sql: str, seen: Visible) -> list[str]:
    return [column.name for table in tables_in(sql, seen) for column in table.columns]


def _joins(used: list[Table], wanted: Table, seen: Visible) -> str:
    """The shortest way to a table along foreign keys, as SQL."""
    ways = dict.fromkeys((table.name for table in used), "")
    keys = [(table.name, key) for table in seen.listed for key in table.foreign_keys if key.to]
    for _ in range(MOST_JOINS):
        for here, there, key in [(a, b, (n, k)) for n, k in keys for a, b in ((n, k.table), (k.table, n)) if a in ways]:
            ways.setdefault(there, f"{ways[here]} JOIN {as_written(there)} ON {_condition(*key)}".lstrip())
    return ways.get(wanted.name, "")


def _condition(table: str, key: ForeignKey) -> str:
    return " AND ".join(
        f"{as_written(table)}.{as_written(source)} = {as_written(key.table)}.{as_written(target)}"
        for source, target in zip(key.columns, key.to, strict=False)
    )


def _no_such_column(written: str, sql: str, seen: Visible) -> DataError:
    (prefix, _, name), used = written.rpartition("."), tables_in(sql, seen)
    columns = {table.name: [column.name for column in table.columns[:MOST_COLUMNS]] for table in used}
    message = f"no such column: {written}."
    owners = [t for t in seen.listed if any(column.name.casefold() == name.casefold() for column in t.columns)]
    owners = [table for table in owners if table.name.casefold() == prefix.casefold()] or owners
    owners.sort(key=lambda table: table not in used)
    if owners:
        message += f" {name} is a column of {', '.join(table.name for table in owners[:5])}."
    if not set(owners) & set(used):
        message += did_you_mean(
            name, (c for names in columns.values() for c in names if c.casefold() != name.casefold())
        )
        if len(owners) == 1 and (joins := _joins(used, owners[0], seen)):
            message += f" To use {owners[0].name}, add: {joins}"
    if f'"{name}"' in sql or f'"{written}"' in sql:
        message += " Double quotes are for names; text goes in single quotes."
    return DataError(message, columns=columns)
