"""The reverse of a stored change. It is run, previewed and recorded like any other, so it can be undone in turn."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from operator import itemgetter
from typing import assert_never

from ..errors import DataError
from ..sqltext import plain_words, quote
from .ddl import definitions, run_ddl, sequence_of, without_side_effects
from .effect import Effect, SchemaEffect
from .fingerprint import fingerprint
from .gate import Gate
from .images import load, unpack
from .importing import record_filled, rows_to_write
from .recorder import Recorder
from .restoring import Restoration, refuse_if_any
from .statements import Statement, verb
from .steps import ColumnStep, RowsStep, SchemaStep, Step, TableImages

Parts = Callable[[int], Iterator[bytes]]


@dataclass(frozen=True)
class Undo:
    undoes: str
    statements: list[Statement]  # those of the change that is taken back
    is_raw_sql: bool
    steps: list[Step]
    parts: Parts
    is_redo: bool  # what it takes back was an undo

    def run(self, recorder: Recorder, gate: Gate) -> None:
        recorder.on_rows = gate.require_for_rows
        for step in reversed(self.steps):
            match step:
                case RowsStep([kept], imported=(count, imported)):
                    self._import_again(recorder, kept, count, imported)
                case RowsStep():
                    self._rows(recorder, gate, step)
                case SchemaStep(fingerprint=(table, imported)):
                    _drop_imported(recorder, gate, step, table, imported)
                case SchemaStep():
                    _schema(recorder, gate, step)
                case ColumnStep():
                    self._column(recorder, gate, step)
                case _:
                    assert_never(step)

    def _loaded(self, recorder: Recorder, kept: TableImages) -> Restoration:
        table = recorder.table(kept.table)
        if not table or [column.name for column in table.columns] != kept.columns:
            raise DataError("This cannot be undone: a table that it changed has since been altered or dropped.")
        restoration = Restoration(recorder, recorder.shape(kept.table), kept, recorder.temporary_name())
        recorder.connection.execute(restoration.shape.temporary_table(restoration.name, "ba"))
        for part in self.parts(kept.images):
            load(recorder.connection, restoration.name, unpack(part))
        return restoration

    def _rows(self, recorder: Recorder, gate: Gate, step: RowsStep) -> None:
        restorations = [self._loaded(recorder, kept) for kept in step.tables]
        for restoration in restorations:  # all of them first: restoring one may fire triggers that write to the next
            restoration.reassign_reused_rowids()
            restoration.refuse_if_changed(gate)
        for restoration in restorations:
            restoration.run()
            recorder.connection.execute(f"drop table temp.{restoration.name}")

    def _import_again(self, recorder: Recorder, kept: TableImages, count: int, imported: str) -> None:
        """The table has just been made, and is filled as an import fills it: with no journal, and no new images."""
        recorder.tally.check_size(count)
        shape = recorder.shape(kept.table)
        rowid_and_values = itemgetter(0, *range(shape.before.start + 1, shape.before.stop))
        rows = map(rowid_and_values, rows_to_write(recorder, map(unpack, self.parts(kept.images))))
        load(recorder.connection, f"{shape.name} ({', '.join(map(quote, shape.key + shape.columns))})", rows)
        record_filled(recorder, kept.table, count, imported)

    def _column(self, recorder: Recorder, gate: Gate, step: ColumnStep) -> None:
        recorder.close_journals()
        connection, name = recorder.connection, step.rows.table
        gate.require("alter-table", name)
        _expect(recorder, {name: step.after})
        now, current = recorder.shape(name), recorder.temporary_name()
        attached = [d.sql for d in definitions(connection) if d.table.lower() == name.lower() and d.type != "table"]
        attached += sequence_of(connection, name)
        connection.execute(now.temporary_table(current, "a"))
        connection.execute(
            f"insert into {current} select {', '.join(now.keys('t'))}, {now.state('t')} from {now.name} as t"
        )
        connection.execute(f"drop table {now.name}")
        connection.execute(step.before)
        restoration = self._loaded(recorder, step.rows)
        restoration.refill(current, now.columns, gate)
        for sql in [*attached, f"drop table temp.{current}", f"drop table temp.{restoration.name}"]:
            connection.execute(sql)
        recorder.effect.schema.append(SchemaEffect("table", name, name, step.after, step.before))
        recorder.tally.note(step.before)
        recorder.steps.append(
            SchemaStep([f"alter table {quote(name)} drop column {quote(step.column)}"], {name: step.before})
        )


def permissions_to_undo(effect: Effect, steps: list[Step]) -> Iterator[tuple[str, str | None]]:
    """(action, table), so that a card promises no undo that its reader would be refused."""
    restored = {kept.table for step in steps if isinstance(step, RowsStep) for kept in step.tables}
    for rows in (rows for rows in effect.rows if rows.table in restored):
        counts = {"insert-row": rows.removed, "update-row": rows.changed, "delete-row": rows.added}
        yield from ((action, rows.table) for action, count in counts.items() if count)
    for part in effect.schema:
        if part.type == "index":
            yield "alter-table", part.table
        elif part.type != "trigger" and not (part.before and part.after):
            yield (f"drop-{part.type}", part.name) if part.after else (f"create-{part.type}", None)


def _expect(recorder: Recorder, expected: dict[str, str | None]) -> None:
    found = definitions(recorder.connection)
    for name, sql in expected.items():
        words = plain_words(sql or "")  # renaming there and back changes the quotes in a definition
        is_trigger = words[1:2] == ["trigger"]  # triggers have names of their own
        now = next((d.sql for d in found if (d.name.lower(), d.type == "trigger") == (name.lower(), is_trigger)), "")
        if plain_words(now) != words:
            happened = "is in use again" if sql is None else "has since been altered or dropped"
            raise DataError(f"This cannot be undone: {name} {happened}.")


def _drop_imported(recorder: Recorder, gate: Gate, step: SchemaStep, table: str, imported: str) -> None:
    _expect(recorder, step.expected)
    gate.require("drop-table", table)
    if fingerprint(recorder.connection, recorder.shape(table).name) != imported:
        raise DataError(f"This cannot be undone: someone has since changed the rows of {table}.")
    recorder.fingerprints[table] = imported
    _schema(recorder, gate, step)


def _schema(recorder: Recorder, gate: Gate, step: SchemaStep) -> None:
    _expect(recorder, step.expected)
    if step.occupied:
        shape = recorder.shape(step.occupied[0])
        key = list(map(quote, shape.known_by))
        refuse_if_any(recorder.connection, gate, shape, key, f"{shape.name} where {step.occupied[1]}")
    for sql in step.undo:
        if verb(sql) in ("insert", "delete"):  # an AUTOINCREMENT counter
            recorder.connection.execute(sql)
            continue
        operations = recorder.analyse(sql, {})
        # Nobody may make or drop a trigger by SQL, but a table gets its own back.
        gate.require_for_sql(o for o in without_side_effects(operations) if o.target_type != "trigger")
        run_ddl(recorder, sql, {}, operations, step)
