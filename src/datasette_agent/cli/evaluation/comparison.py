"""Whether some rows are the right rows."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

from ...common import plural
from .numbers import without_noise
from .ordering import Row

MOST_PAIRINGS = 2_000  # of columns; only many columns with the very same values come near it


@dataclass(frozen=True)
class Rows:
    columns: list[str]
    rows: list[Row]


@dataclass(frozen=True)
class Places:
    """Where rows may stand. Rows of one rank may swap, and a LIMIT through a tie leaves more rows than positions."""

    ranks: list[int]  # of each position
    allowed: list[tuple[int, Row]]

    @classmethod
    def anywhere(cls, rows: list[Row]) -> Places:
        return cls([0] * len(rows), [(0, row) for row in rows])


def difference(right: Rows, places: Places, given: Rows, allow_extra_columns: bool) -> str | None:
    """None if `given` is right. It blocks: use it in a thread."""
    if len(given.rows) != len(right.rows):
        return f"It has {plural(len(given.rows), 'row')}, not {len(right.rows):,}."
    if not right.rows:
        return None
    extra = len(given.columns) - len(right.columns)
    if extra < 0:
        return f"It has {plural(len(given.columns), 'column')}, not {len(right.columns)}."
    if not _fits(given.rows, places):
        is_misplaced = _fits(given.rows, Places.anywhere(right.rows))
        return "It has the right rows in another order." if is_misplaced else "Its values differ."
    if extra and not allow_extra_columns:
        return f"It has the right rows with {plural(extra, 'more column')}, which --extra-columns accepts."
    return None


def _fits(rows: list[Row], places: Places) -> bool:
    """Whether each right column can be paired with one of these, so that every row is allowed where it stands."""
    ranks, allowed = zip(*places.allowed, strict=True)
    same = without_noise(chain(*rows, *allowed))
    given, right = (
        [tuple(same.get(value, value) for value in column) for column in zip(*side, strict=True)]
        for side in (rows, allowed)
    )

    def agree(these: list[Row], those: list[Row]) -> bool:
        return Counter(zip(places.ranks, *these, strict=True)) <= Counter(zip(ranks, *those, strict=True))

    def pairings(chosen: list[Row], rest: list[Row]) -> Iterator[bool]:
        """For each step of the search, whether it has paired every column."""
        yield len(chosen) == len(right)
        wanted = right[: len(chosen) + 1]
        for column in dict.fromkeys(rest):
            if agree([column], wanted[-1:]) and agree([*chosen, column], wanted):
                at = rest.index(column)
                yield from pairings([*chosen, column], rest[:at] + rest[at + 1 :])

    return agree(given[: len(right)], right) or any(islice(pairings([], given), MOST_PAIRINGS))
