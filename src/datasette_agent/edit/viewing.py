"""Numbered lines, a page at a time."""

import re
from collections.abc import Sequence

from ..common import compact, plural
from .errors import EditError
from .text import count_lines

VIEW_CHARACTERS = 8_000  # with its note and metadata, a page fits in what the model is shown of a result
ViewRange = str | Sequence[int] | None

_RANGE = re.compile(r"\[? *(\d{1,18})(?::(\d{1,18}))? *, *(-1|\d{1,18}) *\]?")


def view_lines(content: str, view_range: ViewRange = "", *, limit: int | None = VIEW_CHARACTERS) -> str:
    """Lines as `N:<TAB>text`. Past `limit` characters, counted as JSON, a note says how to go on."""
    total = count_lines(content)
    first, column, last = _parse(view_range, total)
    lines = content.split("\n", last)[first - 1 : last]
    shown: list[str] = []
    used = 0
    for number, line in enumerate(lines, first):
        text = line.rstrip()[column - 1 if number == first else 0 :]
        used += len(compact(f"{number}:\t{text[:limit]}"))
        if limit and used > limit:
            resume = str(number)
            if not shown:
                part = _start_of(text, limit)
                shown.append(f"{number}:\t{part}")
                resume += f":{column + len(part)}"
            shown.append(f'[Cut at line {number} of {total}. To go on, view with view_range "{resume},{last}".]')
            break
        shown.append(f"{number}:\t{text}")
    return "\n".join(shown)


def _start_of(line: str, limit: int) -> str:
    part = line[:limit]
    while len(part) > 1 and len(compact(part)) > limit:
        part = part[: len(part) * 9 // 10]
    return part


def _parse(view_range: ViewRange, total: int) -> tuple[int, int, int]:
    """The first line, the column at which to start in it, and the last line."""
    written = str(list(view_range) if isinstance(view_range, tuple) else view_range).strip()
    if view_range is None or written in ("", "[]"):
        return 1, 1, total
    if not (parts := _RANGE.fullmatch(written)):
        raise EditError(f'view_range must be two line numbers such as "1,30" or [1, 30], not {written[:40]!r}.')
    first, column, last = int(parts[1]), int(parts[2] or 1), int(parts[3])
    if first < 1 or column < 1 or 0 <= last < first:
        raise EditError("view_range must start at 1 or later, and end no earlier than it starts or at -1.")
    if first > max(total, 1):
        raise EditError(f"view_range starts at line {first}, but the text has {plural(total, 'line')}.")
    return first, column, total if last == -1 else min(last, total)
