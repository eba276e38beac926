"""The four CRUD tools, through the guarded reader and the write path. They need row permissions, and no SQL ones."""

import asyncio
from collections.abc import Callable
from typing import Any

from .. import crud
from ..common import Actor, Json, did_you_mean
from ..crud.errors import CrudError, explain
from ..crud.specs import specs_for
from ..data.access import every_database, may
from ..data.changes.plans import Batch, Plan
from ..data.changes.statements import Statement
from ..data.errors import DataError
from ..data.exposure import crud_settings, exposed, narrowed
from ..data.reader import Query, Result, select
from ..data.schema import Table, find
from ..data.schemas import schemas_of
from ..tools import AgentTool, ToolContext
from .results import TEXT, json_result, write_result
from .writing import change_with_approval

ACTIONS = {"db_create": "insert-row", "db_update": "update-row", "db_delete": "delete-row"}


async def locate(
    datasette: Any, actor: Actor, database: str | None, name: str, *, to_add: bool = False
) -> tuple[str, Table]:
    """A table that the actor may view. To add a row, insert-row alone will do, as with Datasette's own API."""
    settings, found = crud_settings(datasette), []
    known: list[str] = []
    for seen in (await every_database(datasette, actor)).values():
        if database and database.casefold() != seen.name.casefold():
            continue
        tables, bare = exposed(seen, settings).tables, name.removeprefix(f"{seen.name}.")
        table = find(tables, name) or find(tables, bare)
        if not table and to_add and bare in seen.hidden and await may(datasette, actor, "insert-row", seen.name, bare):
            schema = schemas_of(datasette).last_seen(datasette.databases[seen.name])
            table = narrowed(seen.name, schema.tables[bare], settings) if schema else None
        found += [(seen.name, table)] if table else []
        known += tables
    if len(found) > 1:
        raise DataError(f"{name} is in several databases: {', '.join(name for name, _ in found)}. Pass database.")
    if not found:
        raise DataError(f"no such table: {name}.{did_you_mean(name, known)}")
    return found[0]


async def built[T](datasette: Any, table: Table, build: Callable[[crud.Catalog], T]) -> T:
    def work() -> T:
        types, required = {c.name: c.type for c in table.columns}, [c.name for c in table.columns if c.notnull]
        key = table.primary_key if types.keys() >= set(table.primary_key) else ()
        described = crud.sqlite_table(table.name, types, key, required if table.has_rowid else [*required, *key])
        return build(crud.Catalog([described], max_rows=crud_settings(datasette).max_rows))

    try:
        return await asyncio.to_thread(work)
    except CrudError as error:
        raise DataError(str(error)) from None


@json_result
async def db_read(datasette: Any, actor: Actor, table: str, database: str | None = None, **options: Any) -> Json:
    database, found = await locate(datasette, actor, database, table)

    def build(catalog: crud.Catalog) -> tuple[crud.Read, crud.Sql, crud.Sql]:
        read = catalog.read(found.name, **options)
        return read, crud.sqlite_sql(read.rows), crud.sqlite_sql(read.total)

    async def run(sql: crud.Sql) -> Result:
        try:
            return await select(datasette, actor, Query(database, *sql, generated_for=crud.register_functions))
        except DataError as error:
            raise DataError(explain(error)) from None

    read, rows_sql, total_sql = await built(datasette, found, build)
    page = await run(rows_sql)
    total = None if page.truncated else read.known_total(len(page.rows))
    total = int((await run(total_sql)).rows[0][0] or 0) if total is None else total
    about = {"database": database, "tables": [found.name], "milliseconds": page.milliseconds, "columns": read.columns}
    return read.result(page.rows, total) | {"_query": about}


def _writer(name: str) -> Callable[..., Any]:
    @write_result
    async def write(
        datasette: Any, actor: Actor, context: ToolContext, table: str, database: str | None = None, **given: Any
    ) -> Json:
        async def prepare() -> tuple[str, Plan]:
            home, found = await locate(datasette, actor, database, table, to_add=name == "db_create")
            if not await may(datasette, actor, ACTIONS[name], home, found.name):
                raise DataError(f"Permission denied: need {ACTIONS[name]} on {home}/{found.name}")

            def build(catalog: crud.Catalog) -> crud.Sql:
                return crud.sqlite_sql(getattr(catalog, name.removeprefix("db_"))(found.name, **given))

            return home, Batch([Statement(*await built(datasette, found, build))], crud.register_functions)

        result = await change_with_approval(context, prepare)
        for outcome in result.pop("results", ()):
            result |= (
                {"key": next(iter(outcome["rows"]), None)} if name == "db_create" else {"count": outcome["rowcount"]}
            )
        result.pop("statements_executed", None)
        return result

    return write


def _tools() -> dict[str, AgentTool]:
    tools = {}
    for spec in specs_for(None, "Pass database only if several have the table."):
        schema = spec.parameters | {"properties": spec.parameters["properties"] | {"database": TEXT}}
        writes = spec.name in ACTIONS
        function = _writer(spec.name) if writes else db_read
        tools[spec.name] = AgentTool(spec.name, spec.description, schema, function, safe_to_repeat=True, writes=writes)
    return tools


ROW_TOOLS = _tools()
