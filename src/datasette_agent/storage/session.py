"""A connection to PostgreSQL on which nobody waits for long: not we for the server, nor others for us."""

import time
from collections.abc import Iterable, Iterator
from typing import Any

import psycopg
from datasette.utils import StartupError
from psycopg.conninfo import conninfo_to_dict

from ..common import PLUGIN, Json
from ..settings import ADDRESS_FORM
from .base import Values
from .dialect import loaded, stored, translated

ANSWER_SECONDS = 10
BATCH_CHARACTERS = 1_000_000
# The server ends the transaction of a process that is paused, well before those who wait for its locks give up.
_SESSION = """set idle_in_transaction_session_timeout = '4s'; set statement_timeout = '8s';
              set tcp_user_timeout = '10s'; set default_transaction_isolation = 'read committed'"""
_DEFAULTS = {
    "application_name": PLUGIN,
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 10_000,
}


def parameters_of(url: str) -> Json:
    try:
        given = conninfo_to_dict(url)
    except psycopg.Error, UnicodeError:  # its message quotes the address
        given = None
    # A port that is no number is the password of an address that has lost its host.
    if given is None or str(given.get("port") or "").strip("0123456789,"):
        raise StartupError(f"Invalid setting plugins.{PLUGIN}.state_url: {ADDRESS_FORM}")
    return _DEFAULTS | given | {"client_encoding": "utf8"}


class Impatient(psycopg.Connection[Any]):
    """libpq limits only the time to connect, and a server that hangs would hold a thread for ever."""

    is_silent = False

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        started = time.monotonic()
        try:
            return super().wait(gen, interval, ANSWER_SECONDS if timeout is None else timeout)
        except psycopg.Error:
            self.is_silent = time.monotonic() - started >= ANSWER_SECONDS
            raise


class Rows:
    def __init__(self, cursor: psycopg.Cursor[Any]) -> None:
        self.rowcount = cursor.rowcount
        self._rows = (tuple(map(loaded, row)) for row in (cursor.fetchall() if cursor.rownumber is not None else ()))

    def __iter__(self) -> Iterator[Any]:
        return self._rows

    def fetchone(self) -> Any:
        return next(self._rows, None)

    def fetchall(self) -> list[Any]:
        return list(self._rows)


class Session:
    """Values are bound on our side, so that, as in SQLite, `? is null` needs no type."""

    def __init__(self, parameters: Json) -> None:
        self.raw = Impatient.connect(**parameters, autocommit=True, prepare_threshold=None)
        self._cursor = psycopg.ClientCursor(self.raw)
        self.script(_SESSION)

    def execute(self, sql: str, values: Values = (), /) -> Rows:
        return Rows(self._cursor.execute(translated(sql), stored(values)))

    def executemany(self, sql: str, rows: Iterable[Values], /) -> None:
        batch, size = [], 0
        for values in rows:
            batch.append(self._cursor.mogrify(translated(sql), stored(values)))
            if (size := size + len(batch[-1])) > BATCH_CHARACTERS:
                self.script(";".join(batch))
                batch, size = [], 0
        if batch:
            self.script(";".join(batch))

    def script(self, sql: str) -> Rows:
        """PostgreSQL's own SQL, in one round trip. Gives the rows of the last statement."""
        self._cursor.execute(sql)
        while self._cursor.nextset():
            pass
        return Rows(self._cursor)
