"""Excel workbooks.

openpyxl reads the workbook and its styles. The cells are read here: even in its read-only mode it keeps every text and
a record of every row in memory, and is several times slower.
"""

import io
import itertools
import mmap
import re
import tempfile
import warnings
import zipfile
import zlib
from array import array
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from string import digits
from typing import IO, Any
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser

import xlrd
from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.numbers import BUILTIN_FORMATS, BUILTIN_FORMATS_MAX_SIZE
from openpyxl.styles.stylesheet import apply_stylesheet
from openpyxl.utils.cell import column_index_from_string
from openpyxl.utils.datetime import from_excel, from_ISO8601
from openpyxl.utils.escape import unescape
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS

from ...common import encodable
from ..errors import DataError
from .layout import table_in
from .merges import Merge, Numbered, unmerged
from .source import LONGEST_ROW, Row, Sheet, Source, Value, check_length, check_width, quoted

MOST_UNPACKED = 200  # times its own size. Real workbooks stay under 50
LARGEST_XLS = 30_000_000  # that format can only be read whole
CHUNK_BYTES = 64 * 1024
FEW_ROWS_BYTES = 2 * 1024  # with more elements alive at once, a third of the time goes on collecting garbage
_NS = f"{{{SHEET_MAIN_NS}}}"
_VALUE, _FORMULA, _INLINE, _TEXT = (f"{_NS}{tag}" for tag in ("v", "f", "is", "t"))
_MERGE = re.compile(rb"""mergeCell\s+ref=["']([A-Z]{1,3})([1-9]\d{0,6}):([A-Z]{1,3})(\d{1,7})["']\s*/?>""")
_LITERAL = re.compile(r'\[.*?]|".*?"')  # in a number format
_DAMAGE = (zipfile.BadZipFile, zlib.error, ParseError, EOFError, LookupError, ValueError, TypeError, RuntimeError)


def _unreadable(error: Exception) -> DataError:
    return DataError(f"It is damaged, has a password, or is not the kind of workbook that its name says ({error}).")


def _cell(value: Value | date | time | timedelta, number_format: str) -> Value:
    """Dates become ISO text, and a code that is shown with leading zeros gets them."""
    if isinstance(value, str):
        return value.strip() or None
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    if isinstance(value, int):
        is_code = number_format.startswith("00") and not number_format.strip("0")
        return f"{value:0{len(number_format)}}" if is_code else value if abs(value) < 2**63 else str(value)
    if isinstance(value, datetime):
        is_day = value.time() == time() and "h" not in _LITERAL.sub("", number_format.lower())
        return str(value.date() if is_day else value)
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
        return f"{'-' * (value.days < 0)}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return str(value) if isinstance(value, date | time) else value


def _note_hidden(source: Source, name: str) -> None:
    source.notes.append(f"The hidden sheet {quoted(name)} is left out.")


def _table(source: Source, name: str, rows: Iterator[Numbered], merges: Iterable[Merge]) -> Sheet:
    def grid() -> Iterator[Row]:
        last = -1
        for number, row in unmerged(name, rows, merges, source.notes):
            yield from [[], row] if number > last + 1 else [row]
            last = number

    return table_in(name, grid())


def xls_sheets(source: Source) -> Iterator[Sheet]:
    if source.size > LARGEST_XLS:
        raise DataError(f"The limit for .xls is {LARGEST_XLS // 10**6} MB. Save it as .xlsx or CSV.")
    try:
        book = xlrd.open_workbook(file_contents=source.path.read_bytes(), formatting_info=True, logfile=io.StringIO())
    except Exception as error:  # xlrd has no one class for them
        raise _unreadable(error) from None

    def cell(found: Any) -> Value:
        value = found.value
        if found.ctype == xlrd.XL_CELL_DATE:
            value = xlrd.xldate_as_datetime(value, book.datemode)
            value = value.time() if found.value < 1 else value
        elif found.ctype == xlrd.XL_CELL_ERROR:
            value = xlrd.error_text_from_code[value]
        return _cell(value, book.format_map[book.xf_list[found.xf_index].format_key].format_str)

    for sheet in book.sheets():
        if sheet.visibility:
            _note_hidden(source, sheet.name)
        else:
            merges = (Merge(top, left, bottom, right) for top, bottom, left, right in sheet.merged_cells)
            yield _table(source, sheet.name, enumerate(list(map(cell, row)) for row in sheet.get_rows()), merges)


def xlsx_sheets(source: Source) -> Iterator[Sheet]:
    try:
        with source.path.open("rb") as file:
            yield from _Workbook(source, file).sheets()
    except (*_DAMAGE, OSError) as error:
        raise _unreadable(error) from None


def _text_in(item: Element) -> str:
    runs = item.findall(_TEXT) or item.findall(f"{_NS}r/{_TEXT}")
    text = "".join([run.text or "" for run in runs])
    return encodable(unescape(text)) if "_x" in text else text


@contextmanager
def _spilled(items: Iterator[Element]) -> Iterator[Callable[[int], str]]:
    """Gives a workbook's shared texts, by their number."""
    with tempfile.TemporaryFile() as spill:
        sizes = (spill.write(_text_in(item).strip().encode()) for item in items)
        ends = array("Q", itertools.accumulate(sizes, initial=0))
        spill.write(b" ")  # an empty file cannot be mapped
        spill.flush()
        with mmap.mmap(spill.fileno(), 0, access=mmap.ACCESS_READ) as texts:
            yield lambda number: texts[ends[number] : ends[number + 1]].decode()


class _Workbook:
    def __init__(self, source: Source, file: IO[bytes]) -> None:
        self._source, self._reader = source, ExcelReader(file, read_only=True, data_only=True, keep_links=False)
        reader, archive = self._reader, self._reader.archive
        self._unpacked, self._done = sum(part.file_size for part in archive.infolist()), 0
        if self._unpacked > max(source.size * MOST_UNPACKED, LONGEST_ROW):
            raise DataError(f"It unpacks to more than {MOST_UNPACKED} times its size, which no real workbook does.")
        archive.read = _limited(archive)
        with warnings.catch_warnings(action="ignore"):  # of features that openpyxl would not save again
            reader.read_manifest()
            reader.read_workbook()
            apply_stylesheet(archive, reader.wb)
        formats = BUILTIN_FORMATS | dict(enumerate(reader.wb._number_formats, BUILTIN_FORMATS_MAX_SIZE))
        self._formats = {index: formats.get(style.numFmtId, "") for index, style in enumerate(reader.wb._cell_styles)}

    def sheets(self) -> Iterator[Sheet]:
        shared = self._reader.package.find(SHARED_STRINGS)
        with _spilled(self._children(shared.PartName[1:], f"{_NS}sst") if shared else iter(())) as texts:
            for sheet, part in self._reader.parser.find_sheets():
                if sheet.state != "visible":
                    _note_hidden(self._source, sheet.name)
                elif part.Type.endswith("/worksheet"):
                    rows = self._rows(sheet.name, part.target, texts)
                    yield _table(self._source, sheet.name, rows, self._merges(part.target))

    def _merges(self, part: str) -> Iterator[Merge]:
        """They come after the rows that need them. Searching the bytes spares parsing the sheet twice."""
        with self._reader.archive.open(part) as file:
            rest = b""
            while chunk := file.read(CHUNK_BYTES):
                self._source.progress(self._done / self._unpacked)
                text, end = rest + chunk, 0
                for found in _MERGE.finditer(text):
                    left, right = (column_index_from_string(letters.decode()) for letters in found.group(1, 3))
                    yield Merge(int(found[2]) - 1, left - 1, int(found[4]), right)
                    end = found.end()
                rest = text[end:][-200:]  # a tag may lie across two chunks

    def _rows(self, name: str, part: str, texts: Callable[[int], str]) -> Iterator[Numbered]:
        number = unsaved = 0
        try:
            for element in self._children(part, f"*/{_NS}sheetData"):
                number, column = int(element.get("r", str(number + 1)).removesuffix(".0")), 0
                row: Row = []
                for cell in element:
                    kind, saved, place = cell.get("t"), cell.findtext(_VALUE), cell.get("r")
                    column = column_index_from_string(place.rstrip(digits)) if place else column + 1
                    if kind == "inlineStr" and (inline := cell.find(_INLINE)) is not None:
                        value: Value = _cell(_text_in(inline), "")
                    elif saved:
                        value = texts(int(saved)) or None if kind == "s" else self._value(saved, kind, cell.get("s"))
                    else:
                        unsaved += kind != "str" and cell.find(_FORMULA) is not None
                        continue
                    if column == len(row) + 1:
                        row.append(value)
                    else:
                        check_width(column)
                        row += [None] * (column - len(row))
                        row[column - 1] = value
                check_width(len(row))
                yield number - 1, row
        except _DAMAGE as error:
            raise _unreadable(error) from None
        if unsaved:
            advice = "Open it in Excel and save it, to get them."
            self._source.notes.append(f"{quoted(name)} has formulas with no saved result ({unsaved:,}). {advice}")

    def _value(self, saved: str, kind: str | None, written_style: str | None) -> Value:
        book, style = self._reader.wb, int(written_style or 0)
        value: Any = saved
        if kind is None or kind == "n":
            value = float(saved) if "." in saved or "e" in saved.lower() else int(saved)
            if style in book._date_formats:
                try:
                    value = from_excel(value, book.epoch, timedelta=style in book._timedelta_formats)
                except OverflowError, ValueError:
                    value = "#VALUE!"
        elif kind == "b":
            value = bool(int(saved))
        elif kind == "d":
            value = from_ISO8601(saved)
        return _cell(value, self._formats.get(style, ""))

    def _children(self, part: str, path: str) -> Iterator[Element]:
        """Those of the element at `path`, each forgotten once it has been given."""
        builder = TreeBuilder()
        document, parser, waiting = builder.start("document", {}), XMLParser(target=builder), 0
        with io.BufferedReader(self._reader.archive.open(part), CHUNK_BYTES) as file:
            while chunk := file.read(min(waiting + FEW_ROWS_BYTES, CHUNK_BYTES)):
                parser.feed(chunk)
                self._done, waiting = self._done + len(chunk), waiting + len(chunk)
                self._source.progress(self._done / self._unpacked)
                if (parent := document.find(path)) is not None and len(parent) > 1:
                    yield from parent[:-1]  # the last may not be whole yet
                    del parent[:-1]
                    waiting = 0
                if parent is not None and document[0] is not parent and document[0][-1] is not parent:
                    break  # what follows a sheet's rows is links and formatting
                check_length(waiting)
        yield from document.iterfind(f"{path}/*")


def _limited(archive: zipfile.ZipFile) -> Callable[[str], bytes]:
    """For the parts that openpyxl reads whole."""

    def read(name: str) -> bytes:
        if archive.getinfo(name).file_size > LONGEST_ROW:
            raise DataError(f"Its part {quoted(name)} is larger than the limit of {LONGEST_ROW // 10**6} MB.")
        return zipfile.ZipFile.read(archive, name)

    return read
