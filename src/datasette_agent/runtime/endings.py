"""The events that close a turn, leaving no call without a result and no request open."""

from ..common import Json, compact, encodable
from .dispatch import refusal
from .events import Caller, CallFinished, Chunk, Event, Outcome, Replied, Settled, TurnEnded
from .state import Request, Turn


def unfinished_task(request: Request, outcome: str, caller: Caller | None = None) -> Settled:
    expired = outcome == "expired"
    message = "The browser did not finish in time." if expired else "The user skipped this step."
    envelope: Json = {"ok": False, "error": {"message": message}, "outcome": outcome}
    return Settled(request.id, "expired" if expired else "cancelled", envelope, caller)


def ending(turn: Turn, outcome: Outcome, message: str, draft: list[Chunk], by: Caller | None = None) -> list[Event]:
    events: list[Event] = [
        Settled(request.id, "declined", None, by)
        if request.asked.kind == "question"
        else unfinished_task(request, "cancelled", by)
        for request in turn.pending
    ]
    for call in turn.open_calls:
        if outcome == "superseded":
            declined = {"ok": False, "cancelled": True, "message": "The user declined, and sent a message instead."}
            events.append(CallFinished(call.id, call.name, compact(declined)))
        else:
            why = "The user stopped this call" if outcome == "stopped" else "This call was interrupted"
            effect = "; it may have taken effect." if call.status == "running" else " before it went ahead."
            events.append(refusal(call, why + effect, stopped=True))
    if (text := encodable("".join(chunk.text for chunk in draft if chunk.kind == "text"))).strip():
        events.append(Replied([{"role": "assistant", "parts": [{"type": "text", "text": text}]}], partial=True))
    return [*events, TurnEnded(outcome, message)]
