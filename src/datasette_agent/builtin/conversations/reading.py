"""Read a whole log, in pages, so that other conversations' writes get their turn."""

import json
from functools import partial

from ...runtime.events import CallFinished, Entry, parse_event
from ...runtime.log import Log
from ...storage import Connection, Storage

PAGE = 500
_OUTLINE = f"""select seq, at, case when type = 'call_finished' then null else data end from datasette_agent_events
               where conversation = ? and seq > ? and type not in ('briefed', 'asked') order by seq limit {PAGE}"""
_BLANK_RESULT = CallFinished("", "", "")


async def whole_log(log: Log, conversation: str) -> list[Entry]:
    entries: list[Entry] = []
    while page := await log.entries(conversation, entries[-1].seq if entries else 0, limit=PAGE):
        entries += page
    return entries


def outline_page(connection: Connection, conversation: str, after: int) -> list[Entry]:
    rows = connection.execute(_OUTLINE, [conversation, after])
    return [Entry(seq, at, parse_event(json.loads(data)) if data else _BLANK_RESULT) for seq, at, data in rows]


async def outline(storage: Storage, conversation: str) -> list[Entry]:
    """Without what is large: notes and questions are left out, and results are blank."""
    entries: list[Entry] = []
    while True:
        after = entries[-1].seq if entries else 0
        entries += (page := await storage.read(partial(outline_page, conversation=conversation, after=after)))
        if len(page) < PAGE:
            return entries
