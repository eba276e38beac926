"""Datasette's private names."""

import re
import sqlite3
import sys
from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click
from datasette import handle_exception
from datasette.utils.actions_sql import _build_single_action_sql
from datasette.utils.internal_db import populate_schema_tables
from datasette.utils.sql_analysis import analyze_sql_tables
from datasette.utils.sqlite import _fts_external_content_table
from datasette.write_sql import IgnoreWriteSqlOperation, RequireWriteSqlPermissions, decision_for_write_sql_operation

from ..batches import Batches
from ..common import Actor, Json, per_instance

Operation = Any  # Datasette's: operation, target_type, target, database, table, table_kind, source
QueryKey = tuple[str, str]  # a stored query's database and name
_COUNTED = re.compile(r":(\w*reason_\d+)\b")


def has_column_objects() -> bool:
    """Whether `Results.columns` holds objects, as in 1.0a49, or names, as in 1.0a41."""
    return find_spec("datasette.rows") is not None


def open_connection(datasette: Any, database: Any) -> sqlite3.Connection:
    """A read-only connection of our own, with the extensions and SQL functions that Datasette's have."""
    connection: sqlite3.Connection = database.connect()
    database._all_connections.remove(connection)  # we close it ourselves
    prepare_connection(datasette, connection, database.name)
    return connection


def prepare_connection(datasette: Any, connection: sqlite3.Connection, database: str) -> None:
    datasette._prepare_connection(connection, database)
    connection.commit()  # a plugin may have left a transaction open
    connection.row_factory = None
    connection.isolation_level = None


async def in_internal[T](datasette: Any, read: Callable[[sqlite3.Connection], T]) -> T:
    """Read the tables of the internal database."""
    return await _internal_reads(datasette).run(read)


@per_instance
def _internal_reads(datasette: Any) -> Batches[[sqlite3.Connection]]:
    return Batches(lambda read: datasette.get_internal_database().execute_fn(read))


async def permitted_sql(datasette: Any, actor: Actor, action: str, database: str | None) -> tuple[str, Json]:
    """SQL for the internal database that lists what one action's own rules allow.

    The public `allowed_resources` asks every database for its schema version and, in 1.0a41, mixes up the parameters
    of an action and the action that it requires. `allowed` takes 50 ms on a site with 150 rules.
    """
    sql, parameters = await _build_single_action_sql(datasette, actor, action, parent=database)
    # Datasette numbers these afresh each time, so SQLite would compile the same SQL again, at 20 times its cost to run.
    counted = (name for name in parameters if _COUNTED.fullmatch(f":{name}"))
    stable = {name: f"datasette_agent_reason_{index}" for index, name in enumerate(counted)}
    sql = _COUNTED.sub(lambda found: f":{stable.get(found[1], found[1])}", sql)
    return sql, {stable.get(name, name): value for name, value in parameters.items()}


def catalogued(internal: sqlite3.Connection, database: str) -> set[str] | None:
    """The tables and views to which Datasette can apply its rules; None if it has not met the database yet."""
    if not internal.execute("select 1 from catalog_databases where database_name = ?", [database]).fetchone():
        return None
    sql = """select table_name from catalog_tables where database_name = :database
             union all select view_name from catalog_views where database_name = :database"""
    return {name for (name,) in internal.execute(sql, {"database": database})}


async def recatalogue(datasette: Any, database: Any, schema_version: int) -> None:
    await populate_schema_tables(datasette.get_internal_database(), database, schema_version)


def persistent_internal_path(datasette: Any) -> Path | None:
    internal = datasette.get_internal_database()
    return None if internal.is_temp_disk or str(internal.path) == ":memory:" else Path(internal.path)


def query_table_sql(internal: sqlite3.Connection) -> str:
    """Makes the table of stored queries in another file. Datasette adopts it, if that becomes its internal database."""
    sql: str = internal.execute("select sql from sqlite_master where name = 'queries'").fetchone()[0]
    return sql.replace("CREATE TABLE", "CREATE TABLE IF NOT EXISTS", 1)


def query_rows(connection: Any) -> dict[QueryKey, Json]:
    if not connection.execute("select 1 from sqlite_master where name = 'queries'").fetchone():
        return {}
    cursor = connection.execute("select * from queries")
    columns = [column[0] for column in cursor.description]
    rows = (dict(zip(columns, row, strict=True)) for row in cursor)
    return {(row["database_name"], row["name"]): row for row in rows}


def swap_query_row(connection: Any, old: Json | None, new: Json | None) -> None:
    """Add, replace or delete a stored query, unless it is no longer `old`."""
    if old:
        same = " and ".join(f'"{column}" is :{column}' for column in old)
        if not connection.execute(f"delete from queries where {same}", old).rowcount:
            return
    if new:
        columns, values = ", ".join(f'"{column}"' for column in new), ", ".join(f":{column}" for column in new)
        connection.execute(f"insert into queries ({columns}) values ({values}) on conflict do nothing", new)


def build_instance(serve: click.Command, options: Json) -> Any:
    """The Datasette that `datasette serve` would run with these options."""
    return click.get_current_context().invoke(serve, **options, return_instance=True)


async def start_instance(datasette: Any) -> None:
    from datasette.cli import check_databases  # that module imports this plugin

    await check_databases(datasette)
    await datasette._startup_sequence()


def set_secret(datasette: Any, secret: str) -> None:
    """The key that signs Datasette's cookies and tokens."""
    datasette._secret = secret


def plain_tracebacks() -> None:
    """Undo what installing rich, for our terminal, does to Datasette.

    With rich it prints every error that it handles, even a 400, along with all local variables. That puts cookies and
    keys in the log, and blocks the event loop while it is drawn.
    """
    vars(handle_exception)["rich"] = None
    if sys.excepthook.__module__ == "rich.traceback":
        sys.excepthook = sys.__excepthook__


def analyse(connection: sqlite3.Connection, sql: str, parameters: Json, database: str) -> list[Operation]:
    """What a statement would do, judged on the connection that will run it, so that it sees the batch so far."""
    for _ in range(2):  # the first time, a virtual table that is being opened reports its own inner workings too
        analysis = analyze_sql_tables(connection, sql, parameters, database_name=database)
    # SQLite names no database for a table of which no column is read, as in count(*), and Datasette would refuse that.
    return [
        replace(o, database=database) if o.operation == "read" and not o.database else o for o in analysis.operations
    ]


def permissions_for(operation: Operation) -> list[tuple[str, str | None]] | str:
    """The (action, table) pairs that Datasette's write endpoint asks for, or why it refuses."""
    decision = decision_for_write_sql_operation(operation)
    if isinstance(decision, RequireWriteSqlPermissions):
        return [(each.action, each.resource.child) for each in decision.permissions]
    return [] if isinstance(decision, IgnoreWriteSqlOperation) else str(decision.message)


def full_text_sources(connection: sqlite3.Connection) -> dict[str, str]:
    """For each full-text index with external content, the table that it indexes."""
    tables = connection.execute("select name, sql from main.sqlite_master where sql like 'create virtual table%fts%'")
    return {name: source for name, sql in tables.fetchall() if (source := _fts_external_content_table(sql))}
