"""Run the right SQL and the agent's last query in full, and say how the agent did."""

import asyncio
import sys
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

from ...common import Actor
from ...data.access import default_database
from ...data.cells import Cell, to_cell
from ...data.errors import DataError
from ...data.reader import Query, Reading, named_parameters, read
from .attempts import Attempt
from .comparison import Places, Rows, difference
from .ordering import ROWS_PAST_LIMIT, Ordering, Row, ranks
from .questions import Question

MOST_ROWS = 100_000
MOST_BYTES = 100_000_000
SHOWN_ROWS = 10
SHOWN_CHARACTERS = 200


@dataclass(frozen=True)
class Sample:
    columns: list[str]
    rows: list[list[Cell]]
    row_count: int

    @classmethod
    def of(cls, result: Rows) -> Sample:
        rows = [[to_cell(value, SHOWN_CHARACTERS) for value in row] for row in result.rows[:SHOWN_ROWS]]
        return cls(result.columns, rows, len(result.rows))


@dataclass(frozen=True)
class Grade:
    question: Question
    attempt: Attempt
    status: Literal["passed", "missed", "error"]
    reason: str | None
    right: Sample | None = None
    given: Sample | None = None


@dataclass(frozen=True)
class Grader:
    datasette: Any
    actor: Actor
    allow_extra_columns: bool

    async def right_rows(self, question: Question) -> Rows:
        """Raises `DataError`."""
        return await self._rows(await self._right_query(question))

    async def grade(self, question: Question, attempt: Attempt) -> Grade:
        """Both queries run now, so that they see the same data however long ago the question was asked."""
        if attempt.has_failed:
            return Grade(question, attempt, "error", attempt.problem)
        try:
            right = await self.right_rows(question)
        except DataError as error:
            return Grade(question, attempt, "error", f"The right SQL failed: {error}")
        missed = Grade(question, attempt, "missed", "It ran no query.", Sample.of(right))
        if not (step := attempt.last_query):
            return missed
        try:
            if step.error:
                raise DataError(step.error)
            parameters = named_parameters(step.arguments.get("params"))
            given = await self._rows(Query(step.arguments["database"], step.arguments["sql"], parameters))
        except DataError as error:
            return replace(missed, reason=f"Its last query failed: {error}")
        places = await self._places(await self._right_query(question), right)
        reason = await asyncio.to_thread(difference, right, places, given, self.allow_extra_columns)
        return replace(missed, status="missed" if reason else "passed", reason=reason, given=Sample.of(given))

    async def _right_query(self, question: Question) -> Query:
        return Query(question.database or await default_database(self.datasette, self.actor), question.sql, {})

    async def _rows(self, query: Query, most_rows: int = MOST_ROWS) -> Rows:
        def whole(reading: Reading) -> Rows:
            rows: list[Row] = []
            room = MOST_BYTES
            for row in reading.cursor:
                room -= sum(map(sys.getsizeof, row))
                if len(rows) == most_rows or room < 0:
                    raise DataError(f"Its result is past the limit of {MOST_ROWS:,} rows or {MOST_BYTES:,} bytes.")
                rows.append(row)
            return Rows(reading.columns, rows)

        return await read(self.datasette, self.actor, query, whole)

    async def _places(self, query: Query, right: Rows) -> Places:
        if not right.rows or not (ordering := Ordering.of(query.sql)):
            return Places.anywhere(right.rows)
        if ordering.offset is not None:
            with suppress(DataError):  # too slow or too large without its LIMIT
                both = (ordering.with_ties_broken(len(right.columns), len(right.rows), d) for d in ("asc", "desc"))
                most = MOST_ROWS + ROWS_PAST_LIMIT
                rising, falling = [(await self._rows(replace(query, sql=sql), most)).rows for sql in both]
                if len(rising) == len(falling) >= ordering.offset + len(right.rows):  # or the data has just changed
                    return await asyncio.to_thread(_with_ties, right.rows, ordering.offset, rising, falling)
        return Places(list(range(len(right.rows))), list(enumerate(right.rows)))


def _with_ties(rows: list[Row], offset: int, rising: list[Row], falling: list[Row]) -> Places:
    every = ranks(rising, falling)
    own = every[offset : offset + len(rows)]
    allowed = Counter(zip(own, rows, strict=True))
    for others in (rising, falling):
        allowed |= Counter(zip(every, others, strict=True))
    return Places(own, [(rank, row) for rank, row in allowed.elements() if own[0] <= rank <= own[-1]])
