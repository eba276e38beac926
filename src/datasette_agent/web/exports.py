"""Downloads: a conversation as Markdown, and a query's whole result as CSV."""

import asyncio
import re
import tempfile
from typing import Any

from datasette import Response
from datasette.utils.asgi import AsgiStream

from ..builtin.steps import summarize
from ..common import encodable
from ..data.reader import Query, export_csv, named_parameters
from ..runtime.agent import Refused
from ..runtime.events import CallFinished, Entry, Replied
from .markdown import transcript
from .visit import Visit

PAGE = 200


def attachment(name: str, extension: str) -> dict[str, str]:
    stem = "-".join(re.findall(r"[A-Za-z0-9]+", name))[:60] or "export"
    return {"content-disposition": f'attachment; filename="{stem}.{extension}"'}


async def markdown(visit: Visit) -> Any:
    record = await visit.record()
    entries: list[Entry] = []
    # In pages, so that other conversations' writes get their turn.
    while page := await visit.agent.log.entries(record.id, entries[-1].seq if entries else 0, limit=PAGE):
        entries += page
    title = record.title or "Untitled conversation"
    text = await asyncio.to_thread(lambda: encodable(transcript(title, entries)))
    return Response(text, headers=attachment(title.lower(), "md"), content_type="text/markdown; charset=utf-8")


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
