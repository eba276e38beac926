"""A three-way merge of lines."""

from itertools import groupby
from typing import NamedTuple

from .errors import MergeConflict

COMPARISONS = 2_000_000_000  # lines times changed lines; it bounds the time that a diff can take


class _Change(NamedTuple):
    start: int
    end: int
    lines: tuple[str, ...]


def merge(base: str, ours: str, theirs: str) -> str:
    """`base` with the changes of both sides. Raises `MergeConflict` where they differ about one place."""
    if base in (ours, theirs) or ours == theirs:
        return theirs if ours == base else ours
    lines = base.split("\n")
    merged: list[str] = []
    previous = None
    for change in sorted({*_changes(lines, ours.split("\n")), *_changes(lines, theirs.split("\n"))}):
        if previous and _collide(previous, change):
            raise MergeConflict(change.start + 1)
        merged += lines[previous.end if previous else 0 : change.start]
        merged += change.lines
        previous = change
    return "\n".join(merged + lines[previous.end if previous else 0 :])


def _collide(earlier: _Change, later: _Change) -> bool:
    """Lines added at the very edge of another change could belong before, after or inside it."""
    either_adds = earlier.start == earlier.end or later.start == later.end
    return later.start < earlier.end or (later.start == earlier.end and either_adds)


def _changes(old: list[str], new: list[str]) -> list[_Change]:
    from rapidfuzz.distance import Levenshtein, Postfix, Prefix

    numbers: dict[str, int] = {}  # RapidFuzz would compare the hashes of strings, which can collide
    before, after = ([numbers.setdefault(line, len(numbers)) for line in side] for side in (old, new))
    head = Prefix.similarity(before, after)
    tail = Postfix.similarity(before[head:], after[head:])
    most = COMPARISONS // max(len(old), len(new))
    distance = Levenshtein.distance(before, after, score_cutoff=most, score_hint=32)
    if distance > most:
        return [_Change(head, len(old) - tail, tuple(new[head : len(new) - tail]))]
    steps = Levenshtein.opcodes(before, after, score_hint=distance)
    runs = [list(run) for equal, run in groupby(steps, lambda step: step.tag == "equal") if not equal]
    return [
        _Change(run[0].src_start, run[-1].src_end, tuple(new[run[0].dest_start : run[-1].dest_end])) for run in runs
    ]
