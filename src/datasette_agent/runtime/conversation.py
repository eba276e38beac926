"""One conversation as this process knows it: its state, the reply that is arriving, and who is listening."""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing, suppress

from ..common import new_id
from ..storage import StorageError
from .events import Chunk, Entry, Event, Replied, TurnEnded, TurnStarted
from .history import History
from .log import END, Conflict, Log
from .state import KEPT_TURNS, State

POLL_SECONDS = 0.25  # how often a follower looks for what other processes have added
GATHER_SECONDS = 0.03  # chunks that come closer together than this are sent as one
MOVED = "The reply was interrupted. Starting again…"
Update = Entry | Chunk


class Peers:
    """Other processes that share the log. On one machine they are told nothing, and poll; see peers.py for many."""

    @property
    def trusted_seconds(self) -> float:
        """For how long no news may be taken to mean that nothing has happened."""
        return 0

    def changed(self, conversation: Conversation, *, by_holder: bool) -> None:
        pass

    def watch(self, conversation: Conversation, *, at_once: bool = False) -> None:
        pass


class _Inbox:
    def __init__(self, draft: list[Chunk]) -> None:
        self.items: list[Update] = list(draft)
        self.filled = asyncio.Event()
        self.error: Exception | None = None


class Conversation:
    def __init__(self, log: Log, identifier: str, peers: Peers) -> None:
        self.id = identifier
        self.state = State()
        self.history = History()
        self.context_tokens: dict[str, int] = {}  # by model, learnt from refusals, which may be passing faults
        self.draft: list[Chunk] = []
        self.draft_id: str | None = None
        self.is_void = False  # the log has lost events that we had seen
        self.after_step: Callable[[], Awaitable[None]] | None = None  # may raise `LeaseLost`, to end the loop there
        self.step: asyncio.Task[None] | None = None  # the loop, while it runs in this process
        self.write: asyncio.Task[None] | None = None  # the latest call to a tool that writes
        self.reported_expiry = 0  # the seq up to which a client has been told of expired tasks
        self._log, self._peers = log, peers
        self._lock = asyncio.Lock()
        self._inboxes: set[_Inbox] = set()
        self._sent: list[Entry] = []  # what a request appended last, which its stream would read straight back
        self._current_at = 0.0
        self._replied_at = 0  # the seq that ended the last draft
        self._is_mirror = False  # the draft is a copy of another process's

    @property
    def is_followed(self) -> bool:
        return bool(self._inboxes)

    async def catch_up(self, head: int = END) -> None:
        """Read what is new in the log, unless we have it up to `head` already."""
        async with self._lock:
            if self.state.head < head:
                await self._catch_up()

    async def poll(self) -> None:
        if time.monotonic() - self._current_at >= self._peers.trusted_seconds:
            await self.catch_up()

    async def commit(self, decide: Callable[[State], Sequence[Event]], *, leased: bool = False) -> list[Entry]:
        """Append what `decide` makes of the state. If another process got in first, it decides again."""
        entries: list[Entry] = []
        async with self._lock:
            while not entries and (events := decide(self.state)):
                head = self.state.head
                try:
                    entries = await self._log.append(self.id, head, events, leased=leased)
                except Conflict:
                    await self._catch_up()
                    if self.state.head == head:
                        self.is_void = True
                        raise StorageError("The agent's history has gone back to a backup. Reload the page.") from None
                else:
                    self._sent = [] if leased else entries
                    self._take_in(entries)
                    self._peers.changed(self, by_holder=leased)
        if leased and self.after_step and not self.running_calls:
            await self.after_step()
        return entries

    @property
    def running_calls(self) -> bool:
        return any(call.status == "running" for call in self.state.turn.open_calls) if self.state.turn else False

    def interrupt(self) -> None:
        if self.step:
            self.step.cancel()

    def publish(self, chunk: Chunk) -> None:
        if chunk.kind == "restart" or not self.draft:
            self.draft, self.draft_id, self._is_mirror = [], new_id(), False
        self.draft.append(chunk)
        self._deliver(chunk)
        self._peers.changed(self, by_holder=True)

    def mirror(self, head: int, draft_id: str, start: int, chunks: list[Chunk]) -> bool:
        """Take chunks from the process that has the turn, where the log stood at `head`. False: some are missing."""
        if self.step or head < self._replied_at:
            return True
        if start > (len(self.draft) if draft_id == self.draft_id else 0):
            return False
        if draft_id != self.draft_id:
            self.drop_draft(withdraw=chunks[0].kind != "restart")
            self.draft_id, self._is_mirror = draft_id, True
        for chunk in chunks[len(self.draft) - start :]:
            self.draft.append(chunk)
            self._deliver(chunk)
        return True

    def drop_draft(self, *, withdraw: bool = False) -> None:
        if withdraw and self.draft:
            self._deliver(Chunk("restart", MOVED))
        self.draft, self.draft_id, self._is_mirror = [], None, False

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
        if self.state.has_work:
            self._peers.watch(self, at_once=True)
        try:
            while after < head:
                is_known = self._sent and (self._sent[0].seq, self._sent[-1].seq) == (after + 1, head)
                stored = self._sent if is_known else await self._log.entries(self.id, after, head + 1, limit=200)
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
        self._peers.watch(self)
        if not inbox.error and not await _is_filled(inbox, POLL_SECONDS):
            await self.poll()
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
        self._current_at = time.monotonic()
        for entry in entries:
            self.state.apply(entry)
            if isinstance(entry.event, Replied) and self._is_mirror:
                self._complete_mirror(entry.event)
            if isinstance(entry.event, Replied | TurnEnded):
                self._replied_at = entry.seq
                self.drop_draft()
            self._deliver(entry)

    def _complete_mirror(self, reply: Replied) -> None:
        """A stored reply overtakes its last chunks, and a stream must still add up to it."""
        for kind in ("reasoning", "text"):
            seen = "".join(chunk.text for chunk in self.draft if chunk.kind == kind)
            whole = reply.text(kind)
            if not whole.startswith(seen) and not seen.startswith(whole):  # Stop may keep less than was seen
                self.drop_draft(withdraw=True)
            elif seen and (rest := whole[len(seen) :]):
                self._deliver(Chunk(kind, rest))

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
