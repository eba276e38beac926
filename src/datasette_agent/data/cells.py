"""How stored values are written for models, pages and spreadsheets."""

import math
import re

from ..common import cut

Stored = int | float | str | bytes | None
Cell = int | float | str | None

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")  # some spreadsheets take the full-width signs too
_NUMBER = re.compile(r"[+-]?\d+(?:\.\d+)?")


def to_cell(value: Stored, longest: int) -> Cell:
    """A value that JSON can carry. Whatever is left out is marked, with its size."""
    if isinstance(value, str):
        return cut(value, longest)
    if isinstance(value, bytes):
        return f"<BLOB: {len(value)} bytes>"
    if isinstance(value, float) and math.isinf(value):
        return "Infinity" if value > 0 else "-Infinity"
    return value


def to_csv(value: Stored) -> Cell:
    """The whole value, in a form that no spreadsheet runs as a formula."""
    if isinstance(value, str):
        return "'" + value if _FORMULA.match(value) and not _NUMBER.fullmatch(value) else value
    return f"x'{value.hex()}'" if isinstance(value, bytes) else to_cell(value, 0)
