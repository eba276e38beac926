"""What model calls used and cost."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime

from ..common import Json
from .events import CallFinished, Entry, Replied, TurnStarted


@dataclass(frozen=True)
class Usage:
    calls: int = 0
    input: int = 0  # with the cached tokens
    cached: int = 0
    output: int = 0
    cost: float | None = 0  # in US dollars; None if any call's price is unknown
    seconds: float = 0  # spent on model calls and tools, not on waiting for a person

    def __add__(self, other: Usage) -> Usage:
        cost = None if self.cost is None or other.cost is None else self.cost + other.cost
        counts = (self.calls + other.calls, self.input + other.input, self.cached + other.cached)
        return Usage(*counts, self.output + other.output, cost, self.seconds + other.seconds)


@dataclass(frozen=True)
class Tokens:
    input: int  # with the other two kinds of input
    cache_read: int
    cache_write: int
    output: int


def tokens_in(usage: Json) -> Tokens:
    """llm passes on each provider's own words for cached tokens."""
    details = usage.get("details") or {}
    openai = details.get("prompt_tokens_details") or details.get("input_tokens_details") or {}
    read, written = (details.get(f"cache_{kind}_input_tokens") or 0 for kind in ("read", "creation"))
    return Tokens(
        (usage.get("input") or 0) + read + written,  # only Anthropic leaves them out
        read or openai.get("cached_tokens") or details.get("cachedContentTokenCount") or 0,
        written or openai.get("cache_write_tokens") or 0,
        usage.get("output") or 0,
    )


def spent_on(entry: Entry, previous_at: str) -> Usage:
    if isinstance(reply := entry.event, Replied) and reply.model:
        tokens = tokens_in(reply.usage)
        # A reply knows its own time, which leaves out any time that the server was down.
        return Usage(1, tokens.input, tokens.cache_read, tokens.output, reply.cost, reply.milliseconds / 1000)
    if isinstance(entry.event, CallFinished):
        return Usage(seconds=(datetime.fromisoformat(entry.at) - datetime.fromisoformat(previous_at)).total_seconds())
    return Usage()


def _spending(entries: Iterable[Entry]) -> Iterator[tuple[int, Usage]]:
    turn, previous_at = 0, None
    for entry in entries:
        turn = entry.event.message if isinstance(entry.event, TurnStarted) else turn
        yield turn, spent_on(entry, previous_at or entry.at)
        previous_at = entry.at


def usage_of(entries: Iterable[Entry]) -> Usage:
    return sum((usage for _, usage in _spending(entries)), Usage())


def usage_by_turn(entries: Iterable[Entry]) -> dict[int, Usage]:
    """By the seq of each turn's message."""
    turns: dict[int, Usage] = {}
    for turn, usage in _spending(entries):
        turns[turn] = turns.get(turn, Usage()) + usage
    return {turn: usage for turn, usage in turns.items() if turn}
