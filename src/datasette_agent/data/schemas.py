"""The current schema of every database, kept for as long as its file stands still."""

import asyncio
import logging
import os
import sqlite3
import threading
import time
from dataclasses import dataclass
from typing import Any

from ..common import per_instance
from .connections import LOCK_WAIT_MS, Deadline, connections_of
from .schema import Schema, read_schema, schema_version

Stamp = tuple[tuple[int, int], ...]
READ_SECONDS = 60
COARSEST_CLOCK_NS = 2_000_000_000  # some file systems keep times to two seconds

logger = logging.getLogger(__name__)


def stamp_of(database: Any) -> Stamp | None:
    """A value that changes whenever any process writes; None where the files cannot tell.

    The files are never opened here: closing one would drop SQLite's locks for the whole process.
    """
    if database.is_memory:
        return None
    found = []
    for suffix in ("", "-wal"):
        try:
            status = os.stat(f"{database.path}{suffix}")  # noqa: PTH116  (a Path costs more than the call)
        except OSError:
            continue
        if status.st_size:  # a reader creates an empty log
            found.append((status.st_mtime_ns, status.st_size))
    return tuple(found)


def is_settled(stamp: Stamp | None) -> bool:
    """Whether the next write is sure to change the stamp, which it may not within one tick of the clock."""
    moment = time.time_ns()
    return stamp is not None and all(
        abs(moment - written) > (COARSEST_CLOCK_NS if written % 1_000_000 == 0 else 50_000_000) for written, _ in stamp
    )


@dataclass(frozen=True)
class _Known:
    database: Any
    schema: Schema
    stamp: Stamp | None


class Schemas:
    def __init__(self, datasette: Any) -> None:
        self._connections = connections_of(datasette)
        self._known: dict[str, _Known] = {}
        self._locks: dict[str, threading.Lock] = {}

    def last_seen(self, database: Any) -> Schema | None:
        known = self._known.get(database.name)
        return known.schema if known and known.database is database else None

    def current(self, database: Any) -> Schema:
        """It blocks: use it in a thread."""
        stamp, schema = stamp_of(database), self.last_seen(database)
        if schema and stamp is not None and stamp == self._known[database.name].stamp:
            return schema
        trusted = stamp if is_settled(stamp) else None
        deadline, wait_ms = Deadline(READ_SECONDS), 200 if schema else LOCK_WAIT_MS
        with self._locks.setdefault(database.name, threading.Lock()):
            schema = self.last_seen(database)
            try:
                with self._connections.snapshot(database, deadline, wait_ms) as connection:
                    if not schema or schema.version != schema_version(connection):
                        schema = read_schema(connection)
            except sqlite3.Error as error:  # one locked or broken file must not stop questions about the others
                logger.debug("Could not read the schema of %s: %s", database.name, error)
                return schema or Schema(version=-1)
            self._known[database.name] = _Known(database, schema, trusted)
        return schema

    async def of(self, databases: list[Any]) -> dict[str, Schema]:
        return await asyncio.to_thread(lambda: {database.name: self.current(database) for database in databases})


schemas_of = per_instance(Schemas)
