"""Downloads: a conversation as Markdown."""

import asyncio
import re
from typing import Any

from datasette import Response

from ..common import encodable
from ..runtime.events import Entry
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
