"""Messages between processes, by LISTEN and NOTIFY."""

import asyncio
import json
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import psycopg

from ..common import Json
from .session import Session

CHANNEL = "datasette_agent"
PIECE = 7_900  # a payload holds 8,000 bytes
RECONNECT_SECONDS = 0.5
PING_SECONDS = 5


def send(session: Session, sender: str, notices: list[Json]) -> None:
    """One statement's notifications arrive together and in order. The count keeps equal pieces from being merged."""
    text = json.dumps(notices, separators=(",", ":"))
    pieces = [text[start : start + PIECE] for start in range(0, len(text), PIECE)]
    payloads = [f"{sender} {len(pieces) - number} {piece}" for number, piece in enumerate(pieces, 1)]
    session.execute("select pg_notify(?, payload) from unnest(?::text[]) as payload", [CHANNEL, payloads])


class Listener:
    """A thread that keeps a connection, and passes what others say to the event loop."""

    def __init__(self, parameters: Json, me: str, hear: Callable[[Json], None], on_connect: Callable[[], None]) -> None:
        self.is_connected = False
        self._parameters, self._me, self._hear, self._on_connect = parameters, me, hear, on_connect
        self._loop, self._stopped = asyncio.get_running_loop(), threading.Event()
        threading.Thread(target=self._run, name="agent-notices", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def _run(self) -> None:
        while not self._stopped.is_set() and not self._loop.is_closed():
            # Whoever next uses storage reports an outage. RuntimeError: the event loop has closed.
            with suppress(psycopg.Error, RuntimeError):
                session = Session(self._parameters)
                try:
                    self._listen(session)
                finally:
                    self.is_connected = False
                    session.raw.close()
            self._stopped.wait(RECONNECT_SECONDS)

    def _listen(self, session: Session) -> None:
        session.script(f"listen {CHANNEL}")
        self.is_connected, pinged_at = True, time.monotonic()
        self._loop.call_soon_threadsafe(self._on_connect)
        pieces: list[str] = []
        while not self._stopped.is_set():
            for notification in session.raw.notifies(timeout=RECONNECT_SECONDS):
                with suppress(ValueError):  # not one of ours
                    sender, to_come, piece = notification.payload.split(" ", 2)
                    pieces.append(piece)
                    if to_come == "0":
                        text, pieces = "".join(pieces), []
                        for notice in json.loads(text) if sender != self._me else ():
                            self._loop.call_soon_threadsafe(self._hear, notice)
            if time.monotonic() - pinged_at > PING_SECONDS:  # a dead connection is as quiet as a healthy one
                session.script("select")
                pinged_at = time.monotonic()
