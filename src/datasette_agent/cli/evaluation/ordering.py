"""Which order a query asks for, and which of its rows tie.

The sort keys need not be among the columns, so ties are found by running the query twice more, with every column added
to its ORDER BY: once rising and once falling. A run of tied rows ends where both have given the same rows so far.
"""

from collections import Counter
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise
from typing import Self

from ...data.cells import Stored
from ...data.sqltext import bare_statement, tokens
from .numbers import without_noise

Row = tuple[Stored, ...]
ROWS_PAST_LIMIT = 10_000  # in which to look for rows that tie with the last one


@dataclass(frozen=True)
class Ordering:
    sql: str  # up to the end of its ORDER BY
    offset: int | None  # None if it is worked out by an expression

    @classmethod
    def of(cls, sql: str) -> Self | None:
        """None unless the statement itself has an ORDER BY. One in a subquery or a window promises no order."""
        statement, depth, outer = bare_statement(sql), 0, []
        for token in tokens(statement):
            depth += (token[0] == "(") - (token[0] == ")")
            outer += [token] * (depth == 0)
        words = [token[0].lower() for token in outer]
        if ("order", "by") not in pairwise(words):
            return None
        end = words.index("limit") if "limit" in words else len(words)
        match words[end + 1 :]:
            case [*_, "offset", skipped] | [skipped, ",", *_] if skipped.isdecimal():
                offset: int | None = int(skipped)
            case clause:
                offset = None if {"offset", ","} & set(clause) else 0
        return cls(statement[: outer[end - 1].end()], offset)

    def with_ties_broken(self, columns: int, rows: int, direction: str) -> str:
        terms = "".join(f", {number} collate binary {direction}" for number in range(1, columns + 1))
        return f"{self.sql}{terms} limit {(self.offset or 0) + rows + ROWS_PAST_LIMIT}"


def ranks(rising: list[Row], falling: list[Row]) -> list[int]:
    """A number for each position, which tied rows share."""
    starts, unmatched = [], Counter[Row]()
    for one, other in zip(rising, falling, strict=True):
        starts.append(not unmatched)
        for row, change in ((one, 1), (other, -1)):
            unmatched[row] += change
            if not unmatched[row]:
                del unmatched[row]
    for column in zip(*rising, strict=True):
        for position in _parted_by_noise(column):
            starts[position] = False
    return list(accumulate(map(int, starts)))


def _parted_by_noise(column: tuple[Stored, ...]) -> list[int]:
    """SQLite sorts 37.620000000000005 after 37.62, though both are the same sum. These rows tie with the one before."""
    numbers = [value for value in column if isinstance(value, int | float)]
    if sorted(numbers) not in (numbers, numbers[::-1]):
        return []
    same = without_noise(numbers)
    runs = (list(run) for _, run in groupby(range(len(column)), lambda at: same.get(column[at], column[at])))
    return [position for run in runs if column[run[0]] != column[run[-1]] for position in run[1:]]
