"""Read-only connections and threads of our own, so that a slow agent query never holds up Datasette's pages."""

import asyncio
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from ..common import per_instance
from ..internals.datasette import open_connection

QUERY_THREADS = 16
IDLE_CONNECTIONS = 32
LONGEST_VALUE = 128 * 1024 * 1024
LOCK_WAIT_MS = 5_000
STEPS_BETWEEN_CHECKS = 200_000  # each check takes the GIL, so not too often

_HARMLESS_PRAGMAS = {
    "busy_timeout", "data_version", "foreign_key_list", "index_info", "index_list", "index_xinfo",
    "page_size", "schema_version", "table_info", "table_list", "table_xinfo",
}  # fmt: skip
# Virtual tables prepare writes to their own storage as they open. `query_only` keeps any write from running.
_PREPARED_ONLY = {sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE}
_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_RECURSIVE, sqlite3.SQLITE_TRANSACTION}


def _only_reading(action: int, first: str | None, second: str | None, *_: str | None) -> int:
    if action == sqlite3.SQLITE_PRAGMA:
        allowed = (first or "").lower() in _HARMLESS_PRAGMAS
    elif action == sqlite3.SQLITE_FUNCTION:
        allowed = second not in ("load_extension", "fts3_tokenizer")
    else:
        allowed = action in _READING or action in _PREPARED_ONLY
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY


class Deadline:
    """When work on a connection must end. Any thread may bring that forward."""

    def __init__(self, seconds: float) -> None:
        self.at = time.monotonic() + seconds
        self._connection: sqlite3.Connection | None = None
        self._lock = threading.Lock()

    def passed(self) -> bool:
        return time.monotonic() >= self.at

    def within(self, seconds: float) -> None:
        self.at = min(self.at, time.monotonic() + seconds)

    def stop(self) -> None:
        with self._lock:
            self.at = 0
            if self._connection:
                self._connection.interrupt()

    @contextmanager
    def watching(self, connection: sqlite3.Connection) -> Iterator[None]:
        self._connection = connection
        connection.set_progress_handler(self.passed, STEPS_BETWEEN_CHECKS)
        try:
            yield
        finally:
            with self._lock:  # the connection may go to someone else next
                self._connection = None
            connection.set_progress_handler(None, 0)


class Connections:
    def __init__(self, datasette: Any) -> None:
        self._datasette = datasette
        self._idle: list[tuple[Any, sqlite3.Connection]] = []
        self._lock = threading.Lock()
        self._threads = ThreadPoolExecutor(QUERY_THREADS, "agent-query")

    @contextmanager
    def snapshot(self, database: Any, deadline: Deadline, wait_ms: int = LOCK_WAIT_MS) -> Iterator[sqlite3.Connection]:
        """A connection inside a read transaction, which is always ended. It blocks: use it in a thread."""
        connection = self._take(database)
        try:
            connection.execute(f"pragma busy_timeout = {wait_ms}")
            with deadline.watching(connection):
                connection.execute("begin")
                yield connection
        finally:
            self._give_back(database, connection)

    async def run[T](self, database: Any, seconds: float, work: Callable[[sqlite3.Connection, Deadline], T]) -> T:
        """Do `work` in a query thread. Cancelling the caller interrupts it."""
        deadline = Deadline(seconds)

        def in_thread() -> T:
            with self.snapshot(database, deadline) as connection:
                return work(connection, deadline)

        loop = asyncio.get_running_loop()
        alarm = loop.call_later(seconds, deadline.stop)  # one step, such as count(*), can outlast the progress handler
        try:
            return await loop.run_in_executor(self._threads, in_thread)
        finally:
            alarm.cancel()
            deadline.stop()

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        with self._lock:
            while self._idle:
                self._idle.pop()[1].close()

    def _take(self, database: Any) -> sqlite3.Connection:
        with self._lock:
            for index in reversed(range(len(self._idle))):
                if self._idle[index][0] is database:
                    return self._idle.pop(index)[1]
        connection = open_connection(self._datasette, database)
        connection.execute("pragma query_only = 1")
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, LONGEST_VALUE)
        connection.set_authorizer(_only_reading)
        return connection

    def _give_back(self, database: Any, connection: sqlite3.Connection) -> None:
        try:
            connection.rollback()
        except sqlite3.Error:  # an interrupt that came late
            connection.close()
            return
        with self._lock:
            self._idle.append((database, connection))
            if len(self._idle) > IDLE_CONNECTIONS:
                self._idle.pop(0)[1].close()


connections_of = per_instance(Connections)
