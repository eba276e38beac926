"""The tool `sql_query`."""

import asyncio
from typing import Any
from urllib.parse import urlencode

from ..common import Actor, Json, plural
from ..data.catalog import catalog_of
from ..data.errors import DataError
from ..data.near_misses import near_misses
from ..data.reader import Query, Result, named_parameters, select
from ..data.sqltext import with_literals
from ..tools import AgentTool
from .results import TEXT, arguments, json_result, render

LONGEST_URL = 30_000
COUNTABLE_ROWS = 5


def _link(datasette: Any, database: str, query: Query) -> Json:
    # Datasette's form passes only text, and keeps some names for itself.
    fields = {n: v for n, v in query.parameters.items() if isinstance(v, str) and n != "sql" and n[:1] != "_"}
    sql = with_literals(query.sql, {name: value for name, value in query.parameters.items() if name not in fields})
    url = f"{datasette.urls.database(database)}/-/query?{urlencode({**fields, 'sql': sql}, errors='replace')}"
    return {"_edit_sql_url": url} if len(url) <= LONGEST_URL else {}


def _cut_note(result: Result) -> str:
    total = "There are more" if result.total is None else f"There are {result.total:,} in all"
    return f"Cut to the first {plural(len(result.rows), 'row')}. {total}."


async def select_linked(datasette: Any, actor: Actor, query: Query, most_rows: int | None = None) -> Result:
    """A failure carries the link to its SQL."""
    try:
        return await select(datasette, actor, query, most_rows)
    except DataError as error:
        if query.database in datasette.databases and "available_databases" not in error.details:
            error.details |= _link(datasette, query.database, query)
        raise


def described(datasette: Any, query: Query, result: Result) -> Json:
    """All that is said of a result, but for its rows."""
    output: Json = {"columns": result.columns, "truncated": result.truncated}
    if result.truncated:
        output |= {"total_rows": result.total, "note": _cut_note(result)}
    about = {"database": result.seen.name, "tables": result.tables, "milliseconds": round(result.milliseconds, 1)}
    return output | {"_query": about} | _link(datasette, result.seen.name, query)


@json_result
async def sql_query(
    datasette: Any,
    actor: Actor,
    database: str,
    sql: str,
    display: str = "model",
    params: Json | None = None,
    final: bool = False,
) -> Json:
    query = Query(database, sql, named_parameters(params))
    result = await select_linked(datasette, actor, query)
    output = described(datasette, query, result)
    # A small model would report "row_count: 1" as a count(*).
    if display == "user" or len(result.rows) > COUNTABLE_ROWS:
        output["row_count"] = len(result.rows)
    # Nothing found also looks like a count of 0 or a sum of NULL.
    if not result.truncated and len(result.rows) <= 1 and not any(cell for row in result.rows for cell in row):
        values = list(query.parameters.values())
        await catalog_of(datasette).about_to_be_used()
        if hints := await asyncio.to_thread(near_misses, catalog_of(datasette), result.seen, sql, values):
            output["hint"] = "Text must match exactly. " + " ".join(hints)
    output["_rows" if display == "user" else "rows"] = result.rows
    if final and result.rows and "hint" not in output:
        output["_final"] = True
    if final or display in ("both", "user"):
        output["_html"] = render("agent_rows.html", columns=result.columns, rows=result.rows, note=output.get("note"))
    return output


SQL_QUERY = AgentTool(
    "sql_query",
    "Run one read-only SQLite SELECT. The user sees its SQL.",
    arguments(
        ["database", "sql"],
        database=TEXT,
        sql=TEXT,
        display={
            **TEXT,
            "description": 'Who gets the rows: "both" (you, and the user as a table), "user", or "model" (default).',
        },
        params={"type": "object", "description": "Values for :named parameters."},
        final={"type": "boolean", "description": "True if the table itself is the whole answer: it ends your turn."},
    ),
    sql_query,
    safe_to_repeat=True,
)
