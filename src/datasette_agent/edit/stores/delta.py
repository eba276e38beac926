"""The difference between two byte strings, in the form that docs/editing.md describes."""

import struct
from collections.abc import Iterator

from ..text import shared_ends

HEADER = struct.Struct("<III")  # where the replaced bytes start, where they end, and how many new ones follow
ANCHOR_BYTES = 64
SMALLEST_SPLIT = 512

Splice = tuple[int, int, bytes]


def difference(old: bytes, new: bytes, offset: int = 0) -> Iterator[Splice]:
    """Splices that turn `old` into `new`, last first. Halving finds scattered edits, also within one long line."""
    head, tail = shared_ends(old, new)
    old, new, offset = old[head : len(old) - tail], new[head : len(new) - tail], offset + head
    if min(len(old), len(new)) > SMALLEST_SPLIT:
        middle = len(old) // 2
        split = _nearest(new, old[middle : middle + ANCHOR_BYTES], len(new) // 2)
        yield from difference(old[middle:], new[split:], offset + middle)
        yield from difference(old[:middle], new[:split], offset)
    elif old or new:
        yield offset, offset + len(old), new


def _nearest(data: bytes, anchor: bytes, expected: int) -> int:
    """Any answer gives a correct difference; the right one gives a small one."""
    found = data.find(anchor, expected), data.rfind(anchor, 0, expected + len(anchor))
    return min((place for place in found if place >= 0), key=lambda place: abs(place - expected), default=expected)


def pack(splices: list[Splice]) -> bytes:
    return b"".join(HEADER.pack(start, end, len(new)) + new for start, end, new in splices)


def apply(text: bytearray, packed: bytes) -> None:
    position = 0
    while position < len(packed):
        start, end, size = HEADER.unpack_from(packed, position)
        position += HEADER.size + size
        text[start:end] = packed[position - size : position]
