"""Who may see a change, and so take it back."""

import asyncio
import functools
from dataclasses import dataclass
from typing import Any

from ...common import Actor, actor_id
from ...settings import settings_of
from ..access import may
from ..errors import DataError
from .ledger import Change, ledger_of
from .undo import Undo


@dataclass
class Viewer:
    """For one request or call, during which its answers may be remembered."""

    datasette: Any
    actor: Actor

    def __post_init__(self) -> None:
        self._answers: dict[tuple[str, str, str | None], bool] = {}

    async def may_view(self, database: str, table: str) -> bool:
        return await self._allowed("view-table", database, table)

    async def may_see(self, change: Change, conversation: str | None = None) -> bool:
        """Its author may; so may anyone else who can write SQL there and view every table that it used."""
        is_own = (
            change.conversation == conversation if change.actor_id is None else change.actor_id == actor_id(self.actor)
        )
        if change.database not in self.datasette.databases:
            return False
        if is_own and (change.actor_id or conversation):
            return await self._allowed("view-database", change.database, None)
        is_writer = await self._allowed("execute-write-sql", change.database, None)
        return is_writer and all([await self.may_view(change.database, table) for table in change.tables])

    async def may_undo(self, change: Change) -> bool:
        return all([await self._allowed(action, change.database, table) for action, table in change.undo_permissions])

    async def _allowed(self, action: str, database: str, table: str | None) -> bool:
        if (action, database, table) not in self._answers:
            self._answers[action, database, table] = await may(self.datasette, self.actor, action, database, table)
        return self._answers[action, database, table]


def obstacle_to_undo(change: Change) -> str | None:
    if change.status == "unknown":
        return "a crash left it unknown whether it was applied"
    return "it has been undone already" if change.undone_by else change.no_undo


async def plan_undo(datasette: Any, actor: Actor, change_id: str, conversation: str | None) -> tuple[str, Undo]:
    """The database, and the plan."""
    ledger = ledger_of(datasette)
    change = await ledger.find(change_id.strip().upper())
    if not change or not await Viewer(datasette, actor).may_see(change, conversation):
        days = settings_of(datasette).change_history_days
        raise DataError(f"There is no such change that you may see. Changes are kept for {days:g} days.")
    if obstacle := obstacle_to_undo(change):
        raise DataError(f"That change cannot be undone: {obstacle}.")
    if not await asyncio.to_thread(ledger.is_of_our_copy, change):
        raise DataError(
            f"That change was made in another machine's copy of {change.database}; only there can it be undone."
        )
    parts, is_redo = functools.partial(ledger.parts, change.id), await ledger.is_reversal(change)
    return change.database, Undo(change.id, change.statements, change.is_raw_sql, change.steps, parts, is_redo)
