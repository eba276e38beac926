"""The tasks that advance conversations, each under its lease. A turn belongs here, never to a request."""

import asyncio
import contextvars
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from ..storage import StorageError, Unreachable, storage_of
from .briefing import Briefer
from .conversation import POLL_SECONDS, Conversation
from .log import LEASE_SECONDS, Deleted, Lease, LeaseLost, Log
from .loop import advance
from .runs import Supervisor
from .state import Call

OwnedElsewhere = Callable[[Any, str, Call], Awaitable[str | None]]

logger = logging.getLogger(__name__)


class _HandOver(LeaseLost):
    """The next step is another process's: that of the owner of `database` or, with none, any."""

    def __init__(self, database: str | None = None) -> None:
        self.database = database


class Drivers:
    def __init__(self, datasette: Any, brief: Briefer, supervisor: Supervisor, owned_elsewhere: OwnedElsewhere) -> None:
        self.is_worker = False  # it takes no chats
        self.is_leaving = False  # it ends the steps that are under way, and starts no more
        self.is_sweeping = False  # it will notice if a lease that it offers is not taken
        self._datasette, self._brief, self._supervisor = datasette, brief, supervisor
        self._owned_elsewhere = owned_elsewhere
        self.log, self._is_shared = Log(storage_of(datasette)), bool(storage_of(datasette).shared)
        self._tasks: dict[str, asyncio.Task[bool]] = {}

    async def unattended(self) -> list[str]:
        """The conversations that this process should take up."""
        return [each for each in await self.log.due(self._owned, only_runs=self.is_worker) if not self._task_of(each)]

    async def close(self) -> None:
        self.is_leaving = True
        tasks = list(self._tasks.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        if tasks:  # one that was cancelled as it took or gave up its lease would keep the next process waiting
            with suppress(StorageError):
                await self.log.release_all()

    async def drive(self, conversation: Conversation) -> bool:
        """Advance a conversation until it rests or is another process's. False after a failure."""
        while earlier := self._task_of(conversation.id):
            await asyncio.wait([earlier])
        return await self.wake(conversation)

    @property
    def _owned(self) -> list[str]:
        """The databases that other machines may leave to us to change."""
        databases = self._datasette.databases.items() if self._is_shared else ()
        return [name for name, database in databases if database.is_mutable and not database.is_memory]

    def wake(self, conversation: Conversation) -> asyncio.Task[bool]:
        if not self._task_of(conversation.id):
            # An empty context: a request's own holds its permission answers, which would outlive a revocation.
            task = asyncio.create_task(self._drive(conversation), context=contextvars.Context())
            self._tasks[conversation.id] = task
        return self._tasks[conversation.id]

    async def _drive(self, conversation: Conversation) -> bool:
        state = conversation.state
        try:
            while True:
                if (self.is_leaving or self.is_worker) and not (state.run and self._is_shared):
                    return True  # it stays due, for a server
                is_for_workers = bool(state.run and (self.is_leaving or not self._supervisor.is_here(state.run)))
                owned = [] if self.is_leaving else self._owned
                if lease := await self.log.claim(conversation.id, owned, only_offered=is_for_workers):
                    head = await self._hold(conversation, lease)
                elif state.run and self._is_shared:  # if its holder dies, the sweep brings it back here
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
            del self._tasks[conversation.id]

    async def _hold(self, conversation: Conversation, lease: Lease) -> int:
        """Use the lease and give it up. Returns the seq at which the conversation came to rest, or -1."""
        state, head, due_at = conversation.state, -1, None  # it stays due unless it comes to rest
        try:
            await conversation.catch_up(lease.head)
            await self._observe(conversation)
            await self._advance_under_lease(conversation, may_offer=self.is_sweeping and not lease.was_left)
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
            turn = conversation.state.turn if self._is_shared and may_offer else None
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

    def _task_of(self, conversation: str) -> asyncio.Task[bool] | None:
        """One that was cancelled before it began has not removed itself."""
        return driver if (driver := self._tasks.get(conversation)) and not driver.done() else None
