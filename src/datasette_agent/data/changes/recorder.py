"""Run statements inside a transaction, and find out what they really do."""

import itertools
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from ...common import Json, plural
from ...internals.datasette import Operation, analyse, full_text_sources
from ..errors import DataError
from ..schema import Table, read_one_table
from ..sqltext import mentioned, quote
from .effect import Effect, RowEffect
from .journal import Journal, may_replace
from .shape import Shape, triggers_of
from .statements import OUR_PREFIX
from .steps import RowsStep, Step, TableImages
from .tally import Tally, sample_cell
from .volatility import Volatility

RETURNED_ROWS = 100
DONE: Json = {"ok": True, "message": "Statement executed", "rowcount": -1, "rows": [], "truncated": False}
ROW_WRITES = ("insert", "update", "delete")


class Recorder:
    def __init__(self, connection: sqlite3.Connection, database: str, tally: Tally) -> None:
        self.connection, self.tally = connection, tally
        self.effect = Effect(database)
        self.steps: list[Step] = []
        self.volatility = Volatility(self.table)
        self.on_rows: Callable[[RowEffect], None] = lambda _: None
        self.on_journal: Callable[[Journal, RowEffect], None] = lambda *_: None
        self.fingerprints: dict[str, str] = {}  # of tables that are about to be dropped, where it is known
        named = connection.execute("select name from main.sqlite_master where type in ('table', 'view')")
        self.first_names = {name.lower() for (name,) in named}
        self._journals: dict[str, Journal] = {}
        self._earlier: frozenset[str] = frozenset()
        self._numbers = itertools.count()

    def table(self, name: str) -> Table | None:
        return read_one_table(self.connection, name)

    def shape(self, name: str) -> Shape:
        table = self.table(name)
        if not table or table.kind != "table":
            raise DataError(f"{name} is not an ordinary table, so a change to it cannot be previewed.")
        return Shape.of(self.connection, table)

    def temporary_name(self) -> str:
        return f"{OUR_PREFIX}{next(self._numbers)}"

    def analyse(self, sql: str, parameters: Json) -> list[Operation]:
        """What a statement would do, less our own triggers' work and what a table's triggers do to its search index."""
        return [
            operation
            for operation in analyse(self.connection, sql, parameters, self.effect.database)
            if not f"{operation.source}".startswith(OUR_PREFIX) and not self._maintains_index(operation)
        ]

    def run(self, sql: str, parameters: Json, operations: list[Operation]) -> Json:
        """A statement that changes rows."""
        self.watch(sql, operations)
        with closing(self.connection.execute(sql, parameters)) as cursor:
            names = [column[0] for column in cursor.description or ()]
            rows = [dict(zip(names, map(sample_cell, row), strict=True)) for row in cursor.fetchmany(RETURNED_ROWS)]
            truncated = sum(1 for _ in cursor) > 0
        if any(o.operation in ROW_WRITES and o.table_kind == "view" and not o.source for o in operations):
            return DONE | {"rows": rows, "truncated": truncated}  # SQLite counts no rows for a view
        [(count,)] = self.connection.execute("select changes()")
        return {
            "ok": True,
            "message": f"{plural(count, 'row')} affected",
            "rowcount": count,
            "rows": rows,
            "truncated": truncated,
        }

    def watch(self, sql: str, operations: list[Operation], except_for: str | None = None) -> None:
        writes = [o for o in operations if o.operation in ROW_WRITES and o.target_type == "table"]
        triggers = list(
            filter(None, (self.definition(name) for name in dict.fromkeys(o.source for o in writes) if name))
        )
        self.volatility.learn(sql, triggers)
        for operation in writes:
            name = operation.table
            if name == except_for or operation.table_kind == "view" or (except_for and name.startswith("sqlite_")):
                continue
            if name not in self._journals:
                self._journals[name] = Journal(self.connection, self.shape(name), self.temporary_name())
            journal = self._journals[name]
            if operation.source:
                journal.is_indirect = True
                journal.causes[f"the trigger {operation.source}"] = None
            elif operation is not writes[0] and (except_for or name != writes[0].table):
                journal.causes["a foreign key"] = None
            if operation.operation != "delete" and any(map(may_replace, [sql, journal.shape.table.sql, *triggers])):
                journal.watch_replace()

    def close_journals(self) -> None:
        """Before a change to the schema, which our triggers would obstruct, and at the end."""
        tables = []
        for journal in sorted(self._journals.values(), key=lambda journal: journal.is_indirect):
            with closing(journal.images()) as images:
                effect, kept = self.read(journal.shape, images)
            self.on_journal(journal, effect)
            journal.remove()
            effect.causes = list(journal.causes)
            if journal.watches_replace and effect.changed + effect.removed:
                effect.causes.append("REPLACE")
                self._rebuild_indexes(effect.table)
            if effect.total:
                self._measure(journal.shape, effect)
                self.add(effect)
                tables.append(kept)
        self._journals, self._earlier = {}, frozenset(self.volatility.names)
        self.steps += [RowsStep(tables)] if tables else []

    def read(self, shape: Shape, images: sqlite3.Cursor) -> tuple[RowEffect, TableImages]:
        name, earlier = shape.table.name, self._earlier.intersection(map(str.lower, shape.columns))
        effect = self.tally.read(shape, images, self.volatility.columns[name.lower()], earlier)
        stamped = [column for column in shape.columns if column.lower() in self.volatility.by_triggers[name.lower()]]
        rewritten = shape.columns if effect.removed else effect.changed_columns
        return effect, TableImages(name, shape.columns, self.tally.sets, rewritten, stamped)

    def follow_rename(self, column: str, new_name: str) -> None:
        if column.lower() in self._earlier:
            self.volatility.names.add(new_name.lower())
            self._earlier |= {new_name.lower()}

    def add(self, effect: RowEffect) -> None:
        self.on_rows(effect)
        self.effect.rows.append(effect)

    def definition(self, name: str) -> str | None:
        sql = "select sql from main.sqlite_master where name = ? collate nocase order by type != 'trigger'"
        return next((text for (text,) in self.connection.execute(sql, [name]).fetchall()), None)

    @contextmanager
    def without_triggers(self, table: str) -> Iterator[None]:
        """But for those that maintain a search index. After an error, the rollback brings them back."""
        virtual = self.connection.execute("select name from main.sqlite_master where sql like 'create virtual table%'")
        indexes = {name for (name,) in virtual}
        dropped = [(name, sql) for name, sql in triggers_of(self.connection, table) if not mentioned(sql, indexes)]
        for name, _ in dropped:
            self.connection.execute(f"drop trigger main.{quote(name)}")
        yield
        for _, sql in dropped:
            self.connection.execute(sql)

    def _measure(self, shape: Shape, effect: RowEffect) -> None:
        """Counts no further than needed, so that a small change to a large table stays quick."""
        limit = 2 * (effect.changed + effect.removed) - effect.removed + effect.added
        [(count,)] = self.connection.execute(f"select count(*) from (select 1 from {shape.name} limit {limit + 1})")
        effect.rows_before = count - effect.added + effect.removed if count <= limit else None

    def _maintains_index(self, operation: Operation) -> bool:
        is_triggered_write = operation.source and operation.operation in ROW_WRITES
        return bool(
            is_triggered_write
            and operation.table_kind == "virtual"
            and "fts" in f"{self.definition(operation.table)}".lower()
        )

    def _rebuild_indexes(self, table: str) -> None:
        """REPLACE runs no delete trigger, so a search index would keep the words of the rows that it removed."""
        for index, source in full_text_sources(self.connection).items():
            if source.casefold() == table.casefold() and any(
                mentioned(sql, {index}) for _, sql in triggers_of(self.connection, table)
            ):
                self.connection.execute(f"insert into main.{quote(index)} ({quote(index)}) values ('rebuild')")
