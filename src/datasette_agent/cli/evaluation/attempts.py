"""Put one question to the agent, and note what it did."""

import asyncio
import time
from dataclasses import dataclass
from typing import Any

from ...builtin.services import agent_of
from ...builtin.steps import summarize
from ...common import Json, actor_id
from ...runtime.events import Caller, CallFinished, Entry, Outcome, Replied, TurnEnded
from ...runtime.log import owner_of
from ...runtime.usage import Usage, usage_of
from .isolation import QUERY_TOOLS


@dataclass(frozen=True)
class Step:
    name: str
    arguments: Json
    error: str | None


@dataclass(frozen=True)
class Attempt:
    outcome: Outcome
    problem: str  # why the turn ended without an answer
    answer: str
    steps: list[Step]
    usage: Usage
    seconds: float

    @property
    def has_failed(self) -> bool:
        """The model or its provider broke down, which says nothing about the model's SQL."""
        return self.outcome == "failed"

    @property
    def last_query(self) -> Step | None:
        return next((step for step in reversed(self.steps) if step.name in QUERY_TOOLS), None)


async def ask(datasette: Any, caller: Caller, question: str) -> Attempt:
    agent, started = agent_of(datasette), time.monotonic()
    conversation = await agent.open(await agent.log.create(owner_of(actor_id(caller.actor) or "")))
    updates = conversation.follow_turn(await agent.send(conversation, question, caller))
    entries = [update async for batch in updates for update in batch if isinstance(update, Entry)]
    seconds, events = time.monotonic() - started, [entry.event for entry in entries]
    replies = [event for event in events if isinstance(event, Replied)]
    errors = {e.call: summarize(e.name, e.output).error for e in events if isinstance(e, CallFinished)}
    steps = [Step(c["name"], c["arguments"], errors[c["tool_call_id"]]) for reply in replies for c in reply.calls]
    answer = replies[-1].text() if replies else ""
    ended = next(event for event in events if isinstance(event, TurnEnded))
    return Attempt(ended.outcome, ended.message, answer, steps, await asyncio.to_thread(usage_of, entries), seconds)
