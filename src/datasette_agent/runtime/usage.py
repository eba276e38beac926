"""What model calls used and cost."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from .events import Entry, Replied


@dataclass(frozen=True)
class Usage:
    calls: int = 0
    input: int = 0  # with the cached tokens
    cached: int = 0
    output: int = 0
    cost: float | None = 0  # in US dollars; None if any call's price is unknown

    def __add__(self, other: "Usage") -> "Usage":
        cost = None if self.cost is None or other.cost is None else self.cost + other.cost
        counts = (self.calls + other.calls, self.input + other.input, self.cached + other.cached)
        return Usage(*counts, self.output + other.output, cost)


def usage_of(entries: Iterable[Entry]) -> Usage:
    """Call it in a thread: the first price loads the whole price list."""
    replies = ((entry.event, entry.at) for entry in entries if isinstance(entry.event, Replied) and entry.event.model)
    return sum((_of_reply(reply, datetime.fromisoformat(at)) for reply, at in replies), Usage())


def _of_reply(reply: Replied, at: datetime) -> Usage:
    return Usage(1, reply.usage.get("input") or 0, 0, reply.usage.get("output") or 0, None)
