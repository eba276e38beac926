"""The log as the page gets it; frontend/src/log.ts has the other side. Actors, prompts and payloads stay behind."""

from ..builtin.steps import doing, summarize
from ..common import Json, actor_id, compact
from ..runtime.conversation import Update
from ..runtime.events import (
    Asked,
    CallFinished,
    Chunk,
    Entry,
    Event,
    MessageSent,
    Notified,
    Page,
    Replied,
    Settled,
    TurnEnded,
    TurnStarted,
)

MESSAGES_PER_PAGE = 20


def shown_page(page: Page | None) -> Json | None:
    return {"path": page.path, "label": page.label} if page else None


def for_page(update: Update, pending: set[str]) -> Json:
    """`pending` has the ids of the open requests: a finished task's HTML must not run again."""
    if isinstance(update, Entry):
        return {"seq": update.seq, "at": update.at, "type": update.event.type, **_details(update.event, pending)}
    assert isinstance(update, Chunk)
    text = doing(update.text) if update.kind == "call" else update.text
    return {"type": "chunk", "kind": update.kind, "text": text, "call": update.call}


def _details(event: Event, pending: set[str]) -> Json:
    match event:
        case MessageSent():
            return {
                "text": event.text,
                "page": shown_page(event.page),
                "model": event.caller.model,
                "is_command": bool(event.command),
            }
        case TurnStarted():
            return {"message": event.message}
        case Replied():
            calls = [
                # Arguments go as text, so that the browser rounds no integer.
                {
                    "id": c["tool_call_id"],
                    "name": c["name"],
                    "arguments": compact(c["arguments"]),
                    "doing": doing(c["name"]),
                }
                for c in event.calls
            ]
            texts = {kind: event.text(kind) for kind in ("text", "reasoning")}
            return {**texts, "calls": calls, "partial": event.partial, "model": event.model}
        case CallFinished():
            summary, output = summarize(event.name, event.output), event.output
            if summary.rows is not None:  # the page draws its own table
                output = compact(summary.value | {"_html": None})
            value, is_query = summary.result, summary.rows is not None
            return {
                "call": event.call,
                "sentence": summary.sentence,
                "error": summary.error,
                "output": output,
                "query": is_query,
                "shown": is_query and "_html" in value,
                "document": value.get("_document"),
            }
        case Asked():
            is_over = event.kind == "task" and event.request["id"] not in pending
            return {
                "call": event.call,
                "kind": event.kind,
                "request": event.request | ({"html": None} if is_over else {}),
            }
        case Settled():
            answer = event.value if event.status == "answered" else None
            by = event.caller and actor_id(event.caller.actor)
            return {"request": event.request, "status": event.status, "answer": answer, "by": by}
        case Notified():
            return {"conversation": event.conversation, "status": event.status, "goal": event.goal, "text": event.text}
        case TurnEnded():
            return {"outcome": event.outcome, "message": event.message}
        case _:
            return {}
