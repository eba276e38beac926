"""Everything that can happen in a conversation. These classes are the stored format: change them only by adding."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from pydantic import TypeAdapter

from ..common import Actor, Json

Outcome = Literal["answered", "failed", "stopped", "superseded", "step_limit", "repeating"]


@dataclass(frozen=True)
class Caller:
    """On whose behalf a turn runs, and what they can be asked."""

    actor: Actor
    model: str | None = None
    auto_approve: bool = False
    can_answer: bool = True
    has_browser: bool = True


@dataclass(frozen=True)
class Command:
    """A tool call that the user makes directly, with no model."""

    name: str
    arguments: Json


@dataclass(frozen=True)
class Note:
    """Something about a database that the model is told along with a message."""

    database: str
    basis: str  # names the schema and the rights that it was written for; it is withdrawn when they change
    text: str


@dataclass(frozen=True)
class Page:
    """The Datasette page that a message was sent from."""

    path: str
    label: str
    database: str
    tables: list[str]
    text: str  # what the model is told of it


@dataclass(frozen=True)
class MessageSent:
    text: str
    caller: Caller
    command: Command | None = None
    run: str | None = None  # the background run whose goal this is
    page: Page | None = None
    type: Literal["message"] = "message"


@dataclass(frozen=True)
class TurnStarted:
    message: int  # the seq of its MessageSent
    type: Literal["turn_started"] = "turn_started"


@dataclass(frozen=True)
class TurnResumed:
    """Retry or Continue: the last turn goes on, with a new budget of steps."""

    caller: Caller
    type: Literal["turn_resumed"] = "turn_resumed"


@dataclass(frozen=True)
class Briefed:
    notes: list[Note]
    type: Literal["briefed"] = "briefed"


@dataclass(frozen=True)
class Replied:
    messages: list[Json]  # llm's Message.to_dict(), which keeps reasoning signatures
    model: str | None = None
    usage: Json = field(default_factory=dict)
    milliseconds: int = 0
    partial: bool = False  # what had arrived when the reply was stopped or cut
    cost: float | None = None  # in US dollars, at the price of its day
    type: Literal["replied"] = "replied"

    def parts(self, kind: str) -> list[Json]:
        return [part for message in self.messages for part in message["parts"] if part["type"] == kind]

    def text(self, kind: str = "text") -> str:
        return "".join(part["text"] for part in self.parts(kind))

    @property
    def calls(self) -> list[Json]:
        return [part for part in self.parts("tool_call") if not part.get("server_executed")]


@dataclass(frozen=True)
class CallsStarted:
    calls: list[str]
    type: Literal["calls_started"] = "calls_started"


@dataclass(frozen=True)
class CallFinished:
    call: str
    name: str
    output: str
    type: Literal["call_finished"] = "call_finished"


@dataclass(frozen=True)
class Asked:
    """A call waits for the user (a question) or for their browser (a task)."""

    call: str
    kind: Literal["question", "task"]
    request: Json
    payload: object = None  # a task's payload, which only its claim reveals, or a question's memo
    auto_approved: list[object] = field(default_factory=list)  # the memos of the automatic yeses just before it
    type: Literal["asked"] = "asked"


@dataclass(frozen=True)
class Claimed:
    request: str
    type: Literal["claimed"] = "claimed"


@dataclass(frozen=True)
class Settled:
    request: str
    status: Literal["answered", "unanswerable", "declined", "completed", "cancelled", "expired"]
    value: object = None
    caller: Caller | None = None
    type: Literal["settled"] = "settled"


@dataclass(frozen=True)
class Notified:
    """A background run that was started in this conversation has ended."""

    run: str
    conversation: str
    status: str
    goal: str
    text: str
    type: Literal["notified"] = "notified"


@dataclass(frozen=True)
class TurnEnded:
    outcome: Outcome
    message: str = ""
    type: Literal["turn_ended"] = "turn_ended"


Event = (
    MessageSent
    | TurnStarted
    | TurnResumed
    | Briefed
    | Replied
    | CallsStarted
    | CallFinished
    | Asked
    | Claimed
    | Settled
    | Notified
    | TurnEnded
)


@dataclass(frozen=True)
class Entry:
    seq: int
    at: str
    event: Event


@dataclass(frozen=True)
class Chunk:
    """A piece of the reply that is arriving. Followers get these; the log gets the whole reply."""

    kind: Literal["text", "reasoning", "call", "arguments", "restart"]  # "restart": forget the pieces so far
    text: str
    call: str | None = None


_PARSERS = {kind.type: TypeAdapter(kind) for kind in get_args(Event)}


def parse_event(data: Json) -> Event:
    event: Event = _PARSERS[data["type"]].validate_python(data)
    return event
