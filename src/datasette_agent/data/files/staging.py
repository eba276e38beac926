"""Read a file once, into a folder: its cells in batches, and what its columns turned out to hold."""

import itertools
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter

from ...common import encodable
from ..errors import DataError
from . import format_of
from .columns import Survey
from .layout import adds_up, is_labelled_total, line_of
from .source import Progress, Row, Sheet, Source

BATCH_BYTES = 300_000
MOST_BATCH_ROWS = 5_000
MOST_TABLES = 100
LARGEST_TABLE = 4_000_000_000
_MANIFEST = "manifest.json"


@dataclass
class StagedSheet:
    name: str
    path: Path
    header: list[str]
    notes: list[str]
    decimal: str | None
    rows: int = 0
    surveys: list[Survey] = field(default_factory=list)

    def batches(self) -> Iterator[list[Row]]:
        """Each is a list of columns. An early batch lacks the columns that first appear later."""
        with self.path.open() as file:
            yield from map(json.loads, file)


@dataclass(frozen=True)
class Staged:
    name: str  # of the file
    sheets: list[StagedSheet]
    notes: list[str]


def stage(path: Path, name: str, folder: Path, progress: Progress, encoding: str | None = None) -> Staged:
    """It blocks for as long as the file takes."""
    read, source, sheets = _reader(format_of(name)), Source(path, progress, encoding), []
    try:
        for number, sheet in enumerate(read(source)):
            if number == MOST_TABLES:
                raise DataError(f"It has more than {MOST_TABLES} sheets or lists, which is the limit.")
            sheets.append(_stage_sheet(sheet, folder / f"{number}.jsonl"))
        if not (sheets := [sheet for sheet in sheets if sheet.rows] or [sheet for sheet in sheets if sheet.header]):
            raise DataError(" ".join(["It holds no table.", *source.notes]))
    except UnicodeError:
        raise DataError(f"{name} cannot be read. Not all of it is {source.encoding} text: save it as UTF-8.") from None
    except RecursionError:
        raise DataError(f"{name} cannot be read. It is nested too deeply.") from None
    except DataError as error:
        raise DataError(f"{name} cannot be read. {error}") from None
    staged = Staged(name, sheets, source.notes)
    (folder / _MANIFEST).write_bytes(TypeAdapter(Staged).dump_json(staged))
    return staged


def staged_in(folder: Path) -> Staged:
    return TypeAdapter(Staged).validate_json((folder / _MANIFEST).read_bytes())


def _reader(kind: str) -> Callable[[Source], Iterator[Sheet]]:
    """Each format's library is imported when it is first needed."""
    if kind == "delimited":
        from . import delimited

        return delimited.sheets
    if kind == "json":
        from . import records

        return records.sheets
    from . import workbooks

    return workbooks.xlsx_sheets if kind == "xlsx" else workbooks.xls_sheets


def _stage_sheet(sheet: Sheet, path: Path) -> StagedSheet:
    staged = StagedSheet(sheet.name, path, sheet.header, sheet.notes, sheet.decimal)
    with path.open("w") as file:

        def keep(rows: list[Row]) -> int:
            columns = list(itertools.zip_longest(*rows))
            staged.surveys += [Survey() for _ in columns[len(staged.surveys) :]]
            for survey, cells in zip(staged.surveys, columns, strict=False):
                survey.add(cells, is_typed=sheet.is_typed)
            staged.rows += len(rows)
            size = file.write(json.dumps(columns, separators=(",", ":")) + "\n") if rows else 0
            if file.tell() > LARGEST_TABLE:  # which also writes the batch out
                raise DataError(f"Its rows take more than the limit of {LARGEST_TABLE // 10**9} GB.")
            return size

        count, last = 100, list(itertools.islice(sheet.rows, 1))  # the last row is held back, as it may be a total
        while rows := list(itertools.islice(sheet.rows, count)):
            size, last = keep(last + rows[:-1]), rows[-1:]
            count = max(1, min(count * BATCH_BYTES // size, MOST_BATCH_ROWS))
        if last and not _is_total(last[0], staged):
            keep(last)
    staged.header = list(map(encodable, sheet.header))
    staged.surveys += [Survey() for _ in staged.header[len(staged.surveys) :]]
    return staged


def _is_total(row: Row, staged: StagedSheet) -> bool:
    if not (staged.rows and is_labelled_total(row)):
        return False
    is_total = adds_up(row, (list(above) for batch in staged.batches() for above in zip(*batch, strict=True)))
    verdict = "Left out, as the sum of the rows above" if is_total else "Kept, as it is not the sum of the rows above"
    staged.notes.append(f"{verdict}: {line_of(row)}.")
    return is_total
