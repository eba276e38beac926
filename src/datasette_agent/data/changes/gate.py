"""Permission checks for code that runs on the write thread, in the middle of a transaction."""

import asyncio
from collections.abc import Iterable
from typing import Any

from ...common import Actor
from ...internals.datasette import Operation, permissions_for
from ..access import Visible, may
from ..errors import DataError
from .effect import RowEffect

ANSWER_SECONDS = 20
HIDDEN_TABLE = "a table that you may not view"


class Gate:
    """Made on the event loop for one run of one batch, so that no answer outlives it."""

    def __init__(self, datasette: Any, actor: Actor, seen: Visible) -> None:
        self.seen = seen
        self.used: dict[tuple[str, str | None], None] = {}
        self._datasette, self._actor, self._loop = datasette, actor, asyncio.get_running_loop()
        self._answers = {("view-table", name): name in seen.tables for name in (*seen.tables, *seen.hidden)}

    def allows(self, action: str, table: str | None) -> bool:
        if (key := (action, table or "")) not in self._answers:
            asking = may(self._datasette, self._actor, action, self.seen.name, table or None)
            self._answers[key] = asyncio.run_coroutine_threadsafe(asking, self._loop).result(ANSWER_SECONDS)
        return self._answers[key]

    def may_view(self, table: str) -> bool:
        return self.allows("view-table", table)

    def require(self, action: str, table: str | None = None) -> None:
        if not self.allows(action, table):
            subject = (
                self.seen.name if not table else f"{self.seen.name}/{table}" if self.may_view(table) else HIDDEN_TABLE
            )
            raise DataError(f"Permission denied: need {action} on {subject}")
        self.used[action, table] = None

    def require_for_rows(self, effect: RowEffect) -> None:
        for action, count in (
            ("insert-row", effect.added),
            ("update-row", effect.changed),
            ("delete-row", effect.removed),
        ):
            if count and not effect.is_dropped:
                self.require(action, effect.table)

    def require_for_sql(self, operations: Iterable[Operation]) -> None:
        """What Datasette's own write endpoint asks for."""
        for operation in operations:
            needed = permissions_for(operation)
            if isinstance(needed, str):
                raise DataError(needed)
            if needed and operation.database != self.seen.name:
                raise DataError("A batch may not use temporary tables or attached databases.")
            for action, table in needed:
                self.require(action, table)
