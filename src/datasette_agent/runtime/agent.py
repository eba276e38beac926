"""What people can do to a conversation, and the sweep for those that a dead process has left."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any
from weakref import WeakValueDictionary

from ..common import CHAT, encodable, encodable_json
from ..storage import StorageError, Unreachable, storage_of
from .conversation import POLL_SECONDS, Conversation, Peers
from .dispatch import WRITE_SECONDS
from .drivers import Drivers
from .endings import ending
from .events import Caller, Command, Event, MessageSent, Page, TurnEnded, TurnResumed, TurnStarted
from .log import LEASE_SECONDS, Record
from .peers import Relay
from .refused import Refused
from .state import State, Turn

LONGEST_MESSAGE = 200_000
LONGEST_QUEUE = 10
KEPT_CONVERSATIONS = 50
SWEEP_SECONDS = 0.5
RESUME_WITHIN = timedelta(hours=1)  # after that, the stored actor may no longer be what signing in would give
ABANDONED = "This turn was interrupted when the agent stopped running."

logger = logging.getLogger(__name__)


class Agent:
    def __init__(self, datasette: Any, drivers: Drivers) -> None:
        self.storage = storage_of(datasette)
        self.log = drivers.log
        self.drivers, self._datasette = drivers, datasette
        self._open: WeakValueDictionary[str, Conversation] = WeakValueDictionary()
        self._recent: deque[Conversation] = deque(maxlen=KEPT_CONVERSATIONS)
        self._relay = Relay(self.storage.shared, self._open, self.stop) if self.storage.shared else None

    async def open(self, record: Record) -> Conversation:
        if self._relay:
            self._relay.listen()
        conversation = self._open.get(record.id)
        if not conversation or conversation.is_void:
            conversation = self._open[record.id] = Conversation(self.log, record.id, self._relay or Peers())
        with suppress(ValueError):
            self._recent.remove(conversation)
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
        self.drivers.wake(conversation)
        return entries[0].seq if entries else 0

    async def sweep(self) -> None:
        """Until we leave: take over the turns of processes that died, and expire browser tasks that nobody watches."""
        self.drivers.is_sweeping = True
        if self._relay:
            self._relay.listen()
        while not self.drivers.is_leaving:
            try:
                for identifier in await self.drivers.unattended() if self.storage.exists else ():
                    if record := await self.log.record(identifier):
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
        await self.drivers.close()
        if self._relay:
            await self._relay.close()
        await self.storage.close()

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
