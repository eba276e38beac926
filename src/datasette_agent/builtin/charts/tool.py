"""The tool `render_chart`."""

import asyncio
import sqlite3
from collections.abc import Callable
from typing import Any

from ...common import Actor, Json
from ...data.errors import DataError
from ...data.reader import Query, named_parameters
from ...settings import settings_of
from ...tools import AgentTool
from ..queries import described, select_linked
from ..results import TEXT, arguments, json_result
from .spec import ADDING, CHANNELS, LABELS, TYPES, specify

MOST_ROWS = 10_000
ROWS_FOR_MODEL = 60


def most_chart_rows(datasette: Any) -> int:
    return settings_of(datasette).max_rows or MOST_ROWS


async def chart(
    datasette: Any, actor: Actor, given: Json, generated_for: Callable[[sqlite3.Connection], None] | None = None
) -> Json:
    """A result like that of `sql_query`, with the specification as `_chart`."""
    query = Query(given["database"], given["sql"], named_parameters(given.get("params")), generated_for)
    result = await select_linked(datasette, actor, query, most_chart_rows(datasette))
    spec, warning = await asyncio.to_thread(specify, given, result.columns, result.rows)
    if result.truncated and spec["type"] in ADDING:
        how = (
            "GROUP BY x, rounded if need be, with count(*) as weight"
            if spec["type"] == "histogram"
            else "GROUP BY, and LIMIT if there are many groups"
        )
        raise DataError(
            f"The query gives more than the {len(result.rows):,} rows that fit in a chart, so its totals would be "
            f"wrong. Aggregate in SQL: {how}."
        )
    output = {"status": "The user sees the chart.", **described(datasette, query, result), "_chart": spec}
    if result.truncated:
        output["status"] = "The user sees a chart of only some rows. Aggregate in SQL to cover them all."
    output["rows" if len(result.rows) <= ROWS_FOR_MODEL else "_rows"] = result.rows
    return output | {"row_count": len(result.rows)} | ({"warning": warning} if warning else {})


@json_result
async def render_chart(datasette: Any, actor: Actor, **given: Any) -> Json:
    return await chart(datasette, actor, given)


RENDER_CHART = AgentTool(
    "render_chart",
    "Show the user a chart of a SELECT. x, y, color and facet (a panel for each value) name its result's columns. "
    "barX is horizontal: x has the numbers. dot is a scatter plot. histogram bins x, and needs no y. "
    "Up to 60 categories are drawn, in the query's order. Write dates as ISO text.",
    arguments(
        ["database", "sql", "chart_type", "x"],
        database=TEXT,
        sql=TEXT,
        chart_type={"enum": TYPES, **TEXT},
        **dict.fromkeys((*CHANNELS, *LABELS), TEXT),
        params={"type": "object"},
    )
    | {"additionalProperties": False},
    render_chart,
    safe_to_repeat=True,
)
