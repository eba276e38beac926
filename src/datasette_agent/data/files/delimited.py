"""CSV, TSV and their like."""

import csv
import itertools
import re
from collections.abc import Iterator
from typing import Any

from clevercsv import Detector

from ..errors import DataError
from .layout import table_in
from .numbers import READINGS
from .source import LONGEST_ROW, Row, Sheet, Source

DELIMITERS = [",", ";", "\t", "|"]
SAMPLE_CHARACTERS = 20_000
_NO_DELIMITER = "\x1f"
_OTHER_FORMATS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"SQLite format 3", b"%PDF")
_DECLARED = re.compile(r'"?sep=(.)"?[\r\n]')  # Excel's own hint, as a first line


def sheets(source: Source) -> Iterator[Sheet]:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_ROW))
    with source.path.open("rb") as raw:
        if raw.read(20).startswith(_OTHER_FORMATS):
            raise DataError("It does not hold text, whatever its name says.")
    with source.text(newline=None, span=(0, 0)) as file:
        sample = file.read(SAMPLE_CHARACTERS)
    if sample.count("\0") * 10 > len(sample):
        raise DataError("It does not hold text, or it is UTF-16 without a byte-order mark: save it as UTF-8.")
    declared = _DECLARED.match(sample)
    delimiter, quotes = (declared[1], True) if declared else _dialect(sample.replace("\0", ""))
    yield table_in("", _rows(source, delimiter, quotes, bool(declared)), "point" if delimiter == "," else None)


def _dialect(sample: str) -> tuple[str, bool]:
    """The delimiter, and whether quotes enclose values. Between tabs they may be part of them."""
    lines = sample.split("\n")[: -1 if len(sample) == SAMPLE_CHARACTERS else None] or [sample]
    if _is_one_column(list(filter(None, lines))):
        return _NO_DELIMITER, True
    if not (found := Detector().detect("\n".join(lines), delimiters=DELIMITERS)):
        return max(DELIMITERS, key=sample.count), True
    return found.delimiter or _NO_DELIMITER, found.delimiter != "\t" or found.quotechar == '"' or '"' not in sample


def _is_one_column(lines: list[str]) -> bool:
    """A lone name above values that have commas of their own, such as "1,5" or "Li, Bo"."""
    if len(lines) < 2 or set(lines[0]) & set(DELIMITERS):
        return False
    is_split = [bool(set(line) & set(DELIMITERS)) for line in lines]
    runs = len(list(itertools.groupby(is_split)))
    is_mingled = runs > 3 and sum(is_split) * 2 <= len(lines)  # unlike a title and notes
    is_stray = len(lines) > 2 and (sum(is_split) == 1 or (runs == 3 and sum(is_split) * 4 <= len(lines)))
    return is_mingled or is_stray or all(READINGS["comma"](line) is not None for line in lines[1:])


def _rows(source: Source, delimiter: str, quotes: bool, skip_first: bool) -> Iterator[Row]:
    with source.text() as file:
        if skip_first:
            file.readline()
        quoting: Any = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
        # Strict, because a stray quote would otherwise swallow the rows after it.
        reader = csv.reader(file, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True)
        line = 0
        try:
            source.start_row()
            for cells in reader:
                source.start_row()
                line = reader.line_num
                yield [cell.strip() or None for cell in cells]
        except csv.Error:
            raise DataError(
                f"The row on line {line + skip_first + 1:,} has a quote that is not closed where its value ends. "
                'Inside a quoted value, write a quote twice ("").'
            ) from None
