"""Rename, branch and delete."""

import asyncio
from dataclasses import replace

from ...common import encodable, new_id
from ...data.files.uploads import discard_uploads
from ...runtime.agent import Agent
from ...runtime.events import Caller, Entry, MessageSent, TurnStarted
from ...runtime.log import Deleted, Record, insert_conversation, insert_entries
from ...runtime.refused import Refused
from ...storage import Connection
from .reading import whole_log

LONGEST_TITLE = 200
_DELETIONS = (
    "delete from datasette_agent_events where conversation = ?",
    "delete from datasette_agent_search where conversation = ?",
    "delete from datasette_agent_shares where subject = ?",
    "delete from datasette_agent_runs where conversation_id = ?",
    "delete from datasette_agent_conversations where id = ?",
)


async def rename(agent: Agent, record: Record, title: str) -> str:
    if not 0 < len(title := " ".join(encodable(title).replace("\0", "").split())) <= LONGEST_TITLE:
        raise Refused(f"A title has 1 to {LONGEST_TITLE} characters.")

    def write(connection: Connection) -> None:
        connection.execute("update datasette_agent_conversations set title = ? where id = ?", [title, record.id])
        connection.execute("delete from datasette_agent_search where conversation = ?", [record.id])

    await agent.storage.write(write)
    return title


async def delete(agent: Agent, record: Record, caller: Caller) -> None:
    """Its documents stay, and so do its changes to data, which can still be undone."""
    conversation = await agent.open(record)
    await agent.stop(conversation, caller)

    def write(connection: Connection) -> None:
        for sql in _DELETIONS:
            connection.execute(sql, [record.id])

    await agent.storage.write(write)
    conversation.interrupt()
    conversation.fail_followers(Deleted())
    agent.forget(conversation)
    await agent.storage.scrub()
    await asyncio.to_thread(discard_uploads, record.id)


def _before(entries: list[Entry], message: int) -> list[Entry]:
    """The turns that came before this message's, numbered anew, since it and others may have queued among them."""
    end = next((index for index, entry in enumerate(entries) if entry.event == TurnStarted(message)), None)
    if end is None:
        raise Refused("There is no such message, or its turn has not begun.", 404)
    started = {entry.event.message for entry in entries[:end] if isinstance(entry.event, TurnStarted)}
    kept = [entry for entry in entries[:end] if entry.seq in started or not isinstance(entry.event, MessageSent)]
    numbers = {entry.seq: number for number, entry in enumerate(kept, 1)}
    return [
        Entry(number, entry.at, replace(event, message=numbers[event.message]))
        if isinstance(event := entry.event, TurnStarted)
        else replace(entry, seq=number)
        for number, entry in enumerate(kept, 1)
    ]


async def branch(agent: Agent, record: Record, message: int) -> tuple[Record, MessageSent]:
    """A new conversation with all that came before a message, and that message. The old one stays as it is."""
    entries = await whole_log(agent.log, record.id)
    kept, identifier = _before(entries, message), new_id()
    title = f"{(record.title or '').removesuffix(' (edited)')} (edited)" if kept else None

    def write(connection: Connection) -> None:
        insert_conversation(connection, identifier, record.owner, title)
        insert_entries(connection, identifier, kept)
        connection.execute("update datasette_agent_conversations set head = ? where id = ?", [len(kept), identifier])

    await agent.storage.write(write)
    sent = next(entry.event for entry in entries if entry.seq == message)
    assert isinstance(sent, MessageSent)
    return replace(record, id=identifier, title=title, head=len(kept)), sent
