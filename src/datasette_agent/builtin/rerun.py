"""Run the query of an earlier call again, since the log has only its first rows."""

from dataclasses import replace
from typing import Any

from .. import crud
from ..common import Actor, Json
from ..data.reader import Query, named_parameters
from ..data.sqltext import bare_statement
from .rows import built, locate


async def whole_query(datasette: Any, actor: Actor, tool: str, arguments: Json, database: str) -> Query:
    """For `db_read`, every row that matches, whichever page the call asked for."""
    if tool != "db_read":
        return Query(database, arguments["sql"], named_parameters(arguments.get("params")))
    _, table = await locate(datasette, actor, database, arguments["table"])
    options = {name: arguments[name] for name in ("filter", "columns", "order") if arguments.get(name) is not None}

    def build(catalog: crud.Catalog) -> crud.Sql:
        return crud.sqlite_sql(catalog.read(table.name, **options).rows.limit(None).offset(None))

    return Query(database, *await built(datasette, table, build), generated_for=crud.register_functions)


def sorted_by(query: Query, column: int, descending: bool) -> Query:
    """`column` counts from 1."""
    order = f"{column} collate nocase{' desc' * descending}"
    return replace(query, sql=f"select * from ({bare_statement(query.sql)}) order by {order}")
