"""What one can do with the result of a query."""

import asyncio
import tempfile
from typing import Any

from datasette.utils.asgi import AsgiStream

from ..builtin.steps import summarize
from ..data.reader import Query, export_csv, named_parameters
from ..runtime.agent import Refused
from ..runtime.events import CallFinished, Replied
from .exports import PAGE, attachment
from .visit import Visit


async def csv(visit: Visit) -> Any:
    """Runs the query again, as the actor, since the log has only its first rows."""
    record, seq = await visit.record(), int(visit.path["seq"])
    events = [entry.event for entry in await visit.agent.log.entries(record.id, seq - PAGE, seq + 1)]
    finished = events[-1] if events and seq <= record.head else None
    if not isinstance(finished, CallFinished) or (summary := summarize(finished.name, finished.output)).rows is None:
        raise Refused("There is no such result.", 404)
    calls = {call["tool_call_id"]: call for event in events if isinstance(event, Replied) for call in event.calls}
    if "sql" not in (arguments := calls[finished.call]["arguments"]):
        raise Refused("Only the result of SQL can be downloaded.", 404)
    query = Query(arguments["database"], arguments["sql"], named_parameters(arguments.get("params")))
    # The whole file comes first, so that a failure is an error page and never a download that looks complete.
    file = tempfile.TemporaryFile("w+", encoding="utf-8", newline="")  # noqa: SIM115  (closed once it is sent)
    try:
        await export_csv(visit.datasette, visit.actor, query, file)
    except BaseException:
        file.close()
        raise

    async def send(response: Any) -> None:
        with file:
            file.seek(0)
            while text := await asyncio.to_thread(file.read, 256 * 1024):
                await response.write(text)

    about = summary.value["_query"]
    headers = attachment(" ".join(about["tables"]) or about["database"], "csv")
    return AsgiStream(send, headers=headers, content_type="text/csv; charset=utf-8")


ROUTES = [("GET", "/{id}/csv/{seq}", csv)]
