"""Conversations as append-only lists of events, which several processes can share."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass

from ..common import new_id, now
from ..storage import Connection, Storage
from .events import Entry, Event, MessageSent, parse_event

LEASE_SECONDS = 5
TITLE_CHARACTERS = 100
END = 2**62
_RECORD = "select id, owner, title, created_at, updated_at, head from datasette_agent_conversations"


@dataclass(frozen=True)
class Record:
    id: str
    owner: str
    title: str | None
    created_at: str
    updated_at: str
    head: int


class Conflict(Exception):
    """Someone else appended first."""


class LeaseLost(Exception):
    """Another process is advancing this conversation now."""


class Deleted(LeaseLost):
    """Its owner has deleted the conversation."""

    status = 404

    def __init__(self) -> None:
        super().__init__("This conversation has been deleted.")


def owner_of(actor_id: str) -> str:
    return f"actor:{actor_id}"


def title_of(message: str) -> str:
    return message[:TITLE_CHARACTERS] + ("..." if len(message) > TITLE_CHARACTERS else "")


def insert_conversation(connection: Connection, conversation: str, owner: str, title: str | None) -> None:
    sql = "insert into datasette_agent_conversations (id, owner, title, created_at, updated_at) values (?, ?, ?, ?, ?)"
    connection.execute(sql, [conversation, owner, title, at := now(), at])


def insert_entries(connection: Connection, conversation: str, entries: Sequence[Entry]) -> None:
    connection.executemany(
        "insert into datasette_agent_events values (?, ?, ?, ?, ?)",
        [(conversation, e.seq, e.event.type, e.at, json.dumps(e.event, default=vars)) for e in entries],
    )


class Log:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._process = new_id()

    async def create(self, owner: str) -> Record:
        at = now()
        record = Record(new_id(), owner, None, at, at, 0)
        await self._storage.write(lambda connection: insert_conversation(connection, record.id, owner, None))
        return record

    async def record(self, conversation: str) -> Record | None:
        rows = await self._select(f"{_RECORD} where id = ?", conversation)
        return Record(*rows[0]) if rows else None

    async def records(self, owner: str, limit: int, before: tuple[str, str] = ("~", "")) -> list[Record]:
        """An owner's chats that have begun, latest first. `before` is an (updated_at, id) to go on from."""
        sql = f"""{_RECORD} where owner = ? and head > 0 and (updated_at, id) < (?, ?)
                  and id not in (select conversation_id from datasette_agent_runs)
                  order by updated_at desc, id desc limit ?"""
        return [Record(*row) for row in await self._select(sql, owner, *before, limit)]

    async def entries(self, conversation: str, after: int, before: int = END, limit: int = END) -> list[Entry]:
        sql = """select seq, at, data from datasette_agent_events
                 where conversation = ? and seq > ? and seq < ? order by seq limit ?"""

        def read(connection: Connection) -> list[Entry]:
            rows = connection.execute(sql, [conversation, after, before, limit])
            return [Entry(seq, at, parse_event(json.loads(data))) for seq, at, data in rows]

        return await self._storage.read(read)

    async def latest(self, conversation: str, messages: int, before: int = END) -> list[Entry]:
        """The entries from the nth-last message on."""
        sql = """select seq from datasette_agent_events where conversation = ? and type = 'message' and seq < ?
                 order by seq desc limit 1 offset ?"""
        rows = await self._select(sql, conversation, before, messages - 1)
        return await self.entries(conversation, rows[0][0] - 1 if rows else 0, before)

    async def count_messages(self, conversation: str) -> int:
        sql = """select count(*) from datasette_agent_events
                 where conversation = ? and type in ('message', 'replied', 'call_finished')"""
        return int((await self._select(sql, conversation))[0][0])

    async def append(self, conversation: str, head: int, events: Sequence[Event], *, leased: bool) -> list[Entry]:
        """Add events, if `head` is still the last seq and, when `leased`, this process still holds the lease."""
        at = now()
        entries = [Entry(seq, at, event) for seq, event in enumerate(events, head + 1)]
        title = next((title_of(event.text) for event in events if isinstance(event, MessageSent)), None)

        def write(connection: Connection) -> None:
            current = "select head, holder from datasette_agent_conversations where id = ?"
            if not (row := connection.execute(current, [conversation]).fetchone()):
                raise Deleted
            stored_head, holder = row
            if leased and holder != self._process:
                raise LeaseLost
            if stored_head != head:
                raise Conflict
            # Marked as due in the same transaction, so that work is found again whenever a process dies.
            connection.execute(
                """update datasette_agent_conversations
                   set head = ?, updated_at = ?, title = coalesce(title, ?), due_at = ? where id = ?""",
                [entries[-1].seq, at, title, time.time() + 1, conversation],
            )
            insert_entries(connection, conversation, entries)

        await self._storage.write(write)
        return entries

    async def claim(self, conversation: str) -> bool:
        """Take or renew the lease."""
        sql = """update datasette_agent_conversations set holder = ?, held_until = ?
                 where id = ? and (holder = ? or held_until < ?)"""
        moment = time.time()
        return await self._update(sql, self._process, moment + LEASE_SECONDS, conversation, self._process, moment)

    async def release(self, conversation: str, head: int, due_at: float | None) -> None:
        """Give up the lease. `due_at` is what the events up to `head` call for; any later ones keep it due."""
        sql = """update datasette_agent_conversations
                 set holder = null, held_until = 0, due_at = case when head = ? then ? else due_at end
                 where id = ? and holder = ?"""
        await self._update(sql, head, due_at, conversation, self._process)

    async def due(self) -> list[str]:
        """Conversations that need advancing and have nobody to do it."""
        sql = "select id from datasette_agent_conversations where due_at <= ? and held_until < ? limit 100"
        return [conversation for (conversation,) in await self._select(sql, time.time(), time.time())]

    async def _select(self, sql: str, *values: object) -> list[tuple]:  # type: ignore[type-arg]
        return await self._storage.read(lambda connection: connection.execute(sql, values).fetchall())

    async def _update(self, sql: str, *values: object) -> bool:
        return await self._storage.write(lambda connection: connection.execute(sql, values).rowcount > 0)
