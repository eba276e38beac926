"""What processes on several machines tell each other. The log is the truth: a lost notice costs only time."""

import asyncio
import contextvars
import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import astuple, dataclass
from weakref import WeakKeyDictionary

from ..common import Json
from ..storage import Shared, Unreachable
from .conversation import GATHER_SECONDS, Conversation, Peers
from .events import Caller, Chunk

WATCH_SECONDS = 2  # how often a follower says that it is still there, and reads the log in case it missed a notice
Stopper = Callable[[Conversation, Caller], Awaitable[object]]

logger = logging.getLogger(__name__)


@dataclass
class _Exchange:
    """Where our exchange with others about a conversation stands."""

    watched_at: float = 0
    draft: str | None = None
    chunks: int = 0
    stopping: asyncio.Task[None] | None = None


class Relay(Peers):
    """A turn's progress goes out only while someone on another machine follows it."""

    def __init__(self, shared: Shared, conversations: Mapping[str, Conversation], stop: Stopper) -> None:
        self._shared, self._open, self._stop = shared, conversations, stop
        self._watched_until: dict[str, float] = {}
        self._exchanges: WeakKeyDictionary[Conversation, _Exchange] = WeakKeyDictionary()
        self._changed: set[Conversation] = set()
        self._outbox: list[Json] = []
        self._sender: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._is_closed = False

    @property
    def trusted_seconds(self) -> float:
        return WATCH_SECONDS if self._shared.is_listening else 0

    def listen(self) -> None:
        if not self._is_closed:
            self._shared.listen(self._hear, self._make_up_for_silence)

    async def close(self) -> None:
        self._is_closed = True
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=1)

    def changed(self, conversation: Conversation, *, by_holder: bool) -> None:
        if not by_holder or self._watched_until.get(conversation.id, 0) > time.monotonic():
            self._changed.add(conversation)
            self._send()

    def watch(self, conversation: Conversation, *, at_once: bool = False) -> None:
        exchange = self._exchanges.setdefault(conversation, _Exchange())
        if not conversation.step and (at_once or time.monotonic() - exchange.watched_at > WATCH_SECONDS):
            exchange.watched_at = time.monotonic()
            has = {"head": conversation.state.head, "draft": conversation.draft_id, "chunks": len(conversation.draft)}
            self._send({"type": "watch", "conversation": conversation.id, **has})

    def ask_to_stop(self, conversation: Conversation, turn: int, caller: Caller) -> None:
        self._send({"type": "stop", "conversation": conversation.id, "turn": turn, "caller": vars(caller)})

    def _hear(self, notice: Json) -> None:
        if notice["type"] == "watch":  # noted even so, since the turn may come here next
            moment = time.monotonic()
            self._watched_until.pop(notice["conversation"], None)  # to keep them in order of expiry
            self._watched_until[notice["conversation"]] = moment + 3 * WATCH_SECONDS
            while self._watched_until[oldest := next(iter(self._watched_until))] < moment:
                del self._watched_until[oldest]
        if self._is_closed or not (conversation := self._open.get(notice["conversation"])):
            return
        turn = conversation.state.turn
        if notice["type"] == "watch":
            self._bring_up_to_date(conversation, notice)
        elif notice["type"] == "changed" and (conversation.step or conversation.is_followed):
            self._start(self._take_in(conversation, notice))
        elif notice["type"] == "stop" and conversation.step and turn and turn.seq == notice["turn"]:
            exchange = self._exchanges.setdefault(conversation, _Exchange())
            if not exchange.stopping or exchange.stopping.done():  # the request is repeated until the turn ends
                exchange.stopping = self._start(self._stop(conversation, Caller(**notice["caller"])))

    def _bring_up_to_date(self, conversation: Conversation, follower: Json) -> None:
        exchange = self._exchanges.setdefault(conversation, _Exchange())
        exchange.chunks = min(exchange.chunks, follower["chunks"] if follower["draft"] == exchange.draft else 0)
        if conversation.step or conversation.state.head > follower["head"]:
            self.changed(conversation, by_holder=False)

    async def _take_in(self, conversation: Conversation, notice: Json) -> None:
        await conversation.catch_up(notice["head"])
        chunks = [Chunk(*fields) for fields in notice["chunks"]]
        if chunks and not conversation.mirror(notice["head"], notice["draft"], notice["start"], chunks):
            self.watch(conversation, at_once=True)

    def _make_up_for_silence(self) -> None:
        for conversation in list(self._open.values()):
            if conversation.is_followed:
                self.watch(conversation, at_once=True)

    def _progress(self, conversation: Conversation) -> Json:
        exchange, draft = (
            self._exchanges.setdefault(conversation, _Exchange()),
            conversation.draft if conversation.step else [],
        )
        start = exchange.chunks if exchange.draft == conversation.draft_id else 0
        exchange.draft, exchange.chunks = conversation.draft_id, len(draft)
        piece = {"draft": exchange.draft, "start": start, "chunks": [astuple(chunk) for chunk in draft[start:]]}
        return {"type": "changed", "conversation": conversation.id, "head": conversation.state.head, **piece}

    def _send(self, *notices: Json) -> None:
        self._outbox += notices
        if not self._sender or self._sender.done():
            self._sender = self._start(self._drain())

    async def _drain(self) -> None:
        """Apart from the appends: a transaction that notifies waits for every other that does to reach the disk."""
        while self._outbox or self._changed:
            notices, self._outbox, self._changed = [*self._outbox, *map(self._progress, self._changed)], [], set()
            await self._shared.notify(notices)
            await asyncio.sleep(GATHER_SECONDS)

    def _start(self, work: Awaitable[object]) -> asyncio.Task[None]:
        async def run() -> None:
            try:
                await work
            except Unreachable:
                pass  # followers meet it themselves
            except Exception:
                logger.exception("A notice between machines was lost")

        task = asyncio.create_task(run(), context=contextvars.Context())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task
