"""What people can do to a conversation, and the tasks that advance it. A turn belongs here, never to a request."""

import asyncio
import contextvars
import logging
import time
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any
from weakref import WeakValueDictionary

from ..common import CHAT, encodable, encodable_json
from ..storage import StorageError, Unreachable, storage_of
from .briefing import Briefer
from .conversation import POLL_SECONDS, Conversation, Peers
from .dispatch import WRITE_SECONDS
from .endings import ending
from .events import Caller, Command, Event, MessageSent, Page, TurnEnded, TurnResumed, TurnStarted
from .log import LEASE_SECONDS, Deleted, Lease, LeaseLost, Log, Record
from .loop import advance
from .peers import Relay
from .runs import Supervisor
from .state import Call, State, Turn

LONGEST_MESSAGE = 200_000
LONGEST_QUEUE = 10
KEPT_CONVERSATIONS = 50
SWEEP_SECONDS = 0.5
RESUME_WITHIN = timedelta(hours=1)  # after that, the stored actor may no longer be what signing in would give
ABANDONED = "This turn was interrupted when the agent stopped running."
OwnedElsewhere = Callable[[Any, str, Call], Awaitable[str | None]]

logger = logging.getLogger(__name__)


class Refused(Exception):
    """A request that the conversation cannot take. `details` go to an HTTP client beside the message."""

    def __init__(self, message: str, status: int = 400, **details: object) -> None:
        super().__init__(message)
        self.status, self.details = status, details


class _HandOver(LeaseLost):
    """The next step is another process's: that of the owner of `database` or, with none, any."""

    def __init__(self, database: str | None = None) -> None:
        self.database = database


class Agent:
    def __init__(self, datasette: Any, brief: Briefer, supervisor: Supervisor, owned_elsewhere: OwnedElsewhere) -> None:
        self.storage = storage_of(datasette)
        self.log = Log(self.storage)
        self.is_worker = False  # it takes no chats
        self.is_leaving = False  # it ends the steps that are under way, and starts no more
        self._datasette, self._brief, self._supervisor = datasette, brief, supervisor
        self._owned_elsewhere, self._is_sweeping = owned_elsewhere, False
        self._open: WeakValueDictionary[str, Conversation] = WeakValueDictionary()
        self._recent: deque[Conversation] = deque(maxlen=KEPT_CONVERSATIONS)
        self._drivers: dict[str, asyncio.Task[bool]] = {}
        self._relay = Relay(self.storage.shared, self._open, self.stop) if self.storage.shared else None

    async def open(self, record: Record) -> Conversation:
        if self._relay:
            self._relay.listen()
        conversation = self._open.get(record.id)
        if not conversation or conversation.is_void:
            conversation = self._open[record.id] = Conversation(self.log, record.id, self._relay or Peers())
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
        if turn and await self._stopped_by_holder(conversation, turn, caller):
            return True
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

    async def drive(self, conversation: Conversation) -> bool:
        """Advance a conversation until it rests or is another process's. False after a failure."""
        while earlier := self._driver_of(conversation.id):
            await asyncio.wait([earlier])
        return await self._wake(conversation)

    async def sweep(self) -> None:
        """Until we leave: take over the turns of processes that died, and expire browser tasks that nobody watches."""
        self._is_sweeping = True
        if self._relay:
            self._relay.listen()
        while not self.is_leaving:
            try:
                due = await self.log.due(self._owned, only_runs=self.is_worker) if self.storage.exists else ()
                for identifier in due:
                    if not self._driver_of(identifier) and (record := await self.log.record(identifier)):
                        await self._take_over(await self.open(record))
            except Unreachable:
                pass  # storage has said so, once
            except StorageError as error:
                logger.warning("%s", error)
                await asyncio.sleep(LEASE_SECONDS)
            except Exception:
                logger.exception("Could not take over a turn")
            await asyncio.sleep(SWEEP_SECONDS)

    async def close(self) -> None:
        """Leave running turns in the log as they are, for the next process."""
        self.is_leaving = True
        drivers = list(self._drivers.values())
        for driver in drivers:
            driver.cancel()
        await asyncio.gather(*drivers, return_exceptions=True)
        if self._relay:
            await self._relay.close()
        await self.storage.close()

    @property
    def _owned(self) -> list[str]:
        """The databases that other machines may leave to us to change."""
        databases = self._datasette.databases.items() if self._relay else ()
        return [name for name, database in databases if database.is_mutable and not database.is_memory]

    async def _stopped_by_holder(self, conversation: Conversation, turn: Turn, caller: Caller) -> bool:
        """Only the process that runs a turn has its text so far, and can tell whether a write went through."""
        started = time.monotonic()
        while self._relay and not turn.outcome and not conversation.step:
            is_overdue = time.monotonic() - started > (WRITE_SECONDS if conversation.running_calls else 1)
            if is_overdue or not await self.log.is_held_elsewhere(conversation.id):
                await conversation.catch_up()
                break
            self._relay.ask_to_stop(conversation, turn.seq, caller)
            await asyncio.sleep(POLL_SECONDS / 2)
            await conversation.catch_up()
        return turn.outcome == "stopped"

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

    def _driver_of(self, conversation: str) -> asyncio.Task[bool] | None:
        """One that was cancelled before it began has not removed itself."""
        return driver if (driver := self._drivers.get(conversation)) and not driver.done() else None

    def _wake(self, conversation: Conversation) -> asyncio.Task[bool]:
        if not self._driver_of(conversation.id):
            # An empty context: a request's own holds its permission answers, which would outlive a revocation.
            task = asyncio.create_task(self._drive(conversation), context=contextvars.Context())
            self._drivers[conversation.id] = task
        return self._drivers[conversation.id]

    async def _drive(self, conversation: Conversation) -> bool:
        state = conversation.state
        try:
            while True:
                if (self.is_leaving or self.is_worker) and not (state.run and self._relay):
                    return True  # it stays due, for a server
                is_for_workers = bool(state.run and (self.is_leaving or not self._supervisor.is_here(state.run)))
                owned = [] if self.is_leaving else self._owned
                if lease := await self.log.claim(conversation.id, owned, only_offered=is_for_workers):
                    head = await self._hold(conversation, lease)
                elif state.run and self._relay:  # if its holder dies, the sweep brings it back here
                    await self._observe(conversation)
                    await self.log.leave_to_workers(conversation.id)
                    return True
                elif not await self.log.record(conversation.id):
                    conversation.fail_followers(Deleted())
                    return True
                else:
                    await asyncio.sleep(POLL_SECONDS)
                    await conversation.catch_up()
                    head = state.head
                if not state.has_work and state.head == head:
                    return True
        except Exception as error:  # the sweep tries again
            logger.error("A conversation could not go on: %s", error, exc_info=not isinstance(error, StorageError))
            conversation.fail_followers(error)
            return False
        finally:
            del self._drivers[conversation.id]

    async def _hold(self, conversation: Conversation, lease: Lease) -> int:
        """Use the lease and give it up. Returns the seq at which the conversation came to rest, or -1."""
        state, head, due_at = conversation.state, -1, None  # it stays due unless it comes to rest
        try:
            await conversation.catch_up(lease.head)
            await self._observe(conversation)
            await self._advance_under_lease(conversation, may_offer=self._is_sweeping and not lease.was_left)
            rest = state.head, state.due_at
            await self._observe(conversation)
            head, due_at = rest
        except _HandOver as hand_over:
            if hand_over.database:
                await self.log.offer(conversation.id, hand_over.database)
        except LeaseLost:
            await conversation.catch_up()
        except Unreachable as error:
            conversation.fail_followers(error)  # they need not wait for the release to fail as well
            raise
        finally:
            await self.log.release(conversation.id, head, None if due_at is None else due_at - time.time())
        return head

    async def _observe(self, conversation: Conversation) -> None:
        if conversation.state.run:
            await self._supervisor.observe(conversation)

    async def _advance_under_lease(self, conversation: Conversation, may_offer: bool) -> None:
        async def between_steps() -> None:
            if self.is_leaving and conversation.state.has_work:
                raise _HandOver
            turn = conversation.state.turn if self._relay and may_offer else None
            for call in turn.runnable[:1] if turn else ():
                if database := await self._owned_elsewhere(self._datasette, conversation.id, call):
                    raise _HandOver(database)

        await between_steps()
        loop = asyncio.get_running_loop()
        conversation.drop_draft(withdraw=True)  # that of a process which died as it spoke
        conversation.after_step = between_steps
        step = conversation.step = asyncio.create_task(
            advance(self._datasette, conversation, self._brief, self._supervisor)
        )
        renewed = loop.time()
        try:
            while not (await asyncio.wait([step], timeout=POLL_SECONDS))[0]:
                if loop.time() - renewed > LEASE_SECONDS / 4:
                    renewed = loop.time()
                    if not await self.log.renew(conversation.id):
                        raise LeaseLost
                await conversation.poll()  # to hear of a Stop from another process
            if not step.cancelled():
                step.result()
        except LeaseLost:
            conversation.drop_draft(withdraw=True)
            raise
        finally:
            step.cancel()
            await asyncio.wait([step], timeout=1)
            conversation.step = conversation.after_step = None
            conversation.drop_draft()
