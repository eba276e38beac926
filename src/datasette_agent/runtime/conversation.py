"""One conversation as this process knows it: its state, the reply that is arriving, and who is listening."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing, suppress

from .events import Chunk, Entry, Event, Replied, TurnEnded, TurnStarted
from .history import History
from .log import Conflict, Log
from .state import KEPT_TURNS, State

POLL_SECONDS = 0.25  # how often a follower looks for what other processes have added
GATHER_SECONDS = 0.03  # chunks that come closer together than this are sent as one
Update = Entry | Chunk


class _Inbox:
    def __init__(self, draft: list[Chunk]) -> None:
        self.items: list[Update] = list(draft)
        self.filled = asyncio.Event()
        self.error: Exception | None = None


class Conversation:
    def __init__(self, log: Log, identifier: str) -> None:
        self.id = identifier
        self.state = State()
        self.history = History()
        self.context_tokens: dict[str, int] = {}  # by model, learnt from refusals, which may be passing faults
        self.draft: list[Chunk] = []
        self.step: asyncio.Task[None] | None = None  # the loop, while it runs in this process
        self.write: asyncio.Task[None] | None = None  # the latest call to a tool that writes
        self.reported_expiry = 0  # the seq up to which a client has been told of expired tasks
        self._log = log
        self._lock = asyncio.Lock()
        self._inboxes: set[_Inbox] = set()

    async def catch_up(self) -> None:
        async with self._lock:
            await self._catch_up()

    async def commit(self, decide: Callable[[State], Sequence[Event]], *, leased: bool = False) -> list[Entry]:
        """Append what `decide` makes of the state. If another process got in first, it decides again."""
        async with self._lock:
            while events := decide(self.state):
                try:
                    entries = await self._log.append(self.id, self.state.head, events, leased=leased)
                except Conflict:
                    await self._catch_up()
                else:
                    self._take_in(entries)
                    return entries
            return []

    def interrupt(self) -> None:
        if self.step:
            self.step.cancel()

    def publish(self, chunk: Chunk) -> None:
        if chunk.kind == "restart":
            self.draft.clear()
        self.draft.append(chunk)
        self._deliver(chunk)

    def fail_followers(self, error: Exception) -> None:
        """For a failure that could not be written to the log."""
        for inbox in self._inboxes:
            inbox.error = error
            inbox.filled.set()

    async def follow(self, after: int) -> AsyncGenerator[list[Update]]:
        """Everything since the seq `after`, in batches, until the conversation comes to rest.

        An empty batch means that nothing has happened for a moment.
        """
        inbox, head = _Inbox(self.draft), self.state.head
        self._inboxes.add(inbox)
        try:
            while after < head:
                stored = await self._log.entries(self.id, after, head + 1, limit=200)
                yield list(stored)
                after = stored[-1].seq
            while inbox.items or self.state.has_work:
                if not inbox.items:
                    await self._wait(inbox)
                batch, inbox.items = inbox.items, []
                yield _merged([item for item in batch if isinstance(item, Chunk) or item.seq > after])
                if batch and isinstance(batch[-1], Chunk):
                    await self._gather(inbox)
        finally:
            self._inboxes.discard(inbox)

    async def follow_turn(self, seq: int) -> AsyncGenerator[list[Update]]:
        """Like `follow`, for the one turn that the event `seq` queues or resumes, until it ends or waits."""
        begun = False
        async with aclosing(self.follow(seq - 1)) as batches:
            async for batch in batches:
                own: list[Update] = []
                for update in batch:
                    event = update.event if isinstance(update, Entry) else None
                    is_resumption = isinstance(update, Entry) and update.seq == seq and update.event.type != "message"
                    if begun := begun or is_resumption or event == TurnStarted(seq):
                        own.append(update)
                    if begun and isinstance(event, TurnEnded):
                        yield own
                        return
                yield own

    async def _wait(self, inbox: _Inbox) -> None:
        if not inbox.error and not await _is_filled(inbox, POLL_SECONDS):
            await self.catch_up()
        if inbox.error:
            raise inbox.error

    async def _gather(self, inbox: _Inbox) -> None:
        """Let chunks pile up for a moment, but never keep an entry waiting."""
        until = time.monotonic() + GATHER_SECONDS
        while not any(isinstance(item, Entry) for item in inbox.items[-1:]) and time.monotonic() < until:
            await _is_filled(inbox, until - time.monotonic())

    async def _catch_up(self) -> None:
        head = self.state.head
        entries = await (self._log.entries(self.id, head) if head else self._log.latest(self.id, KEPT_TURNS))
        self._take_in(entries)
        if any(isinstance(entry.event, TurnEnded) for entry in entries):
            self.interrupt()  # another process has stopped the turn

    def _take_in(self, entries: list[Entry]) -> None:
        for entry in entries:
            self.state.apply(entry)
            if isinstance(entry.event, Replied | TurnEnded):
                self.draft = []
            self._deliver(entry)

    def _deliver(self, update: Update) -> None:
        for inbox in self._inboxes:
            if not inbox.items or isinstance(update, Entry):
                inbox.filled.set()
            inbox.items.append(update)


async def _is_filled(inbox: _Inbox, seconds: float) -> bool:
    inbox.filled.clear()
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await inbox.filled.wait()
    return inbox.filled.is_set()


def _merged(updates: list[Update]) -> list[Update]:
    merged: list[Update] = []
    for update in updates:
        last = merged[-1] if merged else None
        if (
            isinstance(update, Chunk)
            and isinstance(last, Chunk)
            and (last.kind, last.call) == (update.kind, update.call)
            and update.kind not in ("call", "restart")
        ):
            merged[-1] = Chunk(last.kind, last.text + update.text, last.call)
        else:
            merged.append(update)
    return merged
