"""The compare-and-set loop: read, transform, save unless someone else has, and otherwise start again."""

import asyncio
import random
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable

from ..errors import Conflict
from ..store import AsyncTransform, Editable, Transform
from ..turns import Turns

ATTEMPTS = 12
FIRST_PAUSE_SECONDS = 0.02
LONGEST_PAUSE_SECONDS = 2

Save = Callable[[str], Awaitable[Editable]]


class Outraced(Exception):
    """Another writer came first, and nothing was saved."""


class OptimisticStore(ABC):
    def __init__(self, attempts: int = ATTEMPTS) -> None:
        if attempts < 1:
            raise ValueError("attempts must be 1 or more")
        self._attempts = attempts
        self._turns = Turns()

    @abstractmethod
    async def _check_out(self, ref: str) -> tuple[Editable, Save]:
        """The text as it is now, and a function that replaces just that text or raises `Outraced`."""

    async def read(self, ref: str) -> Editable:
        return (await self._check_out(ref))[0]

    async def edit(self, ref: str, transform: Transform) -> Editable:
        # Our own writers queue, so that attempts are spent only on other processes.
        async with self._turns.at(ref):
            return await self.aedit(ref, lambda text: asyncio.to_thread(transform, text))

    async def aedit(self, ref: str, transform: AsyncTransform) -> Editable:
        """No lock is held while `transform` runs; it runs again if the text changed meanwhile."""

        async def attempt() -> Editable:
            current, save = await self._check_out(ref)
            content = await transform(current.content)
            return current if content == current.content else await save(content)

        return await self._retry(attempt)

    async def _retry[T](self, attempt: Callable[[], Awaitable[T]]) -> T:
        for failures in range(self._attempts):
            if failures:
                await asyncio.sleep(random.uniform(0, min(FIRST_PAUSE_SECONDS * 2**failures, LONGEST_PAUSE_SECONDS)))
            try:
                return await attempt()
            except Outraced:
                continue
        raise Conflict(f"Other writers came first {self._attempts} times, so nothing was saved. Try again shortly.")


class LockingStore(OptimisticStore):
    """A store whose `edit` holds a lock, and that needs the loop only for `aedit`."""

    @abstractmethod
    async def read(self, ref: str) -> Editable: ...

    @abstractmethod
    async def edit(self, ref: str, transform: Transform) -> Editable: ...

    async def _check_out(self, ref: str) -> tuple[Editable, Save]:
        current = await self.read(ref)

        def if_unchanged(text: str, content: str) -> str:
            if text != current.content:
                raise Outraced
            return content

        return current, lambda content: self.edit(ref, lambda text: if_unchanged(text, content))
