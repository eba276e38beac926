"""Downloads: a conversation as Markdown or as one HTML file."""

import asyncio
from typing import Any

from ..builtin.conversations.reading import whole_log
from ..common import encodable
from . import standalone
from .markdown import transcript
from .responses import text_file
from .transcript import conversation_html
from .visit import Visit

UNTITLED = "Untitled conversation"


async def markdown(visit: Visit) -> Any:
    record = await visit.record()
    title, entries = record.title or UNTITLED, await whole_log(visit.agent.log, record.id)
    return text_file(await asyncio.to_thread(lambda: encodable(transcript(title, entries))), title, "md")


async def html(visit: Visit) -> Any:
    record = await visit.record()
    title = record.title or UNTITLED
    return text_file(standalone.page(title, await conversation_html(visit, record)), title, "html")
