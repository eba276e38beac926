"""The log as its exports tell it: each message, and what a reader needs of all that followed."""

from dataclasses import dataclass, field, replace

from ..builtin.steps import Summary, summarize
from ..common import Json, actor_id
from ..runtime.events import Asked, CallFinished, Entry, MessageSent, Notified, Replied, Settled, TurnEnded, TurnStarted


@dataclass(frozen=True)
class Call:
    name: str
    arguments: Json
    output: str
    summary: Summary


@dataclass(frozen=True)
class Answer:
    text: str
    by: str | None
    at: str


Part = Replied | Call | Asked | Answer | Notified | TurnEnded


@dataclass(frozen=True)
class Turn:
    message: MessageSent | None  # None for what came before the first
    parts: list[Part] = field(default_factory=list)
    is_queued: bool = False


def turns_in(entries: list[Entry]) -> list[Turn]:
    turns, queued, arguments = [Turn(None)], dict[int, MessageSent](), dict[str, Json]()
    for entry in entries:
        add = turns[-1].parts.append
        match event := entry.event:
            case MessageSent():
                queued[entry.seq] = event
            case TurnStarted():
                turns.append(Turn(queued.pop(event.message)))
            case Replied():
                arguments = {call["tool_call_id"]: call["arguments"] for call in event.calls}
                add(event)
            case CallFinished():
                add(Call(event.name, arguments.get(event.call, {}), event.output, summarize(event.name, event.output)))
            case Asked(kind="question") | Notified():
                add(event)
            case Settled(status="answered" | "declined"):
                add(Answer(_in_words(event.value), actor_id(event.caller.actor) if event.caller else None, entry.at))
            case TurnEnded() if event.message or event.outcome == "stopped":
                add(replace(event, message=event.message or "Stopped."))
    return turns + [Turn(message, is_queued=True) for message in queued.values()]


def _in_words(answer: object) -> str:
    return "Yes" if answer is True else "No" if answer is False else "Declined" if answer is None else str(answer)
