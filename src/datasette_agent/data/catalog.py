"""What every table holds: rough sizes, categories, samples and an index of text. It is kept up in the background."""

import asyncio
import logging
import sqlite3
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ..common import per_instance
from ..settings import settings_of
from .connections import Deadline, connections_of
from .scan import TableScan, Value, scan_table
from .schemas import Stamp, is_settled, schemas_of, stamp_of
from .value_index import ValueIndex

POLL_SECONDS = 0.5
STATEMENT_SECONDS = 1
REST_FACTOR = 4  # a database that keeps changing is scanned for at most a fifth of the time
HEAD_START_SECONDS = 0.3
BUSY_SECONDS = 0.1  # after a question; by then its turn is waiting for the model
KEPT_VALUES = 200

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ColumnFacts:
    values: tuple[Value, ...]
    complete: bool  # whether those are all that the column holds


@dataclass(frozen=True, eq=False)
class TableFacts:
    rows: int
    counted: bool
    columns: dict[str, ColumnFacts]


@dataclass
class _Progress:
    stamp: Stamp | None = None
    not_before: float = 0
    seconds: float = 0
    remaining: Iterator[None] | None = None
    facts: dict[str, TableFacts] = field(default_factory=dict)


class Catalog:
    """It holds every table. Look up only what the actor may see."""

    def __init__(self, datasette: Any) -> None:
        self.index = ValueIndex()
        self._datasette = datasette
        self._progress: dict[str, _Progress] = {}
        self._deadline = Deadline(0)
        self._stopped = False
        self._used_at = 0.0
        self._started_at = 0.0
        self._gave_way_at = 0.0
        self._caught_up = asyncio.Event()

    def facts(self, database: str, table: str) -> TableFacts | None:
        return self._progress[database].facts.get(table) if database in self._progress else None

    async def about_to_be_used(self) -> None:
        """A question in the first moment after start-up, as with `chat -p`, lets small files be read first."""
        self._used_at = time.monotonic()
        if not self._caught_up.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._caught_up.wait(), self._started_at + HEAD_START_SECONDS - self._used_at)

    async def keep_up(self) -> None:
        """Forever."""
        self._started_at, self._stopped = time.monotonic(), False
        thread = ThreadPoolExecutor(1, "agent-catalog")
        try:
            while True:
                await asyncio.get_running_loop().run_in_executor(thread, self.work)
                if not any(progress.remaining for progress in self._progress.values()):
                    self._caught_up.set()
                    await asyncio.sleep(POLL_SECONDS)
        finally:
            self._stopped = True
            self._deadline.stop()
            thread.shutdown(wait=False)

    def work(self) -> None:
        """Look for changes, then scan for a moment, smallest files first so that a large one holds up no other."""
        databases = self._datasette.databases
        for name in self._progress.keys() - databases.keys():
            self._forget(name, keep=set())
            del self._progress[name]
        for name, database in databases.items():
            progress, stamp = self._progress.setdefault(name, _Progress()), stamp_of(database)
            # Memory has no stamp, and a reader there can fail a writer, so it is scanned only while in use.
            changed = self._used_at >= progress.not_before if stamp is None else stamp != progress.stamp
            if changed and not progress.remaining and time.monotonic() >= progress.not_before:
                progress.stamp = stamp if is_settled(stamp) else (*(stamp or ()), (0, 0))
                progress.seconds, progress.remaining = 0, self._scan(database, progress)
        until = time.monotonic() + POLL_SECONDS
        for progress in sorted(self._progress.values(), key=lambda p: sum(size for _, size in p.stamp or ())):
            while progress.remaining and not self._stopped and (started := time.monotonic()) < until:
                try:
                    next(progress.remaining)
                except Exception as error:
                    if not isinstance(error, StopIteration):  # most often a lock: try again after the rest
                        logger.debug("A scan was cut short", exc_info=error)
                        progress.stamp, progress.seconds = None, progress.seconds + POLL_SECONDS
                    progress.remaining, progress.not_before = None, started + progress.seconds * REST_FACTOR
                progress.seconds += time.monotonic() - started

    def _scan(self, database: Any, progress: _Progress) -> Iterator[None]:
        """One table for each step."""

        def run(sql: str) -> list[Any]:
            if self._stopped:
                raise TimeoutError
            self._deadline = Deadline(STATEMENT_SECONDS)
            with connections_of(self._datasette).snapshot(database, self._deadline, wait_ms=200) as connection:
                return connection.execute(sql).fetchall()

        schema = schemas_of(self._datasette).current(database)
        if schema.version < 0:
            raise sqlite3.OperationalError("The schema cannot be read")
        tables = [table for table in schema.tables.values() if table.kind == "table"]
        progress.facts = {table.name: facts for table in tables if (facts := progress.facts.get(table.name))}
        self._forget(database.name, keep={(table.name, column.name) for table in tables for column in table.columns})
        for table in tables:
            scan = scan_table(run, table, settings_of(self._datasette).values_in_prompt)
            progress.facts[table.name] = _facts(scan)
            for column, found in scan.columns.items():
                texts = [value for value in found.values if isinstance(value, str)]
                self.index.replace((database.name, table.name, column), texts, lambda: self._give_way(progress))
            yield

    def _give_way(self, progress: _Progress) -> bool:
        """Indexing takes the GIL, so it slows down while questions come in. Says whether to stop altogether."""
        moment = time.monotonic()
        if moment < self._used_at + BUSY_SECONDS and moment > self._started_at + HEAD_START_SECONDS:
            time.sleep(pause := min((moment - self._gave_way_at) * REST_FACTOR, BUSY_SECONDS))
            progress.seconds -= pause  # it is no work, so it earns no rest
        self._gave_way_at = time.monotonic()
        return self._stopped

    def _forget(self, database: str, keep: set[tuple[str, str]]) -> None:
        for place in self.index.places(database):
            if place[1:] not in keep:
                self.index.replace(place, [])


def _facts(scan: TableScan) -> TableFacts:
    columns = {
        name: ColumnFacts(tuple(found.values)[:KEPT_VALUES], found.complete and len(found.values) <= KEPT_VALUES)
        for name, found in scan.columns.items()
        if found.values
    }
    return TableFacts(scan.rows, scan.counted, columns)


catalog_of = per_instance(Catalog)
