"""A queue for each key, for as long as anyone is in it."""

import asyncio
from collections.abc import Hashable
from weakref import WeakValueDictionary


class Turns:
    def __init__(self) -> None:
        self._locks: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()

    def at(self, key: Hashable) -> asyncio.Lock:
        return self._locks.setdefault((asyncio.get_running_loop(), key), asyncio.Lock())
