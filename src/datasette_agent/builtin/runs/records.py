"""The list of runs and its queue. A run's steps are in its conversation's log; this holds what lists need."""

import json
from dataclasses import asdict, astuple, dataclass, field, fields
from typing import Literal

from ...common import Json, new_id, now
from ...runtime.log import insert_conversation, title_of
from ...runtime.refused import Refused
from ...storage import Connection, Storage

Status = Literal["pending", "running", "completed", "error", "cancelled"]
MOST_PENDING = 100  # for one owner
LISTED = 100


@dataclass(frozen=True)
class Run:
    owner: str
    actor_id: str | None
    goal: str
    plan: str  # JSON: the caller, the first message, and any tools of its own
    spawned_by_conversation_id: str | None = None
    report_id: str | None = None
    status: Status = "pending"
    question: str | None = None  # what it is waiting to hear
    final_message: str | None = None
    error: str | None = None
    id: str = field(default_factory=new_id)
    conversation_id: str = field(default_factory=new_id)
    created_at: str = field(default_factory=now)
    updated_at: str = field(default_factory=now)

    @property
    def is_live(self) -> bool:
        return self.status in ("pending", "running")

    @property
    def details(self) -> Json:
        return dict(json.loads(self.plan))

    def receipt(self) -> Json:
        return {"agent_id": self.id, "conversation_id": self.conversation_id, "status": self.status}

    def public(self) -> Json:
        return {name: value for name, value in asdict(self).items() if name not in ("owner", "plan")}


_COLUMNS = ", ".join(column.name for column in fields(Run))
# The next is that of the owner with the fewest running; among equals, of the one who was served longest ago.
_NEXT = """
select id from datasette_agent_runs as run where status = 'pending' and coalesce(:only, owner) = owner order by
    (select count(*) from datasette_agent_runs where owner = run.owner and status = 'running' and question is null),
    (select coalesce(max(started_at), '') from datasette_agent_runs where owner = run.owner), created_at
limit 1
"""


def insert_run(connection: Connection, run: Run) -> None:
    marks = ", ".join("?" * len(fields(run)))
    connection.execute(f"insert into datasette_agent_runs ({_COLUMNS}) values ({marks})", astuple(run))


def _select(connection: Connection, condition: str, *values: object) -> list[Run]:
    return [
        Run(*row)
        for row in connection.execute(f"select {_COLUMNS} from datasette_agent_runs where {condition}", values)
    ]


class Runs:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    async def add(self, run: Run) -> None:
        """On several machines, one that is pending goes to the workers' queue in the same transaction."""

        def insert(connection: Connection) -> None:
            if len(_select(connection, "owner = ? and status = 'pending'", run.owner)) >= MOST_PENDING:
                raise Refused(f"You have {MOST_PENDING} runs waiting already. Let them finish, or stop some.", 429)
            insert_conversation(connection, run.conversation_id, run.owner, f"Background: {title_of(run.goal)}")
            if self._storage.shared and run.status == "pending":
                # Behind the runs of those who have fewer, so that one user's hundred hold up nobody else.
                ahead = _select(connection, "owner = ? and status in ('pending', 'running')", run.owner)
                self._storage.shared.enqueue(connection, run.conversation_id, -len(ahead))
            insert_run(connection, run)

        await self._storage.write(insert, about=run.owner)

    async def find(self, run: str) -> Run | None:
        return next(iter(await self._where("id = ?", run)), None)

    async def of_conversation(self, conversation: str) -> Run | None:
        return next(iter(await self._where("conversation_id = ?", conversation)), None)

    async def owned_by(self, owner: str | None) -> list[Run]:
        """Every live run, and the latest of the others."""
        live = await self._where("owner = ? and status in ('pending', 'running') order by id desc", owner)
        ended = f"owner = ? and status not in ('pending', 'running') order by id desc limit {LISTED}"
        return live + await self._where(ended, owner)

    async def live(self) -> list[Run]:
        return await self._where("status in ('pending', 'running') order by id desc")

    async def waiting_for(self, owner: str | None) -> int:
        return len(await self._where("owner = ? and status = 'running' and question is not null", owner))

    async def admit(self, slots: int, only: str | None) -> list[Run]:
        """Mark as running as many as there is room for. Returns those that have yet to get their first message."""

        def promote(connection: Connection) -> list[Run]:
            # A run that waits for an answer holds no slot.
            for _ in range(slots - len(_select(connection, "status = 'running' and question is null"))):
                update = f"update datasette_agent_runs set status = 'running', started_at = :now where id in ({_NEXT})"
                if not connection.execute(update, {"only": only, "now": now()}).rowcount:
                    break
            head = "(select head from datasette_agent_conversations where id = conversation_id)"
            return _select(connection, f"status = 'running' and coalesce(?, owner) = owner and {head} = 0", only)

        return (
            await self._storage.write(promote) if await self._where("status in ('pending', 'running') limit 1") else []
        )

    async def update(self, run: Run, head: int) -> None:
        """Unless the log has gone on past `head`. A run that has ended stays as it is."""
        sql = """update datasette_agent_runs set status = :status, question = :question, final_message = :final_message,
                     error = :error, updated_at = :updated_at
                 where id = :id and status in ('pending', 'running')
                 and (select head from datasette_agent_conversations where id = conversation_id) = :head"""
        values = vars(run) | {"updated_at": now(), "head": head}
        await self._storage.write(lambda connection: connection.execute(sql, values), about=run.conversation_id)

    async def _where(self, condition: str, *values: object) -> list[Run]:
        return await self._storage.read(lambda connection: _select(connection, condition, *values))
