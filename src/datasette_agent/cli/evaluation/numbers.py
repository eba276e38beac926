"""Tell floating-point noise from a different number."""

import math
from collections.abc import Iterable

from ...data.cells import Stored

RELATIVE_NOISE = 1e-10
ABSOLUTE_NOISE = 1e-12


def without_noise(values: Iterable[Stored]) -> dict[Stored, Stored]:
    """Maps each number to the least of those that it cannot be told from. Two whole numbers always differ.

    Rounding would not do: it parts two values that lie on either side of a boundary, however close they are.
    """
    mapped: dict[Stored, Stored] = {}
    least, has_whole = math.nan, False
    for number in sorted({value for value in values if isinstance(value, int | float)}):
        is_whole = number % 1 == 0
        if (is_whole and has_whole) or not math.isclose(number, least, rel_tol=RELATIVE_NOISE, abs_tol=ABSOLUTE_NOISE):
            least, has_whole = number, False
        mapped[number], has_whole = least, has_whole or is_whole
    return mapped
