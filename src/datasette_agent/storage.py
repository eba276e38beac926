"""Where our state lives, and the one thread that touches it."""

import asyncio
import hashlib
import os
import re
import secrets
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

import platformdirs

from .common import PLUGIN, T, per_instance
from .internals.datasette import persistent_internal_path
from .migrations import migrate

LOCK_WAIT_SECONDS = 10


class StorageError(Exception):
    """Our own state cannot be read or written."""


class Cursor(Protocol):
    @property
    def rowcount(self) -> int: ...
    def fetchone(self) -> Any: ...
    def fetchall(self) -> list[Any]: ...
    def __iter__(self) -> Iterator[Any]: ...


class Connection(Protocol):
    """One transaction. Its SQL must suit both SQLite and PostgreSQL, with `?` or `:name` for values."""

    def execute(self, sql: str, values: Sequence[Any] | Mapping[str, Any] = ..., /) -> Cursor: ...
    def executemany(self, sql: str, rows: Iterable[Sequence[Any] | Mapping[str, Any]], /) -> object: ...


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


class Storage:
    def __init__(self, path: Path | None) -> None:
        self.path = path  # None: in memory, for as long as the process lives
        self._thread = ThreadPoolExecutor(1, "agent-state")
        self._connection: sqlite3.Connection | None = None
        self._is_durable = False
        self._secrets: dict[str, str] = {}

    @property
    def is_temporary(self) -> bool:
        return self.path is None

    @property
    def exists(self) -> bool:
        """The file is made at first use, so that a site where nobody chats leaves none behind."""
        return self._connection is not None or (self.path is not None and self.path.exists())

    async def read(self, work: Callable[[sqlite3.Connection], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._transact, "begin", work)

    async def write(self, work: Callable[[sqlite3.Connection], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._transact, "begin immediate", work)

    def wait_for(self, work: Callable[[sqlite3.Connection], T], *, durable: bool = False) -> T:
        """A write from another thread, which blocks. A durable one, and all before it, survive a power cut too."""
        return self._thread.submit(self._transact, "begin immediate", work, durable).result()

    async def secret(self, name: str) -> str:
        """A random key that outlives restarts, as Datasette's own secret by default does not."""

        def ensure(connection: sqlite3.Connection) -> str:
            insert = "insert into datasette_agent_secrets values (?, ?) on conflict do nothing"
            connection.execute(insert, [name, secrets.token_hex(32)])
            select = "select value from datasette_agent_secrets where name = ?"
            return str(connection.execute(select, [name]).fetchone()[0])

        if name not in self._secrets:
            self._secrets[name] = await self.write(ensure)
        return self._secrets[name]

    async def scrub(self) -> None:
        """Leave no copy of what has been deleted in the write-ahead log."""

        def checkpoint() -> None:
            if self._connection:
                self._connection.execute("pragma wal_checkpoint(truncate)")

        await asyncio.get_running_loop().run_in_executor(self._thread, checkpoint)

    async def close(self) -> None:
        def disconnect() -> None:
            if self._connection:
                self._connection.close()
            self._connection, self._is_durable = None, False

        await asyncio.get_running_loop().run_in_executor(self._thread, disconnect)

    def _transact(self, begin: str, work: Callable[[sqlite3.Connection], T], durable: bool = False) -> T:
        try:
            connection = self._connection = self._connection or self._connect()
            if durable != self._is_durable:
                connection.execute(f"pragma synchronous = {'full' if durable else 'normal'}")
                self._is_durable = durable
            with connection:
                connection.execute(begin)
                return work(connection)
        except (sqlite3.Error, OSError) as error:
            raise StorageError(f"The agent's history cannot be read or saved: {error}") from error

    def _connect(self) -> sqlite3.Connection:
        if self.path and not self.path.exists():
            self.path.touch(0o600)
        connection = sqlite3.connect(self.path or ":memory:", LOCK_WAIT_SECONDS, isolation_level=None)
        for _ in range(3):  # of two processes that switch at once, SQLite fails one without waiting
            with suppress(sqlite3.OperationalError):
                connection.execute("pragma journal_mode = wal")
                break
            time.sleep(0.05)
        connection.execute("pragma synchronous = normal")  # a commit survives any crash of the process
        connection.execute("pragma secure_delete = on")
        with connection:
            connection.execute("begin immediate")
            migrate(connection)
        return connection


@per_instance
def storage_of(datasette: Any) -> Storage:
    files = [database.path for database in datasette.databases.values() if not database.is_memory]
    return Storage(persistent_internal_path(datasette) or (state_file(files[0]) if files else None))
