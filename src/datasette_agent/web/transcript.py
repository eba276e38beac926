"""A conversation as HTML, for its export and for those it is shared with. No plugin's markup goes into it."""

import asyncio
import json
from dataclasses import dataclass, field

from markupsafe import Markup

from ..builtin.charts.blocks import draw_blocks
from ..builtin.conversations.reading import whole_log
from ..builtin.results import render
from ..builtin.sharing.traces import LOOK_UPS
from ..builtin.steps import Summary, summarize
from ..common import Json, actor_id
from ..runtime.events import Asked, CallFinished, Entry, MessageSent, Notified, Replied, Settled, TurnEnded, TurnStarted
from ..runtime.log import Record
from .standalone import chart_html, text_html
from .visit import Visit


@dataclass
class _Turn:
    message: MessageSent | None
    blocks: list[tuple[str, object]] = field(default_factory=list)


def _json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) if value else ""


def _call(name: str, summary: Summary, arguments: Json) -> Json:
    result: Json = summary.value if isinstance(summary.value, dict) else {}
    call: Json = {"sentence": summary.sentence, "error": summary.error}
    # These name tables and documents that the conversation may never have used.
    if name in (*LOOK_UPS, "describe_table") or (name == "document" and "documents" in result):
        return call
    call["code"] = [arguments["sql"], _json(arguments.get("params"))] if "sql" in arguments else [_json(arguments)]
    if summary.rows is not None and "_chart" in result:
        return call | {"chart": chart_html(result)}
    if summary.rows is not None:
        return call | {"columns": result["columns"], "rows": summary.rows, "note": result.get("note")}
    if not summary.error:
        shown = {key: value for key, value in result.items() if not key.startswith("_")}
        call["code"].append(_json(shown) if result else str(summary.value))
    return call


def _turns(entries: list[Entry], charts: dict[str, Json]) -> list[_Turn]:
    turns, queued, calls = [_Turn(None)], dict[int, MessageSent](), dict[str, Json]()
    for entry in entries:
        add = turns[-1].blocks.append
        match event := entry.event:
            case MessageSent():
                queued[entry.seq] = event
            case TurnStarted():
                turns.append(_Turn(queued.pop(event.message)))
            case Replied():
                calls = {call["tool_call_id"]: call["arguments"] for call in event.calls}
                add(("text", text_html("".join(part["text"] for part in event.parts("text")), charts)))
            case CallFinished():
                add(("call", _call(event.name, summarize(event.name, event.output), calls.get(event.call, {}))))
            case Asked() if event.kind == "question":
                add(("question", event.request))
            case Settled() if event.status in ("answered", "declined"):
                by = event.caller and actor_id(event.caller.actor)
                add(("answer", {"value": event.value, "by": by, "at": entry.at}))
            case Notified():
                add(("notice", {"status": event.status, "html": text_html(event.text, charts)}))
            case TurnEnded() if event.message or event.outcome == "stopped":
                add(("ending", event.message or "Stopped."))
    return turns + [_Turn(message) for message in queued.values()]


async def conversation_html(visit: Visit, record: Record) -> Markup:
    entries = await whole_log(visit.agent.log, record.id)
    said = (part["text"] for entry in entries if isinstance(entry.event, Replied) for part in entry.event.parts("text"))
    charts = await draw_blocks(visit.datasette, visit.actor, "\n\n".join(text for text in said if "```chart" in text))
    return await asyncio.to_thread(
        lambda: Markup(render("agent_transcript.html", record=record, turns=_turns(entries, charts)))
    )
