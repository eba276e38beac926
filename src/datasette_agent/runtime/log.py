"""Conversations as append-only lists of events, which several processes can share."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from ..common import new_id, now
from ..storage import Connection, Storage
from .events import Entry, Event, MessageSent, parse_event

LEASE_SECONDS = 5
TITLE_CHARACTERS = 100
END = 2**62
_OFFER = "owner of "  # as a holder: the lease is kept for whichever process can write to this database
_RECORD = """select id, owner, title, created_at, updated_at, head,
                    exists (select 1 from datasette_agent_runs where conversation_id = datasette_agent_conversations.id)
             from datasette_agent_conversations"""


@dataclass(frozen=True)
class Record:
    id: str
    owner: str
    title: str | None
    created_at: str
    updated_at: str
    head: int
    is_run: bool = False


@dataclass(frozen=True)
class Lease:
    head: int
    was_left: bool  # it had been offered to the owner of a database, who never came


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
        self._process = storage.process

    async def create(self, owner: str) -> Record:
        at = now()
        record = Record(new_id(), owner, None, at, at, 0)
        await self._storage.write(lambda db: insert_conversation(db, record.id, owner, None), about=record.id)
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
                   set head = ?, updated_at = ?, title = coalesce(title, ?), due_at = clock() + 1 where id = ?""",
                [entries[-1].seq, at, title, conversation],
            )
            insert_entries(connection, conversation, entries)

        await self._storage.write(write, about=conversation)
        return entries

    async def claim(self, conversation: str, owned: Sequence[str], *, only_offered: bool = False) -> Lease | None:
        """Take the lease if it is free, or is offered to the owner of one of the `owned` databases."""

        def take(connection: Connection) -> Lease | None:
            current = "select head, coalesce(holder, ''), held_until < clock() from datasette_agent_conversations"
            if not (row := connection.execute(f"{current} where id = ?", [conversation]).fetchone()):
                return None
            head, holder, is_free = row
            is_offered = holder in [_OFFER + name for name in owned]
            if not is_offered and (only_offered or not (is_free or holder == self._process)):
                return None
            # What is held is due, so that it is found again if the holder dies.
            connection.execute(
                """update datasette_agent_conversations
                   set holder = ?, held_until = clock() + ?, due_at = coalesce(due_at, clock()) where id = ?""",
                [self._process, LEASE_SECONDS, conversation],
            )
            return Lease(head, holder.startswith(_OFFER) and not is_offered)

        return await self._storage.write(take, about=conversation)

    async def renew(self, conversation: str) -> bool:
        """False if anyone else has held the lease since, even if it is free again: what we know is then stale."""
        return await self._as_holder(conversation, "held_until = clock() + ?", LEASE_SECONDS)

    async def offer(self, conversation: str, database: str) -> None:
        """Pass the lease to the owner of a database. Like any other, it runs out."""
        await self._as_holder(conversation, "holder = ?, held_until = clock() + ?", _OFFER + database, LEASE_SECONDS)

    async def release(self, conversation: str, head: int, due_in: float | None) -> None:
        """Give up the lease. `due_in` is what the events up to `head` call for; any later ones keep it due."""
        changes = "holder = null, held_until = 0, due_at = case when head = ? then clock() + ? else due_at end"
        await self._as_holder(conversation, changes, head, due_in)

    async def release_all(self) -> None:
        sql = """update datasette_agent_conversations set holder = null, held_until = 0
                 where due_at is not null and holder = ?"""
        await self._storage.write(lambda db: db.execute(sql, [self._process]), about=self._process)

    async def is_held_elsewhere(self, conversation: str) -> bool:
        sql = "select 1 from datasette_agent_conversations where id = ? and holder != ? and held_until >= clock()"
        return bool(await self._select(sql, conversation, self._process))

    async def leave_to_workers(self, conversation: str) -> None:
        """If it needs advancing and has nobody to do it, it becomes the queue's business, and is no longer due."""
        sql = """update datasette_agent_conversations set due_at = null
                 where id = ? and due_at is not null and held_until < clock()"""

        def write(connection: Connection) -> None:
            if self._storage.shared and connection.execute(sql, [conversation]).rowcount:
                self._storage.shared.enqueue(connection, conversation, 0)

        await self._storage.write(write, about=conversation)

    async def due(self, owned: Sequence[str], *, only_runs: bool) -> list[str]:
        """Conversations that need advancing and have nobody to do it, or are offered to the owner of a database."""
        offered = "".join(" or holder = ?" for _ in owned)
        runs = "and id in (select conversation_id from datasette_agent_runs)" if only_runs else ""
        sql = f"""select id from datasette_agent_conversations
                  where due_at is not null and (due_at <= clock() and held_until < clock(){offered}) {runs} limit 100"""
        return [conversation for (conversation,) in await self._select(sql, *(_OFFER + name for name in owned))]

    async def _select(self, sql: str, *values: object) -> list[tuple]:  # type: ignore[type-arg]
        return await self._storage.read(lambda connection: connection.execute(sql, values).fetchall())

    async def _as_holder(self, conversation: str, changes: str, *values: object) -> bool:
        sql = f"update datasette_agent_conversations set {changes} where id = ? and holder = ?"
        return await self._storage.write(
            lambda db: db.execute(sql, [*values, conversation, self._process]).rowcount > 0, about=conversation
        )
