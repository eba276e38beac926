"""Where a conversation stands: a fold of its recent events."""

import time
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal, assert_never

from ..common import Json
from .events import (
    Asked,
    Briefed,
    Caller,
    CallFinished,
    CallsStarted,
    Claimed,
    Entry,
    MessageSent,
    Note,
    Notified,
    Outcome,
    Replied,
    Settled,
    TurnEnded,
    TurnResumed,
    TurnStarted,
)
from .outputs import Output, read_output
from .usage import spent_on

KEPT_TURNS = 200  # older ones stay in the log, and out of the model's history


@dataclass
class Request:
    """A question or a browser task."""

    seq: int
    asked: Asked
    deadline: float | None
    claimed: bool = False
    settled: Settled | None = None
    settled_seq: int = 0

    @property
    def id(self) -> str:
        return str(self.asked.request["id"])

    @property
    def is_overdue(self) -> bool:
        return self.deadline is not None and self.deadline <= time.time()

    @property
    def status(self) -> str:
        return self.settled.status if self.settled else "running" if self.claimed else "pending"


@dataclass
class Call:
    id: str
    name: str
    arguments: Json
    is_users_own: bool
    status: Literal["ready", "running", "waiting", "finished"] = "ready"
    interruptions: int = 0
    requests: list[Request] = field(default_factory=list)
    output: Output | None = None
    repeats: int = 0  # how often, in this turn, the same call had given the same result


@dataclass
class Step:
    seq: int
    reply: Replied
    calls: list[Call]


@dataclass
class Turn:
    seq: int  # that of its message
    message: MessageSent
    caller: Caller
    notices: list[Notified]  # those that arrived before it
    notes: list[Note] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    resumed_at: int = 0  # how many steps there were at the last Retry or Continue
    outcome: Outcome | None = None
    closing_message: str = ""
    seconds: float = 0  # spent on model calls and tools, not on waiting

    @property
    def recent_steps(self) -> list[Step]:
        return self.steps[self.resumed_at :]

    @property
    def open_calls(self) -> list[Call]:
        return [call for step in self.steps[-1:] for call in step.calls if call.status != "finished"]

    @property
    def runnable(self) -> list[Call]:
        """Calls that were begun and can go on; else those not begun, unless an earlier one is waiting."""
        calls = self.open_calls
        begun = [call for call in calls if call.status == "running" or (call.status == "ready" and call.requests)]
        return begun or ([] if self.pending else calls)

    @property
    def pending(self) -> list[Request]:
        return [request for call in self.open_calls for request in call.requests if not request.settled]


@dataclass
class State:
    head: int = 0
    updated_at: str = ""
    turns: list[Turn] = field(default_factory=list)
    queue: dict[int, MessageSent] = field(default_factory=dict)
    notices: list[Notified] = field(default_factory=list)  # for the next turn
    reported_runs: set[str] = field(default_factory=set)

    @property
    def turn(self) -> Turn | None:
        """The turn that has not ended."""
        return self.turns[-1] if self.turns and self.turns[-1].outcome is None else None

    @property
    def pending(self) -> list[Request]:
        return self.turn.pending if self.turn else []

    @property
    def run(self) -> str | None:
        return self.turns[0].message.run if self.turns else None

    @property
    def is_superseded(self) -> bool:
        """Whether the user has typed a message instead of answering."""
        return any(request.seq < seq for request in self.pending for seq in self.queue)

    @property
    def has_work(self) -> bool:
        """Whether the loop can go on without hearing from anyone."""
        if not self.turn:
            return bool(self.queue)
        waiting = self.pending and not self.turn.runnable
        return not waiting or self.is_superseded or any(request.is_overdue for request in self.pending)

    @property
    def due_at(self) -> float | None:
        deadlines = (request.deadline for request in self.pending if request.deadline)
        return time.time() if self.has_work else min(deadlines, default=None)

    def request(self, identifier: str) -> Request | None:
        calls = (call for turn in reversed(self.turns) for step in turn.steps for call in step.calls)
        return next((request for call in calls for request in call.requests if request.id == identifier), None)

    def apply(self, entry: Entry) -> None:
        before, self.head, self.updated_at, event = self.updated_at, entry.seq, entry.at, entry.event
        if self.turn and isinstance(event, Replied | CallFinished):
            self.turn.seconds += spent_on(entry, before).seconds
        if isinstance(event, Notified):
            self.notices.append(event)
            self.reported_runs.add(event.run)
        elif isinstance(event, MessageSent):
            self.queue[entry.seq] = event
        elif isinstance(event, TurnStarted):
            if message := self.queue.pop(event.message, None):
                self.turns.append(Turn(event.message, message, message.caller, self.notices))
                self.notices = []
            if len(self.turns) > KEPT_TURNS:  # many at once, so that the start of the prompt seldom moves
                del self.turns[: KEPT_TURNS // 4]
        elif self.turns:  # otherwise it belongs to a turn from before those that were loaded
            _apply_to_turn(self.turns[-1], entry)


def _apply_to_turn(turn: Turn, entry: Entry) -> None:
    calls = {call.id: call for call in turn.open_calls}
    match event := entry.event:
        case TurnResumed():
            turn.outcome, turn.caller, turn.resumed_at = None, _taking_over(turn, event.caller), len(turn.steps)
        case Briefed():
            turn.notes = event.notes
        case Replied():
            made = [
                Call(part["tool_call_id"], part["name"], part["arguments"], event.model is None) for part in event.calls
            ]
            turn.steps.append(Step(entry.seq, event, made))
        case CallsStarted():
            for call in map(calls.__getitem__, event.calls):
                call.interruptions += call.status == "running"
                call.status = "running"
        case CallFinished():
            _finish(turn, calls[event.call], read_output(event.output))
        case Asked():
            timeout = event.request.get("timeout_ms")
            deadline = timeout and datetime.fromisoformat(event.request["created_at"]).timestamp() + timeout / 1000
            calls[event.call].requests.append(Request(entry.seq, event, deadline))
            calls[event.call].status, calls[event.call].interruptions = "waiting", 0
        case Claimed():
            next(request for request in turn.pending if request.id == event.request).claimed = True
        case Settled():
            request = next(request for request in turn.pending if request.id == event.request)
            request.settled, request.settled_seq = event, entry.seq
            calls[request.asked.call].status = "ready"
            if event.caller:
                turn.caller = _taking_over(turn, event.caller)
        case TurnEnded():
            turn.outcome, turn.closing_message = event.outcome, event.message
        case MessageSent() | TurnStarted() | Notified():
            pass
        case _:
            assert_never(event)


def _taking_over(turn: Turn, caller: Caller) -> Caller:
    """The turn keeps its model unless another is named. Whoever answers from a page, a run has no browser."""
    return replace(
        caller, model=caller.model or turn.caller.model, has_browser=caller.has_browser and not turn.message.run
    )


def _finish(turn: Turn, call: Call, output: Output) -> None:
    earlier = (other for step in turn.recent_steps[:-1] for other in step.calls)
    same = (call.name, call.arguments, output)
    call.repeats = sum((other.name, other.arguments, other.output) == same for other in earlier)
    call.status, call.output = "finished", output
