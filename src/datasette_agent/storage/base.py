"""What the rest of the code may assume of storage, whichever database is behind it."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from ..common import Json, new_id

Values = Sequence[Any] | Mapping[str, Any]
CANNOT = "The agent's history cannot be read or saved"


class StorageError(Exception):
    """Our own state cannot be read or written."""

    status = 503


class Unreachable(StorageError):
    """The database's server does not answer, for now."""


class Cursor(Protocol):
    @property
    def rowcount(self) -> int: ...
    def fetchone(self) -> Any: ...
    def fetchall(self) -> list[Any]: ...
    def __iter__(self) -> Iterator[Any]: ...


class Connection(Protocol):
    """One transaction. Its SQL must suit both SQLite and PostgreSQL, with `?` or `:name` for values.

    `clock()` is the database's time in seconds, on which all machines agree.
    """

    def execute(self, sql: str, values: Values = ..., /) -> Cursor: ...
    def executemany(self, sql: str, rows: Iterable[Values], /) -> object: ...


class Shared(Protocol):
    """What a database that several machines share adds: notices between them, and a queue for workers."""

    @property
    def is_listening(self) -> bool: ...

    def listen(self, hear: Callable[[Json], None], on_connect: Callable[[], None]) -> None:
        """Notices that are sent while the connection is down are lost."""

    async def notify(self, notices: list[Json]) -> None:
        """Tell every other process that listens."""

    def enqueue(self, connection: Connection, conversation: str, priority: int) -> None:
        """Have a worker advance a conversation, if this transaction commits."""

    async def has_workers(self) -> bool: ...


class Storage(ABC):
    path: Path | None = None  # of a SQLite file
    shared: Shared | None = None

    def __init__(self) -> None:
        self.process = new_id()  # the name in which this process holds leases
        self._secrets: dict[str, str] = {}

    @property
    def is_temporary(self) -> bool:
        return not (self.path or self.shared)

    @property
    @abstractmethod
    def place(self) -> str:
        """Where the state is, for the log."""

    @property
    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    async def read[T](self, work: Callable[[Connection], T]) -> T: ...

    @abstractmethod
    async def write[T](self, work: Callable[[Connection], T], *, about: str | None = None) -> T:
        """Writers take turns, across all processes. `work` is run again if its connection breaks before the commit.

        One that says what it is `about` may run beside those that are about something else.
        """

    @abstractmethod
    def wait_for[T](self, work: Callable[[Connection], T], *, about: str, durable: bool = False) -> T:
        """A write from another thread, which blocks. A durable one, and all before it, survive a power cut too."""

    async def secret(self, name: str) -> str:
        """A random key that outlives restarts, as Datasette's own secret by default does not."""

        def ensure(connection: Connection) -> str:
            insert = "insert into datasette_agent_secrets values (?, ?) on conflict do nothing"
            connection.execute(insert, [name, secrets.token_hex(32)])
            select = "select value from datasette_agent_secrets where name = ?"
            return str(connection.execute(select, [name]).fetchone()[0])

        if name not in self._secrets:
            self._secrets[name] = await self.write(ensure, about="secrets")
        return self._secrets[name]

    @abstractmethod
    async def scrub(self) -> None:
        """Leave no copy of what has been deleted, as far as the database lets us."""

    @abstractmethod
    async def close(self) -> None: ...
