"""The plan that adds a file's rows to tables that exist. Their triggers and constraints apply, as to any insert."""

import itertools
import re
from dataclasses import dataclass, replace

from ..errors import DataError
from ..files.tables import Column, FileTable
from ..schema import Table
from ..sqltext import as_written, letters, quote
from .gate import Gate
from .recorder import Recorder
from .statements import Statement

_TEXT_TYPE = re.compile(r"char|clob|text", re.IGNORECASE)
_NUMBER_TYPE = re.compile(r"int|real|floa|doub|num|dec", re.IGNORECASE)


def fitted(source: FileTable, target: Table) -> FileTable:
    """With the target's names, whatever their case and spacing in the file, and read as its types need."""
    if target.kind != "table":
        raise DataError(f"{target.name} is not an ordinary table, so rows cannot be added to it.")
    columns = [_fitted_column(source, column, target) for column in source.columns]
    names = [column.name for column in columns]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise DataError(f"The file has more than one column for {twice}.")
    changed = tuple(f"{old.name}:" for old, new in zip(source.columns, columns, strict=True) if not new.reading)
    notes = [note for note in source.notes if not note.startswith(changed)]
    return replace(source, name=target.name, columns=columns, notes=notes)


def _fitted_column(source: FileTable, column: Column, target: Table) -> Column:
    stored = [each for each in target.columns if not each.generated]
    found = [each for each in stored if each.name == column.name]
    found = found or [each for each in stored if letters(each.name) == letters(column.name)]
    if len(found) != 1:
        has = ", ".join(each.name for each in stored)
        raise DataError(f"The file's column {column.name} matches no one column of {target.name}, which has {has}.")
    column, survey = replace(column, name=found[0].name), source.sheet.surveys[column.position]
    if _TEXT_TYPE.search(found[0].type):  # 1.50 stays 1.50
        return replace(column, type="text", reading=None) if column.is_number else column
    if _NUMBER_TYPE.search(found[0].type) and column.type == "text":
        if survey.has_values:
            example = f", such as {survey.obstacle!r}" if survey.obstacle else ""
            raise DataError(f"{target.name}.{column.name} holds numbers, but the file has text there{example}.")
        return replace(column, type="integer", reading="point")  # every value says "missing"
    return column


@dataclass(frozen=True)
class Append:
    file: str
    tables: list[FileTable]  # each `fitted`
    notes: list[str]
    is_raw_sql: bool = False
    undoes: None = None

    @property
    def statements(self) -> list[Statement]:
        def described(table: FileTable) -> str:
            remarks = (f"-- {' '.join(text.split())}" for text in [f"From {self.file}", *self.notes, *table.notes])
            names = ", ".join(as_written(column.name) for column in table.columns)
            return "\n".join([*remarks, f"insert into {as_written(table.name)} ({names}) values (…)"])

        return [Statement(described(table)) for table in self.tables]

    def run(self, recorder: Recorder, gate: Gate) -> None:
        connection, recorder.on_rows = recorder.connection, gate.require_for_rows
        recorder.tally.check_size(sum(table.sheet.rows for table in self.tables))
        for table in self.tables:
            gate.require("insert-row", table.name)
            temporary, names = f"temp.{recorder.temporary_name()}", ", ".join(quote(c.name) for c in table.columns)
            connection.execute(table.definition(temporary))
            connection.executemany(table.insertion(temporary), itertools.chain.from_iterable(table.batches()))
            sql = f"insert into main.{quote(table.name)} ({names}) select * from {temporary}"
            recorder.run(sql, {}, recorder.analyse(sql, {}))
            connection.execute(f"drop table {temporary}")
