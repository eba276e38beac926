"""Downloads: a conversation as Markdown or as one HTML file."""

import asyncio
import re
from typing import Any

from datasette import Response

from ..builtin.conversations.reading import whole_log
from ..common import encodable
from . import standalone
from .markdown import transcript
from .transcript import conversation_html
from .visit import Visit

UNTITLED = "Untitled conversation"


def attachment(name: str, extension: str) -> dict[str, str]:
    stem = "-".join(re.findall(r"[A-Za-z0-9]+", name))[:60] or "export"
    return {"content-disposition": f'attachment; filename="{stem}.{extension}"'}


async def markdown(visit: Visit) -> Any:
    record = await visit.record()
    title, entries = record.title or UNTITLED, await whole_log(visit.agent.log, record.id)
    text = await asyncio.to_thread(lambda: encodable(transcript(title, entries)))
    return Response(text, headers=attachment(title.lower(), "md"), content_type="text/markdown; charset=utf-8")


async def html(visit: Visit) -> Any:
    record = await visit.record()
    title = record.title or UNTITLED
    text = standalone.page(title, await conversation_html(visit, record))
    return Response.html(text, headers=attachment(title.lower(), "html"))
