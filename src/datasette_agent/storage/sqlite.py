"""State in a SQLite file, and the one thread that touches it."""

import asyncio
import hashlib
import os
import re
import sqlite3
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import platformdirs

from ..batches import Batches
from ..common import PLUGIN
from ..migrations import NewerFormat, migrate
from .base import CANNOT, Connection, Storage, StorageError

LOCK_WAIT_SECONDS = 10


def data_folder() -> Path:
    return platformdirs.user_data_path(PLUGIN, appauthor=False)


def state_file(first_database: str | Path) -> Path | None:
    """The private file for the site that starts with this database; None if there is nowhere to write."""
    resolved, folder = Path(first_database).resolve(), data_folder()
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    digest = hashlib.sha256(os.fsencode(resolved)).hexdigest()[:12]
    stem = re.sub(r"[^\w-]", "_", resolved.stem[:40])  # Datasette opens it as a URI
    return folder / f"{stem}-{digest}.db" if os.access(folder, os.W_OK) else None


class SqliteStorage(Storage):
    def __init__(self, path: Path | None) -> None:
        super().__init__()
        self.path = path  # None: in memory, for as long as the process lives
        self._thread = ThreadPoolExecutor(1, "agent-state")
        self._batches: Batches[[]] = Batches(lambda jobs: asyncio.wrap_future(self._thread.submit(jobs)))
        self._connection: sqlite3.Connection | None = None
        self._is_durable = False

    @property
    def place(self) -> str:
        return str(self.path or "memory")

    @property
    def exists(self) -> bool:
        """The file is made at first use, so that a site where nobody chats leaves none behind."""
        return self._connection is not None or (self.path is not None and self.path.exists())

    async def scrub(self) -> None:
        """Deleted rows are overwritten already, but for the write-ahead log."""

        def checkpoint() -> None:
            if self._connection:
                self._connection.execute("pragma wal_checkpoint(truncate)")

        await self._batches.run(checkpoint)

    async def close(self) -> None:
        def disconnect() -> None:
            if self._connection:
                self._connection.close()
            self._connection, self._is_durable = None, False

        await self._batches.run(disconnect)

    async def read[T](self, work: Callable[[Connection], T]) -> T:
        return await self._batches.run(lambda: self._transact("begin", work))

    async def write[T](self, work: Callable[[Connection], T], *, about: str | None = None) -> T:
        return await self._batches.run(lambda: self._transact("begin immediate", work))

    def wait_for[T](self, work: Callable[[Connection], T], *, about: str, durable: bool = False) -> T:
        return self._thread.submit(self._transact, "begin immediate", work, durable).result()

    def _transact[T](self, begin: str, work: Callable[[Connection], T], durable: bool = False) -> T:
        try:
            connection = self._connection = self._connection or self._connect()
            if durable != self._is_durable:
                connection.execute(f"pragma synchronous = {'full' if durable else 'normal'}")
                self._is_durable = durable
            with connection:
                connection.execute(begin)
                return work(connection)
        except (sqlite3.Error, OSError, NewerFormat) as error:
            raise StorageError(f"{CANNOT}: {error}") from error

    def _connect(self) -> sqlite3.Connection:
        if self.path and not self.path.exists():
            self.path.touch(0o600)
        connection = sqlite3.connect(self.path or ":memory:", timeout=LOCK_WAIT_SECONDS, isolation_level=None)
        for _ in range(3):  # of two processes that switch at once, SQLite fails one without waiting
            with suppress(sqlite3.OperationalError):
                connection.execute("pragma journal_mode = wal")
                break
            time.sleep(0.05)
        connection.execute("pragma synchronous = normal")  # a commit survives any crash of the process
        connection.execute("pragma secure_delete = on")
        connection.create_function("clock", 0, time.time)
        with connection:
            connection.execute("begin immediate")
            migrate(connection)
        return connection
