"""The record of changes, in our own state.

A commit cannot span that file and the user's. So a change is "prepared" here, durably and with its images, before the
user's database commits, and "applied" after. One that a crash leaves in between is judged by looking at the rows.
"""

import functools
import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from pydantic import TypeAdapter

from ...common import Json, per_instance
from ...storage import Connection, storage_of
from ..errors import DataError
from .copies import copy_of
from .statements import Statement
from .steps import Step

Status = Literal["open", "prepared", "applied", "unknown"]


@dataclass(frozen=True)
class Counts:
    table: str
    added: int
    changed: int
    removed: int


@dataclass(frozen=True)
class Change:
    """The stored format: change it only by adding."""

    id: str
    database: str
    at: str
    actor_id: str | None
    conversation: str | None
    call: str | None
    statements: list[Statement]
    is_raw_sql: bool
    undoes: str | None
    counts: list[Counts] = field(default_factory=list)
    schema: list[tuple[str, str]] = field(default_factory=list)  # a table, and a few words on what happened to it
    tables: list[str] = field(default_factory=list)  # those that one must be able to view, to see this
    results: list[Json] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    no_undo: str | None = None
    schema_marks: list[tuple[int, str]] = field(default_factory=list)  # version and digest, before and after
    status: Status = "open"
    undone_by: str | None = None
    copy: str | None = None  # which copy of the database it was made in, on a site of several machines
    undo_permissions: list[tuple[str, str | None]] = field(default_factory=list)
    breaks: list[str] = field(default_factory=list)  # as its author was told


_CHANGE = TypeAdapter(Change)
# An undo that was itself undone does not count; each redo adds a link, so the parity of the chain decides.
_SELECT = """select data, status, (
                 with recursive chain(id, first, depth) as (
                     select u.id, u.id, 1 from datasette_agent_changes as u
                     where u.undoes = c.id and u.status = 'applied'
                     union all select u.id, first, depth + 1 from datasette_agent_changes as u, chain
                     where u.undoes = chain.id and u.status = 'applied'
                 ) select min(first) from chain having sum(depth % 2 * 2 - 1) > 0
             ) from datasette_agent_changes as c"""


def _select(connection: Connection, condition: str, *values: object) -> list[Change]:
    return [
        _CHANGE.validate_python(json.loads(data) | {"status": status, "undone_by": undone_by})
        for data, status, undone_by in connection.execute(f"{_SELECT} where {condition}", values)
    ]


def _delete(connection: Connection, condition: str, value: str) -> None:
    chosen = f"from datasette_agent_changes where {condition}"
    connection.execute(f"delete from datasette_agent_images where change in (select id {chosen})", [value])
    connection.execute(f"delete {chosen}", [value])


class Ledger:
    """The plain methods block, and are for the write thread."""

    def __init__(self, datasette: Any) -> None:
        self._datasette, self._storage = datasette, storage_of(datasette)

    def save(self, change: Change) -> None:
        sql = """insert into datasette_agent_changes values (?, ?, ?, ?, ?, ?, ?, ?)
                 on conflict (id) do update set status = excluded.status, data = excluded.data"""
        values = [change.id, change.database, change.at, change.conversation, change.call, change.undoes, change.status]
        data = json.dumps(replace(change, copy=copy_of(self._datasette, change.database)), default=vars)
        is_last_word = change.status == "prepared"

        def write(connection: Connection) -> None:
            # A process that was paused has lost its turn to one that has told the user that nothing was written.
            lost = "select 1 from datasette_agent_conversations where id = ? and coalesce(holder, '') != ?"
            if is_last_word and connection.execute(lost, [change.conversation, self._storage.process]).fetchone():
                raise DataError("Another process has taken over this conversation. Nothing was written.")
            connection.execute(sql, [*values, data])

        self._storage.wait_for(write, about=change.conversation or change.id, durable=is_last_word)

    def keep(self, change: str, number: int, part: bytes) -> None:
        sql = """insert into datasette_agent_images select :change, :number, coalesce(max(part), 0) + 1, :data
                 from datasette_agent_images where change = :change and number = :number"""
        values = {"change": change, "number": number, "data": part}
        self._storage.wait_for(lambda db: db.execute(sql, values), about=change)

    def parts(self, change: str, number: int) -> Iterator[bytes]:
        sql = """select part, data from datasette_agent_images
                 where change = ? and number = ? and part > ? order by part limit 1"""
        row = (0, b"")
        while row := self._storage.wait_for(
            lambda db: db.execute(sql, [change, number, row[0]]).fetchone(), about=change
        ):
            yield row[1]

    def discard(self, change: str) -> None:
        self._storage.wait_for(lambda db: _delete(db, "id = ?", change), about=change)

    def is_of_our_copy(self, change: Change) -> bool:
        return not change.copy or change.copy == copy_of(self._datasette, change.database)

    def unsettled(self, database: str) -> list[Change]:
        """Not those of another copy, of which our rows and our write lock say nothing."""
        condition = "status in ('open', 'prepared') and database_name = ?"
        found = self._storage.wait_for(lambda db: _select(db, condition, database), about=database)
        return [change for change in found if self.is_of_our_copy(change)]

    async def unsettled_databases(self) -> list[str]:
        sql = "select distinct database_name from datasette_agent_changes where status in ('open', 'prepared')"
        return [name for (name,) in await self._storage.read(lambda db: db.execute(sql).fetchall())]

    async def find(self, change: str) -> Change | None:
        return next(iter(await self._shown("id = ?", change)), None)

    async def is_reversal(self, change: Change) -> bool:
        """Whether it is an undo, and not a change or a redo."""
        earlier = await self.find(change.undoes) if change.undoes else None
        return not await self.is_reversal(earlier) if earlier else bool(change.undoes)

    async def next_to_undo(self, conversation: str) -> Change | None:
        """The latest that still stands, so that each undo goes a step further back."""
        before = "~"
        while found := await self._shown("conversation = ? and id < ? order by id desc limit 1", conversation, before):
            if not found[0].undone_by and not await self.is_reversal(found[0]):
                return found[0]
            before = found[0].id
        return None

    async def made_in(self, conversation: str, call: str) -> Change | None:
        condition = "conversation = ? and call = ? order by id desc limit 1"
        in_doubt = f"status = 'prepared' and {condition}"
        if await self._storage.read(lambda db: _select(db, in_doubt, conversation, call)):
            raise DataError(
                "The machine that was applying this change stopped, and only it can tell whether it was applied. "
                "Once it is back, the history of changes will say. Do not try again before then."
            )
        found = await self._shown(condition, conversation, call)
        return next(iter(found), None)

    async def latest(self, before: str, limit: int) -> list[Change]:
        return await self._shown("id < ? order by id desc limit ?", before, limit)

    async def forget_older_than(self, days: float) -> None:
        """One that is unsettled gets a day at least: it may be under way, or its machine may come back."""
        limits = [(datetime.now(UTC) - timedelta(days=age)).isoformat() for age in (days, 1)]
        old = "select id from datasette_agent_changes where at < ? and (status in ('applied', 'unknown') or at < ?)"
        for (change,) in await self._storage.read(lambda db: db.execute(old, limits).fetchall()):
            await self._storage.write(functools.partial(_delete, condition="id = ?", value=change), about=change)

    async def _shown(self, condition: str, *values: object) -> list[Change]:
        return await self._storage.read(
            lambda db: _select(db, f"status in ('applied', 'unknown') and {condition}", *values)
        )


ledger_of = per_instance(Ledger)
