"""The tables of a staged file: their names, their columns' types and their rows."""

import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from ...common import encodable, free_name, plural
from ..errors import DataError
from ..sqltext import as_written
from . import dates
from .columns import READINGS, Survey, converter, family_of
from .source import Value, quoted
from .staging import Staged, StagedSheet

AS_TEXT = "text"
LONGEST_NAME = 100
Choices = Sequence[tuple[str, str]]  # for "date" or "number": a reading, or AS_TEXT


class Ambiguous(DataError):
    """A column can be read in more than one way, and nothing in the file says which."""

    def __init__(self, file: str, column: str, value: str, readings: list[str]) -> None:
        self.family, self.column, self.value = family_of(readings[0]), column, value
        self.meanings = {name: READINGS[name](value) for name in readings}
        could_be = [*dict.fromkeys(map(str, self.meanings.values())), "text"][: max(len(readings), 2)]
        super().__init__(f"In {file}, {quoted(value)} in the column {column} could be {' or '.join(could_be)}.")


@dataclass(frozen=True)
class Column:
    name: str
    type: str  # integer, real, date or text
    position: int  # in the file
    reading: str | None

    @property
    def is_number(self) -> bool:
        return self.type in ("integer", "real")


@dataclass(frozen=True)
class FileTable:
    name: str
    columns: list[Column]
    notes: list[str]
    sheet: StagedSheet

    def definition(self, name: str) -> str:
        """The statement that makes it. `name` is SQL."""
        columns = (f"  {as_written(c.name)} {'text' if c.type == 'date' else c.type}" for c in self.columns)
        return f"create table {name} (\n" + ",\n".join(columns) + "\n)"

    def insertion(self, name: str) -> str:
        return f"insert into {name} values ({', '.join('?' * len(self.columns))})"

    def batches(self) -> Iterator[list[tuple[Value, ...]]]:
        converters = [(converter(column.reading), column.position) for column in self.columns]
        for batch in self.sheet.batches():
            absent = [None] * len(batch[0])
            columns = [map(convert, batch[at]) if at < len(batch) else absent for convert, at in converters]
            yield list(zip(*columns, strict=True))


def table_name(text: str) -> str:
    """A name that needs no quotes in most SQL, and that Datasette does not hide."""
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFC", encodable(text)))
    return re.sub("(?i)^sqlite_", "sqlite", "_".join(words))[:LONGEST_NAME] or "data"


def names_for(staged: Staged, taken: Iterable[str]) -> list[str]:
    """The file's name, and then the sheet's. A sheet that has only notes beside it gets the file's name alone."""
    stem, names, used = PurePath(staged.name).stem, [], list(taken)
    main = [sheet for sheet in staged.sheets if len(sheet.surveys) > 1] or staged.sheets
    for sheet in staged.sheets:
        wanted = stem if main == [sheet] else f"{stem} {sheet.name}"
        names.append(free_name(table_name(wanted), used))
        used.append(names[-1])
    return names


def tables_of(staged: Staged, names: list[str], choices: Choices) -> list[FileTable]:
    """Raises `Ambiguous` for the first column that `choices` do not settle."""
    return [_table(staged.name, sheet, name, choices) for sheet, name in zip(staged.sheets, names, strict=True)]


def _table(file: str, sheet: StagedSheet, table: str, choices: Choices) -> FileTable:
    columns: list[Column] = []
    notes = list(sheet.notes)
    for position, (written, survey) in enumerate(itertools.zip_longest(sheet.header, sheet.surveys)):
        label = " ".join(unicodedata.normalize("NFC", written or "").replace("\0", "").split())
        if not label and survey.is_empty:
            continue
        name = free_name(label or f"column_{len(columns) + 1}", [column.name for column in columns])
        if name != label and sheet.header:
            why = f"is also headed {quoted(label)}" if label else "has no header"
            notes.append(f"Column {position + 1} {why}, so it is named {name}.")
        reading = _reading(file, name, survey, sheet, choices)
        columns.append(Column(name, _type(survey, reading), position, reading))
        notes += _notes(name, survey, reading)
    return FileTable(table, columns, notes, sheet)


def _type(survey: Survey, reading: str | None) -> str:
    if not reading or family_of(reading) == "date":
        return "date" if reading else "text"
    return "real" if reading in survey.fractional else "integer"


def _reading(file: str, column: str, survey: Survey, sheet: StagedSheet, choices: Choices) -> str | None:
    if not (survey.has_values and survey.readings):
        return None
    # With no decimal comma to be seen, 555.123.456 may as well be a phone number.
    doubtful = survey.rewritten if survey.readings == ["comma"] and not survey.has_comma else None
    if not (value := survey.dispute() or doubtful):
        return survey.readings[0]
    family = family_of(survey.readings[0])
    for kind, chosen in choices:
        if kind == family and chosen in (*survey.readings, AS_TEXT):
            return None if chosen == AS_TEXT else chosen
    if len(hints := _hints(sheet, family, value)) == 1 and hints[0] in survey.readings:
        return hints[0]
    if doubtful and hints == ["point"]:
        return None
    raise Ambiguous(file, column, value, survey.readings)


def _hints(sheet: StagedSheet, family: str, value: str) -> list[str]:
    """The readings that the sheet's other columns and its format speak for."""
    sure = [s.readings[0] for s in sheet.surveys if len(s.readings) == 1 and (s.readings != ["comma"] or s.has_comma)]
    hints = {reading for reading in sure if family_of(reading) == family}
    if family == "date":
        return list(hints or ["dmy"] * dates.is_dotted(value))
    # Between commas, 1.234 is a plain number. But "1,234" is quoted there whichever it means.
    return list(hints | {sheet.decimal} if sheet.decimal and "," not in value else hints)


def _notes(column: str, survey: Survey, reading: str | None) -> Iterator[str]:
    """Whatever is not stored as the file spells it, or as its author may have meant it."""
    if not reading:
        yield from [f"{column} stays text, because of {quoted(survey.obstacle)}."] if survey.obstacle else []
        if survey.guarded:
            why = "CSV downloads, ours too, add one so that spreadsheets do not run the value as a formula"
            yield f"{column}: the apostrophe that starts values such as {quoted(survey.guarded)} is kept. {why}."
        return
    if example := survey.dispute() or survey.rewritten:
        stored = READINGS[reading](example)
        if family_of(reading) == "date" and dates.has_short_year(example):
            stored = f"{stored}, with years from {dates.FIRST_SHORT_YEAR} to {dates.FIRST_SHORT_YEAR + 99}"
        yield from [f"{column}: {quoted(example)} is read as {stored}."] if str(stored) != example else []
    if marks := {mark: count for mark, count in survey.missing.items() if mark}:
        yield f"{column}: {', '.join(map(quoted, marks))} is read as NULL, in {plural(sum(marks.values()), 'row')}."
