"""Read the images of a change once: count them, sample them, digest them, and pass them on to be kept."""

import hashlib
import sqlite3
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager
from dataclasses import dataclass
from operator import itemgetter

from ...common import encodable
from ..cells import Cell, to_cell
from ..errors import DataError
from .effect import Kind, RowEffect, Sample
from .images import Image, in_parts, pack, to_json
from .shape import Shape

SAMPLES = 10
SAMPLE_CHARACTERS = 300
FAR_IN, LEAD_IN = 200, 60  # characters before a difference
UNDO_BYTES = 2_000_000_000
Keep = Callable[[int, bytes], None]  # the number of a set of images, and one part of it


@dataclass(frozen=True)
class Limits:
    rows: int
    undo_rows: int


def sample_cell(value: object) -> Cell:
    cell = to_cell(value, SAMPLE_CHARACTERS)  # type: ignore[arg-type]
    return encodable(cell) if isinstance(cell, str) else cell


def _cells(half: Image) -> list[Cell] | None:
    return [sample_cell(value) for value in half[1:]] if half[0] else None


def _shared_start(one: object, other: object) -> int:
    if not (isinstance(one, str) and isinstance(other, str)):
        return 0
    from rapidfuzz.distance import Prefix  # slow to import

    return Prefix.similarity(one, other)


def _sample(before: Image, after: Image) -> Sample:
    """A long text is shown from near its first difference, which a cut might otherwise hide."""
    old, new = _cells(before), _cells(after)
    for index, pair in enumerate(zip(before[1:], after[1:], strict=True)):
        if old and new and pair[0] != pair[1]:
            start = _shared_start(*pair)
            if start > FAR_IN:
                old[index], new[index] = (_excerpt(text, start - LEAD_IN) for text in pair)
            elif isinstance(pair[1], bytes) and old[index] == new[index]:
                new[index] = f"<BLOB: {len(pair[1])} other bytes>"
    return Sample(old, new)


def _excerpt(text: str, start: int) -> str:
    return encodable(f"…{text[start : start + SAMPLE_CHARACTERS]}{'…' * (len(text) > start + SAMPLE_CHARACTERS)}")


def _differ(before: Image, after: Image) -> bool:
    return before != after or repr(before) != repr(after)  # Python calls 1 and 1.0 equal


class Tally:
    def __init__(self, limits: Limits, keep: Keep | None) -> None:
        self.reached = hashlib.blake2b(digest_size=16)  # the rows as they were, and what becomes of each
        self.written = hashlib.blake2b(digest_size=16)  # their new values
        self.sets = 0
        self._limits, self._keep = limits, keep
        self._rows = self._bytes = 0
        self._is_pinned = False

    @property
    def is_kept(self) -> bool:
        """False in a preview."""
        return self._keep is not None

    @property
    def no_undo(self) -> str | None:
        if self._rows > self._limits.undo_rows:
            return f"it has more than {self._limits.undo_rows:,} rows (the undo_rows setting)"
        return f"its rows take more than {UNDO_BYTES // 10**9} GB" if self._bytes > UNDO_BYTES else None

    def note(self, *facts: object) -> None:
        if not self._is_pinned:
            self.reached.update(repr(facts).encode(errors="replace"))

    @contextmanager
    def pinned(self, fingerprint: str | None) -> Iterator[None]:
        """For a table that is known by its fingerprint: its rows need no digest, and a preview need not read them."""
        if fingerprint:
            self.note(fingerprint)
            self._is_pinned = True
        yield
        self._is_pinned = False

    def check_size(self, rows: int) -> None:
        if rows > self._limits.rows:
            raise DataError(f"The batch changes more than {self._limits.rows:,} rows (the max_change_rows setting).")

    def skips(self, rows: int) -> bool:
        """Whether a whole table is not worth reading, as it is when it is too large to be undone anyway."""
        if is_skipped := self._rows + rows > self._limits.undo_rows or (self._is_pinned and not self.is_kept):
            self._rows += rows
            self.note(rows)
        return is_skipped

    def read(
        self, shape: Shape, cursor: sqlite3.Cursor, volatile: Set[str], earlier: Set[str] = frozenset()
    ) -> RowEffect:
        """`volatile` columns are left out of the digest as they end up, `earlier` ones also as they began."""
        self.sets += 1
        effect = RowEffect(shape.table.name, shape.columns, list(shape.table.primary_key))
        effect.volatile = [name for name in shape.columns if name.lower() in volatile]
        before, after = shape.before, shape.after
        digests = [
            (self.reached, itemgetter(before.start, after.start, *_steady_positions(shape, before, earlier))),
            (self.written, itemgetter(after.start, *_steady_positions(shape, after, volatile | earlier))),
        ]
        changed_at: set[int] = set()
        self.note(shape.table.name, shape.columns)
        is_first = True
        for part in in_parts(cursor):
            real = [image for image in part if _differ(image[before], image[after])]
            changed = [image for image in real if image[before.start] and image[after.start]]
            self._count(effect, shape, real, changed)
            for column in set(range(1, len(shape.columns) + 1)) - changed_at if changed else ():
                if _differ(*([image[half.start + column] for image in changed] for half in (before, after))):
                    changed_at.add(column)
            encoded = to_json(real)
            # A row that only the clock changes may, within one second, not change at all.
            for digest, steady in digests if (volatile or real) and not self._is_pinned else ():
                # Without the brackets, so that it does not matter where parts begin.
                digest.update(to_json(list(map(steady, part if volatile else real)))[1:-1] + b",")
            self._rows, self._bytes = self._rows + len(real), self._bytes + len(encoded)
            self.check_size(effect.total)
            # The first part is kept even where there will be no undo: after a crash it shows what happened.
            if self._keep and real and (is_first or not self.no_undo):
                self._keep(self.sets, pack(encoded))
                is_first = False
        effect.changed_columns = [shape.columns[column - 1] for column in sorted(changed_at)]
        return effect

    def _count(self, effect: RowEffect, shape: Shape, real: list[Image], changed: list[Image]) -> None:
        kinds: dict[Kind, list[Image]] = {
            "added": [image for image in real if not image[shape.before.start]],
            "changed": changed,
            "removed": [image for image in real if not image[shape.after.start]],
        }
        for kind, images in kinds.items():
            if images:
                setattr(effect, kind, getattr(effect, kind) + len(images))
                samples = effect.samples.setdefault(kind, [])
                samples += [_sample(i[shape.before], i[shape.after]) for i in images[: SAMPLES - len(samples)]]


def _steady_positions(shape: Shape, half: slice, unsteady: Set[str]) -> list[int]:
    """Without the key, which is either among the columns or a rowid that nobody is shown."""
    return [
        position
        for position, column in enumerate(shape.table.columns, half.start + 1)
        if not (column.generated or column.name.lower() in unsteady)
    ]
