"""Merged cells. A workbook keeps the value in the first cell of each range, and leaves the others empty."""

import itertools
import re
import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ...common import plural
from .columns import kind_of
from .layout import HEAD_ROWS
from .source import Row, Value, quoted

MOST_MERGES = 500_000
_PACKED = struct.Struct(">4I")  # sorts as the tuple would, in a third of the memory
Numbered = tuple[int, Row]


class Merge(NamedTuple):
    """Rows and columns count from 0, and the ends lie just outside."""

    top: int
    left: int
    bottom: int
    right: int


def unmerged(name: str, rows: Iterator[Numbered], merges: Iterable[Merge], notes: list[str]) -> Iterator[Numbered]:
    packed = sorted(_PACKED.pack(*merge) for merge in itertools.islice(merges, MOST_MERGES + 1))
    if len(packed) > MOST_MERGES:
        notes.append(f"{quoted(name)} has over {MOST_MERGES:,} merged ranges, so each value is in its first cell only.")
    elif packed:

        def in_order() -> Iterator[Merge]:
            return (Merge(*_PACKED.unpack(each)) for each in packed)

        head = list(itertools.islice(rows, HEAD_ROWS))
        if example := _join_header(head, in_order()):
            notes.append(f"{quoted(name)} has a header of two rows, which are joined, as in {quoted(example)}.")
        rows = _filled_down(name, itertools.chain(head, rows), in_order(), notes)
    return rows


def _at(row: Row, column: int) -> Value:
    return row[column] if column < len(row) else None


def _filled(row: Row) -> list[int]:
    return [column for column, cell in enumerate(row) if cell is not None]


def _join_header(head: list[Numbered], merges: Iterator[Merge]) -> str | None:
    """Make one row of "2026" merged over "Plan" and "Actual". Returns one of the new names."""
    starting = itertools.groupby(merges, lambda merge: merge.top)
    rows, last = dict(head), head[-1][0] if head else 0
    for top, group in itertools.takewhile(lambda pair: pair[0] < last, starting):
        upper, lower = rows.get(top, []), rows.get(top + 1, [])
        widest_above = max((len(_filled(row)) for number, row in head if number < top), default=0)
        if widest_above > 2:  # the table has begun
            break
        spans = [m for m in group if m.bottom == top + 1 and m.right > m.left + 1 and _at(upper, m.left) is not None]
        if spans and widest_above < len(_filled(lower)) and _is_header(upper, lower, spans):
            for span in spans:
                lower[span.left : span.right] = [f"{upper[span.left]} {cell}" for cell in lower[span.left : span.right]]
            lower[:] = [above if below is None else below for above, below in itertools.zip_longest(upper, lower)]
            upper.clear()
            return str(lower[spans[0].left])
    return None


def _is_header(upper: Row, lower: Row, spans: list[Merge]) -> bool:
    """Each span has labels all along below it, and each other heading has nothing below it."""
    alone = set(_filled(upper)) - {span.left for span in spans}
    is_title = len(_filled(upper)) == 1 and spans[0].left <= _filled(lower)[0]
    return (
        not is_title
        and all(one.right <= other.left for one, other in itertools.pairwise(spans))  # only damage makes them overlap
        and all(_at(lower, column) is None for column in alone)
        and all(_at(lower, column) is not None for span in spans for column in range(span.left, span.right))
        and all(kind_of(cell) in ("text", "empty") or re.fullmatch(r"(?:19|20)\d\d", str(cell)) for cell in lower)
    )


def _filled_down(name: str, rows: Iterator[Numbered], merges: Iterator[Merge], notes: list[str]) -> Iterator[Numbered]:
    """Never across, as titles and footnotes are merged that way, and never a number, as sums would count it twice."""
    reaching: dict[int, tuple[int, Value, bool]] = {}  # by column: the end, the value, and whether it is a number
    counts, examples, merge = {False: 0, True: 0}, dict[bool, Value](), next(merges, None)
    for number, row in rows:
        reaching = {column: held for column, held in reaching.items() if held[0] > number}
        for column, (_, value, is_number) in reaching.items() if reaching and _filled(row) else ():
            if _at(row, column) is None:
                counts[is_number] += 1
                examples.setdefault(is_number, value)
                row += [None] * (column + 1 - len(row))
                row[column] = None if is_number else value
        while merge and merge.top <= number:
            if merge.top == number and (value := _at(row, merge.left)) is not None:
                reaching[merge.left] = merge.bottom, value, kind_of(value) == "number"
            merge = next(merges, None)
        yield number, row
    for is_number, example in examples.items():
        cells = plural(counts[is_number], "cell")
        fate = (
            f"Each is kept in its first row only, so that sums count it once, which leaves {cells} NULL"
            if is_number
            else f"It is repeated in each of its rows, which fills {cells}"
        )
        kind = "numbers" if is_number else "text"
        notes.append(f"{quoted(name)} has {kind} merged over several rows, such as {quoted(example)}. {fate}.")
