"""State in PostgreSQL. Writers take turns by advisory locks, so code that is right on SQLite is right here."""

import asyncio
import logging
import time
import zlib
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

import psycopg

from ..common import Json
from ..migrations import NewerFormat, migrate
from . import jobs
from .base import CANNOT, Connection, Storage, StorageError, Unreachable
from .notices import Listener, send
from .session import Session, parameters_of

CONNECTIONS = 4
OUTCOME_SECONDS = 3  # for learning what became of a commit
UNREACHABLE = f"{CANNOT}: PostgreSQL cannot be reached. Try again shortly; the log has the reason."
UNCERTAIN = "PostgreSQL was lost while the agent's history was being saved. Reload to see whether it was."
_OURS = 0x64736167  # the first half of our advisory locks' keys

logger = logging.getLogger(__name__)


class _Stale(Exception):
    """The connection had broken, and nothing was committed."""


def _begin_write(about: str | None) -> str:
    everything = f"pg_advisory_xact_lock{'' if about is None else '_shared'}({_OURS}, 0)"
    key = zlib.crc32((about or "").encode(errors="replace")) >> 1 | 1
    return f"begin; select {everything}; select pg_current_xact_id(), pg_advisory_xact_lock({_OURS}, {key})"


class PostgresStorage(Storage):
    def __init__(self, url: str) -> None:
        super().__init__()
        self.shared = self
        self.parameters = parameters_of(url)
        self._threads = ThreadPoolExecutor(CONNECTIONS, "agent-state")
        self._idle: deque[Session] = deque()
        self._listener: Listener | None = None
        self._is_migrated = False
        self._lost_at: float | None = None  # when PostgreSQL last failed to answer, unless it has since

    @property
    def place(self) -> str:
        host, port, name = (self.parameters.get(key) or "" for key in ("host", "port", "dbname"))
        return f"PostgreSQL at {host or 'localhost'}{port and f':{port}'}/{name}"

    @property
    def exists(self) -> bool:
        return True

    @property
    def is_listening(self) -> bool:
        return bool(self._listener and self._listener.is_connected)

    def listen(self, hear: Callable[[Json], None], on_connect: Callable[[], None]) -> None:
        self._listener = self._listener or Listener(self.parameters, self.process, hear, on_connect)

    async def notify(self, notices: list[Json]) -> None:
        await asyncio.wrap_future(self._submit(lambda session: send(session, self.process, notices)))

    def enqueue(self, connection: Connection, conversation: str, priority: int) -> None:
        assert isinstance(connection, Session)
        jobs.enqueue(connection, conversation, priority)

    async def has_workers(self) -> bool:
        return await self.read(jobs.has_workers)

    async def scrub(self) -> None:
        """Deleted rows stay until PostgreSQL's own vacuum."""

    async def close(self) -> None:
        if self._listener:
            self._listener.stop()
        self._listener = None
        self._drop_idle()

    async def read[T](self, work: Callable[[Connection], T]) -> T:
        def transact(session: Session) -> T:
            session.script("begin isolation level repeatable read read only")
            result = work(session)
            session.script("commit")
            return result

        return await asyncio.wrap_future(self._submit(transact))

    async def write[T](self, work: Callable[[Connection], T], *, about: str | None = None) -> T:
        return await asyncio.wrap_future(self._write(work, about))

    def wait_for[T](self, work: Callable[[Connection], T], *, about: str, durable: bool = False) -> T:
        return self._write(work, about).result()

    def _write[T](self, work: Callable[[Connection], T], about: str | None) -> Future[T]:
        def transact(session: Session) -> T:
            transaction, _ = session.script(_begin_write(about)).fetchone()
            result = work(session)
            try:
                session.script("commit")
            except psycopg.Error:
                if not (session.raw.broken or session.raw.is_silent) or not self._was_committed(transaction):
                    raise
            return result

        return self._submit(transact)

    def _was_committed(self, transaction: str) -> bool:
        """The answer to a commit was lost. Doing the work again could do it twice, so ask."""
        until = time.monotonic() + OUTCOME_SECONDS
        while time.monotonic() < until:
            with suppress(psycopg.Error), (session := Session(self.parameters)).raw:
                (status,) = session.execute("select pg_xact_status(?)", [transaction]).fetchone()
                if status != "in progress":
                    return bool(status == "committed")
            time.sleep(0.2)
        raise Unreachable(UNCERTAIN)

    def _submit[T](self, use: Callable[[Session], T]) -> Future[T]:
        asked_at = time.monotonic()

        def run() -> T:
            if (self._lost_at or 0) > asked_at:  # or each in the queue would wait out a timeout of its own
                raise Unreachable(UNREACHABLE)
            try:
                with suppress(_Stale):
                    return self._attempt(use)
                return self._attempt(use)
            except _Stale as error:
                raise self._lost(error) from None
            except NewerFormat as error:
                raise StorageError(f"{CANNOT}: {error}") from None

        return self._threads.submit(run)

    def _attempt[T](self, use: Callable[[Session], T]) -> T:
        session = self._session()
        try:
            if not self._is_migrated:
                self._migrate(session)
            return use(session)
        except psycopg.Error as error:
            if session.raw.is_silent:
                raise self._lost(f"no answer ({error})") from None
            if session.raw.broken:
                self._drop_idle()
                raise _Stale(error) from None
            raise StorageError(f"{CANNOT}: {error.diag.message_primary or error}") from None
        finally:
            self._put_back(session)

    def _session(self) -> Session:
        with suppress(IndexError):
            return self._idle.pop()
        try:
            session = Session(self.parameters)
        except psycopg.Error as error:
            raise self._lost(error) from None
        if self._lost_at:
            self._lost_at = None
            logger.warning("%s can be reached again", self.place)
        return session

    def _put_back(self, session: Session) -> None:
        raw, status = session.raw, psycopg.pq.TransactionStatus
        if raw.pgconn.transaction_status in (status.INTRANS, status.INERROR):
            with suppress(psycopg.Error):
                session.script("rollback")
        if raw.pgconn.transaction_status == status.IDLE:
            self._idle.append(session)
        else:
            raw.close()

    def _drop_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().raw.close()

    def _lost(self, reason: object) -> Unreachable:
        """The reason names hosts and users, so it goes to the log, once, and not to visitors."""
        if not self._lost_at:
            logger.error("%s cannot be reached: %s", self.place, " ".join(str(reason).split()))
        self._lost_at = time.monotonic()
        self._drop_idle()
        return Unreachable(UNREACHABLE)

    def _migrate(self, session: Session) -> None:
        if (encoding := session.raw.info.parameter_status("server_encoding")) not in ("UTF8", "SQL_ASCII"):
            raise StorageError(f"{CANNOT}: the database's encoding is {encoding}, and must be UTF8")
        session.script(_begin_write(None))
        migrate(session)
        jobs.create_tables(session)
        session.script("commit")
        self._is_migrated = True
