"""Downloads: a conversation as Markdown or as one HTML file."""

import asyncio
from typing import Any

from ..builtin.conversations.reading import whole_log
from .markdown import transcript
from .responses import html_file, markdown_file
from .transcript import conversation_html
from .visit import Visit

UNTITLED = "Untitled conversation"


async def markdown(visit: Visit) -> Any:
    record = await visit.record()
    title, entries = record.title or UNTITLED, await whole_log(visit.agent.log, record.id)
    return await markdown_file(visit, title, await asyncio.to_thread(transcript, title, entries))


async def html(visit: Visit) -> Any:
    record = await visit.record()
    return await html_file(visit, record.title or UNTITLED, await conversation_html(visit, record))
