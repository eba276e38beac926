"""The plan that makes new tables of a file.

A new table has no triggers and no constraints, so its effect follows from the file: a preview writes only the first
rows. No images are kept either. An undo drops the table, if its fingerprint is still the same.
"""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import cast

from ..errors import DataError
from ..files.tables import FileTable
from ..sqltext import as_written, quote
from .ddl import definitions, run_ddl
from .effect import RowEffect, Sample
from .fingerprint import fingerprint
from .gate import Gate
from .images import Image
from .recorder import Recorder
from .statements import OUR_PREFIX, Statement
from .steps import SchemaStep
from .tally import SAMPLES, sample_cell

LONGEST_NAME = 200


def check_table_name(name: str) -> None:
    if not name.strip() or len(name) > LONGEST_NAME or not name.isprintable():
        raise DataError(f"A table's name has 1 to {LONGEST_NAME} printable characters.")
    if reserved := next(filter(name.lower().startswith, ("sqlite_", OUR_PREFIX)), None):
        raise DataError(f"Names that start with {reserved} are reserved.")


@dataclass(frozen=True)
class Import:
    file: str
    tables: list[FileTable]
    notes: list[str]
    is_raw_sql: bool = False
    undoes: None = None

    @property
    def statements(self) -> list[Statement]:
        source = " ".join(self.file.split())
        return [Statement(f"-- From {source}\n{table.definition(as_written(table.name))}") for table in self.tables]

    def run(self, recorder: Recorder, gate: Gate) -> None:
        gate.require("create-table")
        recorder.tally.check_size(sum(table.sheet.rows for table in self.tables))
        for table in self.tables:
            check_table_name(table.name)
            gate.require("insert-row", table.name)
            if table.name.lower() in (known.name.lower() for known in definitions(recorder.connection)):
                raise DataError(f"The name {table.name} is in use in {gate.seen.name}. Nothing was written.")
            _fill(recorder, table)


def _fill(recorder: Recorder, table: FileTable) -> None:
    """By way of a temporary table, so that readers are locked out for the copy and not for the conversion."""
    connection, temporary = recorder.connection, f"temp.{recorder.temporary_name()}"
    connection.execute(table.definition(temporary))
    connection.executemany(table.insertion(temporary), rows_to_write(recorder, table.batches()))
    filled = fingerprint(connection, temporary)
    run_ddl(recorder, sql := table.definition(as_written(table.name)), {}, recorder.analyse(sql, {}))
    connection.execute(f"insert into main.{quote(table.name)} select * from {temporary}")
    connection.execute(f"drop table {temporary}")
    record_filled(recorder, table.name, table.sheet.rows, filled)


def rows_to_write(recorder: Recorder, batches: Iterable[Iterable[Image]]) -> Iterator[Image]:
    return itertools.islice(itertools.chain.from_iterable(batches), None if recorder.tally.is_kept else SAMPLES)


def record_filled(recorder: Recorder, table: str, count: int, filled: str) -> None:
    """For the table that the last step made. `filled` is its fingerprint."""
    recorder.steps[-1] = replace(cast(SchemaStep, recorder.steps[-1]), occupied=None, fingerprint=(table, filled))
    cursor = recorder.connection.execute(f"select * from main.{quote(table)} limit {SAMPLES}")
    names, first = [column[0] for column in cursor.description], cursor.fetchall()
    recorder.tally.note(count, first)
    if first:
        samples = [Sample(None, list(map(sample_cell, row))) for row in first]
        recorder.add(RowEffect(table, names, [], added=count, samples={"added": samples}))
