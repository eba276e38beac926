"""Keep arbitrary SQL to the tables that its actor may view.

SQLite's authorizer cannot do this: it misses a table that is joined only by USING or NATURAL, it cannot tell a view
from a CTE of the same name, and its refusals would confirm that a name exists. So SQL that spells a hidden name is
first compiled against an empty stand-in database that has only the visible tables, with views as plain tables.
There a hidden table is simply "no such table", and a visible view works whatever it is built on.
"""

import re
import sqlite3
from collections.abc import Callable, Set
from contextlib import closing, suppress

from ..common import Json
from .access import Visible
from .errors import DataError
from .schema import Table
from .sqltext import first_word, mentioned, quote, table_names

_RAW_STORAGE = re.compile(r"\bsqlite_(?:dbpage|dbdata|dbptr|stmt)\b", re.IGNORECASE)
_INTROSPECTION = re.compile(
    r"\b(?:sqlite_(?:(?:temp_)?(?:master|schema)|sequence|stat\d)|dbstat|pragma_\w+)\b"
    r"|\b(?:bytecode|tables_used)\b(?=[\"'`\]\s]*[(/-])",
    re.IGNORECASE,
)
# SQLite takes even 'text' as a table's name, but never in these places. A match cannot span a comment or a clause.
_ALIAS_OR_PATTERN = re.compile(r"\bas +\w+|\b(?:like|glob) +'[\w%*]+'", re.IGNORECASE)
READS_ONLY = "This runs one SELECT statement and only reads."


def check_kind(statement: str) -> None:
    word = first_word(statement)
    if not word:
        raise DataError("There is no SQL to run.")
    if word not in ("select", "with", "values"):
        hint = " For a table's structure use describe_table, or pragma_table_info('NAME')." if word == "pragma" else ""
        raise DataError(f"{READS_ONLY} It cannot start with {word[:30].upper()}.{hint}")


def _check_introspection(statement: str, hidden: Set[str]) -> None:
    has_secrets = any(not name.startswith("sqlite_") for name in hidden)
    rest = _ALIAS_OR_PATTERN.sub(" ", statement)
    if found := _RAW_STORAGE.search(rest) or (has_secrets and _INTROSPECTION.search(rest)):
        raise DataError(f"{found[0]} is not available. Use list_databases_and_tables and describe_table.")


def check_names(statement: str, seen: Visible, unknown: Set[str]) -> None:
    """For SQL that Datasette's own rules go on to judge: keep their refusals from confirming an `unknown` table."""
    _check_introspection(statement, seen.hidden)
    folded = {name.casefold() for name in unknown}
    for name in table_names(statement):
        if name.casefold() in folded:
            raise seen.no_such_table(name)


def check_tables(
    statement: str, parameters: Json, reach: dict[str, Visible], prepare: Callable[[sqlite3.Connection], None]
) -> None:
    """`reach` maps each schema name on the connection ("main", and any attached) to what is visible in it."""
    hidden = {name for seen in reach.values() for name in seen.hidden}
    _check_introspection(statement, hidden)
    named = {name.casefold() for name in mentioned(statement, hidden)}
    if not named:
        return
    with closing(sqlite3.connect(":memory:", uri=True)) as stand_in:
        prepare(stand_in)
        attached = {name for _, name, _ in stand_in.execute("pragma database_list").fetchall()} - {"main"}
        for schema, seen in reach.items():
            if schema in attached:
                stand_in.execute(f"detach {quote(schema)}")
                stand_in.execute(f"attach ':memory:' as {quote(schema)}")
            for name in mentioned(statement, seen.tables):
                # A name that is hidden anywhere is left out everywhere, since a bare name could resolve to either.
                if name.casefold() not in named and not name.startswith("sqlite_"):
                    _create(stand_in, schema, seen.tables[name])
            for name in mentioned(statement, seen.hidden):  # a virtual table brings tables of its own
                stand_in.execute(f"drop table if exists {quote(schema)}.{quote(name)}")
        stand_in.execute(f"explain {statement}", parameters)


def _create(stand_in: sqlite3.Connection, schema: str, table: Table) -> None:
    if table.kind == "virtual" and schema == "main":
        with suppress(sqlite3.OperationalError):  # then its columns alone stand in for it
            stand_in.execute(table.sql)
    if table.columns:
        columns = ", ".join(quote(column.name) for column in table.columns)
        stand_in.execute(f"create table if not exists {quote(schema)}.{quote(table.name)} ({columns})")
        for index in table.indexes:  # INDEXED BY needs only the name
            if not index.name.startswith("sqlite_"):
                target = f"{quote(table.name)} ({quote(table.columns[0].name)})"
                stand_in.execute(f"create index if not exists {quote(schema)}.{quote(index.name)} on {target}")
