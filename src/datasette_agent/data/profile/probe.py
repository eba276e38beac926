"""Run a profile's queries as the actor, and keep each with its rows."""

import time
from dataclasses import dataclass
from typing import Any

from ...common import Actor
from ..access import Visible
from ..cells import Cell
from ..errors import DataError
from ..reader import Query, Result, read, select

PROFILE_SECONDS = 30
QUERY_SECONDS = 5


@dataclass(frozen=True)
class Answer:
    number: int
    rows: list[list[Cell]]
    total: int


class Probe:
    def __init__(self, datasette: Any, actor: Actor, seen: Visible) -> None:
        self.seen = seen
        self.evidence: list[tuple[str, Result]] = []
        self._datasette, self._actor = datasette, actor
        self._until = time.monotonic() + PROFILE_SECONDS

    async def ask(self, sql: str) -> Answer:
        """Raises `DataError`."""
        result = await select(self._datasette, self._actor, self._query(sql))
        self.evidence.append((sql, result))
        return Answer(len(self.evidence), result.rows, result.total or len(result.rows))

    async def look(self, sql: str) -> list[tuple[Any, ...]]:
        """For working something out. It is no evidence, and is not cut."""
        return await read(self._datasette, self._actor, self._query(sql), lambda reading: reading.cursor.fetchall())

    def _query(self, sql: str) -> Query:
        if time.monotonic() > self._until:
            raise DataError("The profile ran out of time.")
        return Query(self.seen.name, sql, {}, seconds=QUERY_SECONDS)
