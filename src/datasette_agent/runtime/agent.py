"""What people can do to a conversation, and the tasks that advance it. A turn belongs here, never to a request."""

import asyncio
import contextvars
import logging
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any
from weakref import WeakValueDictionary

from ..common import CHAT, encodable, encodable_json
from ..storage import StorageError, storage_of
from .briefing import Briefer
from .conversation import POLL_SECONDS, Conversation
from .dispatch import WRITE_SECONDS
from .endings import ending
from .events import Caller, Command, Event, MessageSent, Page, TurnEnded, TurnResumed, TurnStarted
from .log import LEASE_SECONDS, Deleted, LeaseLost, Log, Record
from .loop import advance
from .runs import Supervisor
from .state import State

LONGEST_MESSAGE = 200_000
LONGEST_QUEUE = 10
KEPT_CONVERSATIONS = 50
SWEEP_SECONDS = 0.5
RESUME_WITHIN = timedelta(hours=1)  # after that, the stored actor may no longer be what signing in would give
ABANDONED = "This turn was interrupted when the agent stopped running."

logger = logging.getLogger(__name__)


class Refused(Exception):
    """A request that the conversation cannot take. `details` go to an HTTP client beside the message."""

    def __init__(self, message: str, status: int = 400, **details: object) -> None:
        super().__init__(message)
        self.status, self.details = status, details


class Agent:
    def __init__(self, datasette: Any, brief: Briefer, supervisor: Supervisor) -> None:
        self.storage = storage_of(datasette)
        self.log = Log(self.storage)
        self._datasette, self._brief, self._supervisor = datasette, brief, supervisor
        self._open: WeakValueDictionary[str, Conversation] = WeakValueDictionary()
        self._recent: deque[Conversation] = deque(maxlen=KEPT_CONVERSATIONS)
        self._drivers: dict[str, asyncio.Task[None]] = {}

    async def open(self, record: Record) -> Conversation:
        conversation = self._open.get(record.id) or self._open.setdefault(record.id, Conversation(self.log, record.id))
        if conversation not in self._recent:
            self._recent.append(conversation)
        if conversation.state.head < record.head:
            await conversation.catch_up()
        return conversation

    def forget(self, conversation: Conversation) -> None:
        """Let go of a conversation that has been deleted."""
        self._open.pop(conversation.id, None)
        with suppress(ValueError):
            self._recent.remove(conversation)

    async def send(
        self,
        conversation: Conversation,
        text: str,
        caller: Caller,
        command: Command | None = None,
        page: Page | None = None,
    ) -> int:
        """Queue a message, and return its seq."""
        if not text.strip():
            raise Refused("The message is empty.")
        if len(text) > LONGEST_MESSAGE:
            raise Refused(f"The message has {len(text):,} characters; the limit is {LONGEST_MESSAGE:,}.", 413)
        command = command and Command(command.name, encodable_json(command.arguments))

        def decide(state: State) -> list[Event]:
            if len(state.queue) >= LONGEST_QUEUE:
                raise Refused(f"{LONGEST_QUEUE} messages are waiting already. Let them run, or press Stop.", 429)
            started = [] if state.turn or state.queue else [TurnStarted(state.head + 1)]
            return [MessageSent(encodable(text), caller, command, page=page), *started]

        return await self.act(conversation, decide)

    async def retry(self, conversation: Conversation, caller: Caller) -> int:
        """Go on with the last turn, after an error, a Stop or a pause."""

        def decide(state: State) -> list[Event]:
            if not state.turns or state.queue or state.turns[-1].outcome in (None, "answered"):
                raise Refused("There is nothing to retry.", 409)
            return [TurnResumed(caller)]

        return await self.act(conversation, decide)

    async def stop(self, conversation: Conversation, caller: Caller) -> bool:
        """End the running turn now, in whichever process it runs. Messages that are queued then get their turn."""
        turn, write = conversation.state.turn, conversation.write
        if write and write.cancel():  # it may have committed already, and only the tool can tell
            await asyncio.wait([write], timeout=WRITE_SECONDS)

        def decide(state: State) -> list[Event]:
            if not turn or state.turn is not turn:
                return []
            conversation.interrupt()
            return ending(turn, "stopped", "", conversation.draft, caller)

        return bool(await self.act(conversation, decide))

    async def act(self, conversation: Conversation, decide: Callable[[State], Sequence[Event]]) -> int:
        """Append what `decide` gives and see to what follows. Returns the first new seq, or 0."""
        entries = await conversation.commit(decide)
        self._wake(conversation)
        return entries[0].seq if entries else 0

    async def sweep(self) -> None:
        """Forever: take over the turns of processes that died, and expire browser tasks that nobody is watching."""
        while True:
            try:
                for identifier in await self.log.due() if self.storage.exists else ():
                    if identifier not in self._drivers and (record := await self.log.record(identifier)):
                        await self._take_over(await self.open(record))
            except StorageError as error:
                logger.warning("%s", error)
                await asyncio.sleep(LEASE_SECONDS)
            except Exception:
                logger.exception("Could not take over a turn")
            await asyncio.sleep(SWEEP_SECONDS)

    async def close(self) -> None:
        """Leave running turns in the log as they are, for the next process."""
        drivers = list(self._drivers.values())
        for driver in drivers:
            driver.cancel()
        await asyncio.gather(*drivers, return_exceptions=True)
        await self.storage.close()

    async def _take_over(self, conversation: Conversation) -> None:
        state = conversation.state
        callers = [message.caller for message in state.queue.values()] + ([state.turn.caller] if state.turn else [])
        permitted = all([await self._datasette.allowed(action=CHAT, actor=caller.actor) for caller in callers])
        recent = datetime.now(UTC) - datetime.fromisoformat(state.updated_at) < RESUME_WITHIN
        head = state.head

        def abandon(state: State) -> list[Event]:
            if (permitted and recent) or state.run or state.head != head or not state.has_work:
                return []
            events = ending(state.turn, "failed", ABANDONED, []) if state.turn else []
            return events + [e for seq in state.queue for e in (TurnStarted(seq), TurnEnded("failed", ABANDONED))]

        await self.act(conversation, abandon)

    def _wake(self, conversation: Conversation) -> None:
        if conversation.id not in self._drivers:
            # An empty context: a request's own holds its permission answers, which would outlive a revocation.
            task = asyncio.create_task(self._drive(conversation), context=contextvars.Context())
            self._drivers[conversation.id] = task

    async def _drive(self, conversation: Conversation) -> None:
        state = conversation.state
        try:
            while True:
                if await self.log.claim(conversation.id):
                    head, due_at = -1, None  # it stays due unless it comes to rest
                    try:
                        await self._observe(conversation)
                        await self._advance_under_lease(conversation)
                        head, due_at = state.head, state.due_at
                        await self._observe(conversation)
                    finally:
                        await self.log.release(conversation.id, head, due_at)
                elif not await self.log.record(conversation.id):
                    conversation.fail_followers(Deleted())
                    return
                else:
                    await asyncio.sleep(POLL_SECONDS)
                    await conversation.catch_up()
                    head = state.head
                if not state.has_work and state.head == head:
                    return
        except Exception as error:  # the sweep tries again
            logger.error("A conversation could not go on: %s", error, exc_info=not isinstance(error, StorageError))
            conversation.fail_followers(error)
        finally:
            del self._drivers[conversation.id]

    async def _observe(self, conversation: Conversation) -> None:
        if conversation.state.run:
            await self._supervisor.observe(conversation)

    async def _advance_under_lease(self, conversation: Conversation) -> None:
        loop = asyncio.get_running_loop()
        step = conversation.step = asyncio.create_task(
            advance(self._datasette, conversation, self._brief, self._supervisor)
        )
        renewed = loop.time()
        try:
            while not (await asyncio.wait([step], timeout=POLL_SECONDS))[0]:
                if loop.time() - renewed > LEASE_SECONDS / 4:
                    renewed = loop.time()
                    if not await self.log.claim(conversation.id):
                        return
                await conversation.catch_up()  # to hear of a Stop from another process
            if not step.cancelled():
                with suppress(LeaseLost):
                    step.result()
        finally:
            step.cancel()
            await asyncio.wait([step], timeout=1)
            conversation.step, conversation.draft = None, []
