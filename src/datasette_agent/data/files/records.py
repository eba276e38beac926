# mypy: disable-error-code="import-untyped, import-not-found"
"""JSON and JSON Lines. Each record is a row, and what is nested in it stays JSON."""

import itertools
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from decimal import Decimal
from typing import Any, TextIO

import ijson

from ...common import encodable
from ..errors import DataError
from .layout import table_in
from .numbers import exact_float, exact_integer
from .source import LONGEST_ROW, Row, Sheet, Source, Value, check_width, quoted

_INVALID = (ijson.JSONError, ValueError, ArithmeticError)
_decode = json.JSONDecoder(parse_float=Decimal, parse_constant=str).decode


def sheets(source: Source) -> Iterator[Sheet]:
    opening, is_lines = _opening(source)
    if is_lines:
        yield _sheet("", _lines(source))
    elif opening == "{":
        yield from _lists_in_object(source)
    elif opening:
        yield _sheet("", _items(source, "item"))


def _opening(source: Source) -> tuple[str, bool]:
    """The first character, and whether the first line is a whole value that more follow."""
    with source.text(newline=None) as file:
        first = next((line for line in iter(lambda: file.readline(LONGEST_ROW), "") if not line.isspace()), "")
        is_lines = False
        with suppress(*_INVALID):
            is_lines = first.endswith("\n") and bool(file.read(1_000).strip()) and _decode(first) is not None
        return first.lstrip()[:1], is_lines


@contextmanager
def _parsing(source: Source) -> Iterator["_Utf8"]:
    try:
        with source.text() as file:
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
        return self._file.read(size).encode()


def _lines(source: Source) -> Iterator[Any]:
    with source.text(newline=None) as file:
        source.start_row()
        for number, line in enumerate(file, 1):
            source.start_row()
            try:
                yield from [_decode(line)] if line.strip() else []
            except _INVALID as error:
                raise DataError(f"Line {number:,} is not valid JSON: {getattr(error, 'msg', error)}.") from None


def _items(source: Source, prefix: str, *, is_measured: bool = False) -> Iterator[Any]:
    """`is_measured`: their length has been checked, and what lies around them must not count as a row."""
    start_row: Callable[[], None] = (lambda: None) if is_measured else source.start_row
    with _parsing(source) as file:
        start_row()
        for item in ijson.items(file, prefix):
            start_row()
            yield item


def _lists_in_object(source: Source) -> Iterator[Sheet]:
    """As an API wraps its records: {"count": 2, "results": [{…}, {…}]}. An object with no such list is one row."""
    keys: list[str] = []
    lists, item = {}, "?"
    with _parsing(source) as file:
        source.start_row()
        for prefix, event, value in ijson.parse(file):
            if not prefix and event == "map_key":
                keys.append(value)
                check_width(len(keys))
                item = f"{value}.item"
            elif prefix == item:
                source.start_row()
                if event == "start_map":
                    lists[keys[-1]] = item
    if others := [quoted(key) for key in keys if lists and key not in lists]:
        source.notes.append(f"Left out, beside the records: {', '.join(others[:10])}{', …' * (len(others) > 10)}.")
    for key, prefix in lists.items():
        yield _sheet(key, _items(source, prefix, is_measured=True))
    if not lists:
        yield _sheet("", _items(source, ""))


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
