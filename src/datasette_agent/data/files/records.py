"""JSON and JSON Lines. Each record is a row, and what is nested in it stays JSON."""

import itertools
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from decimal import Decimal
from typing import Any, TextIO

import ijson

from ...common import DEEPEST, TOO_DEEP, encodable, is_too_deep
from ..errors import DataError
from .layout import table_in
from .numbers import exact_float, exact_integer
from .source import LONGEST_ROW, Row, Sheet, Source, Value, check_width, quoted

OUTLINE_SHARE = 0.3  # of the time
MOST_DIGITS = 2_000  # ijson crashes the process on an integer of 4,300, which may lie across two chunks
_DEPTHS = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}
_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_INVALID = (ijson.JSONError, ValueError, ArithmeticError)
_decode = json.JSONDecoder(parse_float=Decimal, parse_constant=str).decode


def sheets(source: Source) -> Iterator[Sheet]:
    """An object is one row, unless it wraps lists of records, as in {"count": 2, "results": [{…}, {…}]}."""
    opening, is_lines = _opening(source)
    if is_lines or not opening:
        yield _sheet("", _lines(source))
        return
    keys = _outline(source)
    if not (lists := [key for key, is_list in keys.items() if is_list]):
        yield _sheet("", _items(source, "" if opening == "{" else "item"))
    elif others := [quoted(key) for key in keys if key not in lists]:
        source.notes.append(f"Left out, beside the records: {', '.join(others[:10])}{', …' * (len(others) > 10)}.")
    for key in lists:
        yield _sheet(key, _items(source, f"{key}.item"))


def _opening(source: Source) -> tuple[str, bool]:
    """The first character, and whether the first line is a whole value that more follow."""
    with source.text(newline=None, span=(0, 0)) as file:
        first = next((line for line in iter(lambda: file.readline(LONGEST_ROW), "") if not line.isspace()), "")
        is_lines = False
        with suppress(*_INVALID):
            is_lines = first.endswith("\n") and bool(file.read(1_000).strip()) and _decode(first) is not None
        return first.lstrip()[:1], is_lines


@contextmanager
def _parsing(source: Source, span: tuple[float, float]) -> Iterator[_Utf8]:
    try:
        with source.text(span=span) as file:
            yield _Utf8(file)
    except UnicodeError:
        raise
    except _INVALID as error:
        told = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        problem, near, *_ = *told.splitlines(), "", ""
        where = f", near {quoted(near)}" if near.strip() else ""
        raise DataError(f"It is not valid JSON: {problem.rstrip('.')}{where}.") from None


class _Utf8:
    """ijson reads nothing else."""

    def __init__(self, file: TextIO) -> None:
        self._file = file

    def read(self, size: int) -> bytes:
        chunk = self._file.read(size).encode()
        if b"0" * MOST_DIGITS in chunk.translate(_AS_ZEROS):
            raise DataError(f"It has a run of {MOST_DIGITS:,} digits or more, which is the limit.")
        return chunk


def _lines(source: Source) -> Iterator[Any]:
    with source.text(newline=None) as file:
        source.start_row()
        for number, line in enumerate(file, 1):
            source.start_row()
            try:
                values = [_decode(line)] if line.strip() else []
            except _INVALID as error:
                raise DataError(f"Line {number:,} is not valid JSON: {getattr(error, 'msg', error)}.") from None
            if line.count("[") + line.count("{") > DEEPEST and is_too_deep(*values):
                raise DataError(f"Line {number:,} is {TOO_DEEP}.")
            yield from values


def _items(source: Source, prefix: str) -> Iterator[Any]:
    with _parsing(source, (OUTLINE_SHARE, 1)) as file:
        yield from ijson.items(file, prefix)


def _outline(source: Source) -> dict[str, bool]:
    """The outermost keys, and whether each has a list of records.

    It also finds what is too long or too deep to be built, which would fill the memory before `_items` saw it.
    """
    keys: dict[str, bool] = {}
    key, depth, is_in_list = None, 0, False
    with _parsing(source, (0, OUTLINE_SHARE)) as file:
        source.start_row()
        for event, value in ijson.basic_parse(file):
            if depth == 1 and event == "map_key":
                keys[key := value] = False
                check_width(len(keys))
            elif depth == 1 and key is not None:
                is_in_list = event == "start_array"
            elif depth == 1:
                source.start_row()
            elif depth == 2 and is_in_list and event == "start_map":
                keys[key or ""] = True
                source.start_row()
            if event in _DEPTHS and (depth := depth + _DEPTHS[event]) > DEEPEST:
                raise DataError(f"It is {TOO_DEEP}.")
    return keys


def _sheet(name: str, items: Iterator[Any]) -> Sheet:
    first = list(itertools.islice(items, 1))
    items = itertools.chain(first, items)
    if first and isinstance(first[0], list):
        sheet = table_in(name, (list(map(_cell, row if isinstance(row, list) else [row])) for row in items))
    else:
        header: list[str] = []
        sheet = Sheet(name, _rows(items, header), header)
    sheet.is_typed = True
    return sheet


def _rows(items: Iterable[Any], header: list[str]) -> Iterator[Row]:
    known: set[str] = set()
    for item in items:
        record = item if isinstance(item, dict) else {"value": item}
        if not known.issuperset(record):
            header += [key for key in record if key not in known]
            known.update(record)
            check_width(len(header))
        if record:
            yield [_cell(record.get(key)) for key in header]


def _cell(value: Any) -> Value:
    if isinstance(value, str):
        return value if value.isascii() else encodable(value)
    if isinstance(value, int):
        return str(value) if exact_integer(value) is None else value
    if isinstance(value, Decimal):
        return _number(value)
    return None if value is None else encodable(_encode(value))


def _number(value: Decimal) -> float | str:
    """Text, where a float would lose digits."""
    number = exact_float(str(value))
    return str(value) if number is None else number


_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_number).encode
