"""Find the one place that an edit means, or explain why there is none."""

from collections.abc import Iterator
from itertools import islice

from .errors import EditError
from .text import count_lines, line_at

MOST_COUNTED = 100_000
COUNTED_CHARACTERS = 10_000_000
LISTED_MATCHES = 20
COMPARED_CHARACTERS = 2_000
NEAR_PERCENT = 65
SHOWN_LINES = 20
SHOWN_WIDTH = 200


def only_match(text: str, wanted: str) -> int:
    most = max(2, min(MOST_COUNTED, COUNTED_CHARACTERS // len(wanted)))
    found = list(islice(_occurrences(text, wanted), most))
    if not found:
        raise EditError(f"old_str not found in content. {_near_miss(text, wanted)}")
    if len(found) > 1:
        times = f"{len(found)} times{' or more' if len(found) == most else ''}"
        lines = ", ".join(str(line_at(text, offset)) for offset in found[:LISTED_MATCHES])
        raise EditError(
            f"old_str appears {times}, at lines {lines}{', …' if len(found) > LISTED_MATCHES else ''}. "
            "It must be unique: include more of the text around it."
        )
    return found[0]


def _occurrences(text: str, wanted: str) -> Iterator[int]:
    """Overlapping ones too."""
    offset = -1
    while (offset := text.find(wanted, offset + 1)) >= 0:
        yield offset


def _near_miss(text: str, wanted: str) -> str:
    from rapidfuzz.fuzz import ratio

    sample = wanted[:COMPARED_CHARACTERS]

    def likeness(start: int) -> float:
        return ratio(sample, text[start : start + len(sample)])

    start = max(sorted(set(_likely_starts(text, sample))), key=likeness, default=None)
    if start is None or likeness(start) < NEAR_PERCENT:
        return "View the text and copy old_str from it exactly, without the line numbers."
    # A difference in length shifts the start, so a line more is shown on each side.
    line = line_at(text, start)
    first, last = max(line - 1, 1), min(line + min(count_lines(wanted), SHOWN_LINES), count_lines(text))
    column = start - text.rfind("\n", 0, start) - 1
    shown = [
        f"{number}:\t{_excerpt(whole, column if number == line else 0)}"
        for number, whole in enumerate(text.split("\n", last)[first - 1 : last], first)
    ]
    return "\n".join(["Nothing was changed. The nearest text follows; copy it exactly, white space included:", *shown])


def _likely_starts(text: str, sample: str) -> Iterator[int]:
    """Where `sample` would start, going by its halves, quarters and so on: a fixed number of searches."""
    for parts in (2, 4, 8, 16, 32):
        size = max(len(sample) // parts, 3)
        for offset in range(0, len(sample) - size + 1, size):
            for found in islice(_occurrences(text, sample[offset : offset + size]), 5):
                yield max(found - offset, 0)
        if size == 3:
            return


def _excerpt(line: str, column: int) -> str:
    start = max(column - SHOWN_WIDTH // 10, 0) if len(line) > SHOWN_WIDTH else 0
    end = start + SHOWN_WIDTH
    return f"{'…' if start else ''}{line[start:end]}{'…' if end < len(line) else ''}"
