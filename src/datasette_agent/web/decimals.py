"""One number of decimals for each column of an exported table, by the rule of the page's own tables."""

from collections.abc import Sequence
from decimal import Decimal

MOST_DECIMALS = 6


def aligned(rows: Sequence[Sequence[object]]) -> list[tuple[object, ...]]:
    """Numbers become Decimals, which print with their trailing zeros."""
    return list(zip(*map(_column, zip(*rows, strict=True)), strict=True))


def _column(cells: Sequence[object]) -> list[object]:
    floats = [cell for cell in cells if isinstance(cell, float)]
    places = next((n for n in range(MOST_DECIMALS) if all(_fits(number, n) for number in floats)), MOST_DECIMALS)
    return [_with_places(cell, places) if isinstance(cell, int | float) else cell for cell in cells]


def _fits(number: float, places: int) -> bool:
    """Binary noise may be dropped, but never a digit within the decimals that can be shown."""
    return bool(abs(number - round(number, places)) <= min(abs(number) * 1e-11, 0.5 / 10**MOST_DECIMALS))


def _with_places(number: float, places: int) -> Decimal:
    is_extreme = abs(number) >= 1e21 or (abs(number) < 1e-3 and not _fits(number, places))
    return Decimal(f"{number:.3e}" if is_extreme else f"{Decimal(str(number)):.{places}f}")
