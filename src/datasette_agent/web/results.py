"""What one can do with the result of a query. Whatever reads rows again does so as the actor, with today's rights."""

from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

from datasette import Response

from ..builtin.charts.blocks import draw_block
from ..builtin.charts.choices import Choice, chart_arguments
from ..builtin.charts.spec import CHANNELS, LABELS, TYPES
from ..builtin.charts.tool import RENDER_CHART, chart, most_chart_rows
from ..builtin.commands import corrected_command
from ..builtin.queries import SQL_QUERY
from ..builtin.rerun import sorted_by, whole_query
from ..builtin.steps import summarize
from ..common import Json, encodable
from ..data.keys import keys_in
from ..data.reader import Query, select
from ..runtime.events import CallFinished, Command, Replied
from ..runtime.refused import Refused
from .responses import csv_file, exactly
from .streams import turn_stream
from .visit import Visit

PAGE_ROWS = 100
LONGEST_STEP = 200  # entries from a call to its result
EDITED = "I edited an earlier query, and ran it again."
KEPT = "I made a chart of an earlier result."


@dataclass(frozen=True)
class _Result:
    query: Query
    columns: list[str]
    tables: list[str]
    is_cut: bool


async def _call(visit: Visit) -> tuple[CallFinished, Json]:
    """The call whose result is this entry of the log, with its arguments."""
    record, seq = await visit.record(), int(visit.path["seq"])
    events = [entry.event for entry in await visit.agent.log.entries(record.id, seq - LONGEST_STEP, seq + 1)]
    finished = events[-1] if events and seq <= record.head else None
    calls = {call["tool_call_id"]: call for event in events if isinstance(event, Replied) for call in event.calls}
    if not isinstance(finished, CallFinished) or finished.call not in calls:
        raise Refused("There is no such result.", 404)
    return finished, calls[finished.call]["arguments"]


async def _result(visit: Visit) -> _Result:
    finished, arguments = await _call(visit)
    if (summary := summarize(finished.name, finished.output)).rows is None:
        raise Refused("There is no such result.", 404)
    about = summary.value["_query"]
    query = await whole_query(visit.datasette, visit.actor, finished.name, arguments, about["database"])
    is_cut = bool(summary.value.get("truncated") or arguments.get("offset"))
    return _Result(query, summary.value["columns"], about["tables"], is_cut)


def _in_order(visit: Visit, result: _Result) -> Query:
    """As the user has sorted the table."""
    if (column := visit.number("sort")) > len(result.columns):
        raise Refused(f"sort must be a column's number, from 1 to {len(result.columns)}.")
    return sorted_by(result.query, column, bool(visit.number("desc"))) if column else result.query


async def rows(visit: Visit) -> Any:
    result = await _result(visit)
    query = _in_order(visit, result)
    size, offset = min(visit.number("size") or PAGE_ROWS, most_chart_rows(visit.datasette)), visit.number("offset")
    page = await select(visit.datasette, visit.actor, query, size, offset)
    # Sorting renames equal names, and so does the SQL that a filter is turned into.
    are_names_kept = query is result.query and not query.generated_for
    if page.columns != result.columns if are_names_kept else len(page.columns) != len(result.columns):
        raise Refused("The query's columns have changed since this result. Run it again.", 409)
    if page.truncated and not page.rows:
        raise Refused(f"Row {offset + 1:,} is too large to show. The download has it.")
    return exactly({"rows": page.rows, "more": page.truncated, "total": page.total})


async def keys(visit: Visit) -> Any:
    result = await _result(visit)
    found = await keys_in(visit.datasette, visit.actor, result.query, result.columns)
    url = partial(visit.datasette.urls.table, result.query.database)
    return Response.json({"keys": [key and asdict(key) | {"url": url(key.table)} for key in found]})


async def edit_sql(visit: Visit) -> Any:
    conversation, body = await visit.chat(), await visit.fields(sql=str)
    finished, arguments = await _call(visit)
    if finished.name not in (SQL_QUERY.name, RENDER_CHART.name):
        raise Refused("That call has no SQL to edit.", 404)
    if not isinstance(body.get("params", {}), dict) or not isinstance(body.get("database", ""), str):
        raise Refused('"params" must be an object, and "database" text.')
    fields, known = body.get("chart", {}), (*CHANNELS, *LABELS)
    if not isinstance(fields, dict) or not all(name in known and isinstance(fields[name], str) for name in fields):
        raise Refused(f'"chart" must be an object with text for any of {", ".join(known)}.')
    command = await corrected_command(finished.name, arguments, body)
    return turn_stream(conversation, await visit.agent.send(conversation, EDITED, visit.caller, command))


async def chosen_chart(visit: Visit) -> Any:
    """The chart that was chosen under a table: to look at, or with `keep` as a message."""
    result, body = await _result(visit), await visit.fields(type=str, by=int)
    if body["type"] not in TYPES:
        raise Refused(f'"type" must be one of {", ".join(TYPES)}.')
    at = {name: body[name] for name in ("by", "value", "color", "facet") if body.get(name) is not None}
    for name, column in at.items():
        if type(column) is not int or not 0 <= column < len(result.columns):
            raise Refused(f'"{name}" must be the position of a column, from 0 to {len(result.columns) - 1}.')
    query, choice = _in_order(visit, result), Choice(body["type"], **at)
    if body.get("keep") and query.generated_for:
        raise Refused("Only a chart of an SQL query can be kept.")
    given = await chart_arguments(visit.datasette, visit.actor, query, result.columns, choice, result.is_cut)
    if not body.get("keep"):
        return exactly(await chart(visit.datasette, visit.actor, given, query.generated_for))
    conversation, command = await visit.chat(), Command(RENDER_CHART.name, given)
    return turn_stream(conversation, await visit.agent.send(conversation, KEPT, visit.caller, command))


async def csv(visit: Visit) -> Any:
    result = await _result(visit)
    return await csv_file(visit, _in_order(visit, result), " ".join(result.tables) or result.query.database)


async def chart_block(visit: Visit) -> Any:
    """The block comes with the request, so that a preview can draw what has not been saved yet."""
    block = encodable((await visit.fields(block=str))["block"])
    return exactly(await draw_block(visit.datasette, visit.actor, block))
