"""A column's type. Every reading is tried on every value, and those that fit them all remain."""

import itertools
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from ..cells import to_csv
from . import dates, numbers
from .source import Value

READINGS: dict[str, Callable[[str], Value]] = {**numbers.READINGS, **dates.READINGS}
MISSING = {
    *("", "-", "--", "\u2013", "—", "NA", "N/A", "n/a", "n.a.", "NaN", "nan", "NULL", "null", "None", "\\N"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"),
}
_CURRENCY = re.compile(f"[{numbers.CURRENCIES}]")


def kind_of(value: Value) -> str:
    """What one value looks like."""
    if value is None or not isinstance(value, str):
        return "empty" if value is None else "number"
    return next((family_of(name) for name, read in READINGS.items() if read(value) is not None), "text")


def family_of(reading: str) -> str:
    return "number" if reading in numbers.READINGS else "date"


@dataclass
class Survey:
    """What is known of a column from its values so far."""

    readings: list[str] = field(default_factory=lambda: list(READINGS))
    is_empty: bool = True
    has_values: bool = False  # besides those that say "missing"
    fractional: set[str] = field(default_factory=set)  # the readings that find a fraction
    longest_whole: int | None = None  # one that a float would round
    has_comma: bool = False
    currencies: list[str] = field(default_factory=list)
    missing: dict[str, int] = field(default_factory=dict)
    disputes: dict[str, str] = field(default_factory=dict)  # for "reading reading", a value that they read differently
    rewritten: str | None = None  # a value that is not spelled as it will be stored
    obstacle: str | None = None  # the value that made text of what were mostly numbers or dates
    guarded: str | None = None  # a value with the apostrophe that a CSV export puts before a would-be formula

    def add(self, cells: Sequence[Value], *, is_typed: bool) -> None:
        """Where the format `is_typed`, digits in quotes are text."""
        marked = (cell for cell in cells if isinstance(cell, str) and cell[:1] == "'")
        self.guarded = self.guarded or next((cell for cell in marked if to_csv(cell[1:]) == cell), None)
        if not self.readings and not self.is_empty:
            return
        distinct = dict.fromkeys(cells)
        distinct.pop(None, None)
        self.is_empty &= not distinct
        for marker in sorted(MISSING & distinct.keys()):
            self.missing[marker] = self.missing.get(marker, 0) + cells.count(marker)
            del distinct[marker]
        texts = [cell for cell in distinct if isinstance(cell, str)]
        if len(texts) < len(distinct):
            self._add_numbers([cell for cell in distinct if not isinstance(cell, str)], numbers.READINGS)
        if texts and is_typed:
            if self._has("number") and (self.has_values or kind_of(texts[0]) == "number"):
                self.obstacle = texts[0]
            self._keep("date")
        for family, is_plain in (("number", numbers.is_whole), ("date", dates.is_iso)):  # most columns, and quickly
            if texts and is_plain(texts[0]) and self._has(family):
                self._keep(family)
                self.has_values, texts = True, list(itertools.filterfalse(is_plain, texts))
        if texts and self.readings:
            self._try(texts)
        self.has_values |= bool(distinct)
        if self.longest_whole and self.fractional.intersection(self.readings):
            self.readings, self.obstacle = [], str(self.longest_whole)

    def dispute(self) -> str | None:
        """A value that the remaining readings disagree on."""
        pairs = map(" ".join, itertools.combinations(self.readings, 2))
        return next(filter(None, map(self.disputes.get, pairs)), None)

    def _has(self, family: str) -> bool:
        return family in map(family_of, self.readings)

    def _keep(self, family: str) -> None:
        self.readings = [name for name in self.readings if family_of(name) == family]

    def _add_numbers(self, values: Sequence[Value], readings: Iterable[str]) -> None:
        self._keep("number")
        self.has_values = True
        self.fractional.update(readings if float in map(type, values) else ())
        wholes = (value for value in values if isinstance(value, int) and abs(value) > 2**53)
        self.longest_whole = self.longest_whole or next(wholes, None)

    def _try(self, texts: list[str]) -> None:
        results = {name: list(map(READINGS[name], texts)) for name in self.readings}
        self.readings = [name for name, values in results.items() if None not in values]
        if not self.readings:
            best = min(results.values(), key=lambda values: values.count(None))
            if self.has_values or best.count(None) * 2 < len(best):
                self.obstacle = texts[best.index(None)]
            return
        for one, other in itertools.combinations(self.readings, 2):
            if results[one] != results[other]:
                differing = (t for t, a, b in zip(texts, results[one], results[other], strict=True) if a != b)
                self.disputes.setdefault(f"{one} {other}", next(differing))
        if self._has("date"):
            self.rewritten = self.rewritten or next((t for t in texts if not dates.is_iso(t)), None)
            return
        for name in self.readings:
            self._add_numbers(results[name], [name])
        self.has_comma |= "," in (joined := "".join(texts))
        self.rewritten = self.rewritten or next((t for t in texts if t.strip("-.0123456789") or t.count(".") > 1), None)
        self.currencies = sorted({*self.currencies, *_CURRENCY.findall(joined)})
        if len(self.currencies) > 1:
            self.readings, self.obstacle = [], " and ".join(self.currencies)


def converter(reading: str | None) -> Callable[[Value], Value]:
    """From a cell of the file to the value that is stored. With no reading, that is text."""
    if reading is None:
        return _as_text
    read = READINGS[reading]
    return lambda cell: read(cell) if isinstance(cell, str) else cell  # which is None for a mark of a missing value


def _as_text(cell: Value) -> str | None:
    if isinstance(cell, str):
        return unicodedata.normalize("NFC", cell)  # so that the é of a Mac equals the é that is typed
    return None if cell is None else str(cell).lower()
