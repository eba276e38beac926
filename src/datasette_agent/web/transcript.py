"""A conversation as HTML, for its export and for those it is shared with. No plugin's markup goes into it."""

import asyncio
import json

from markupsafe import Markup

from ..builtin.charts.blocks import draw_blocks
from ..builtin.conversations.reading import whole_log
from ..builtin.results import render
from ..builtin.sharing.traces import LOOK_UPS
from ..common import Json
from ..runtime.events import Asked, Notified, Replied, TurnEnded
from ..runtime.log import Record
from .decimals import aligned
from .standalone import chart_html, text_html
from .turns import Answer, Call, Part, turns_in
from .visit import Visit


def _json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) if value else ""


def _call(call: Call) -> Json:
    summary, result, arguments = call.summary, call.summary.result, call.arguments
    shown: Json = {"sentence": summary.sentence, "error": summary.error}
    # These name tables and documents that the conversation may never have used.
    if call.name in (*LOOK_UPS, "describe_table") or (call.name == "document" and "documents" in result):
        return shown
    shown["code"] = [arguments["sql"], _json(arguments.get("params"))] if "sql" in arguments else [_json(arguments)]
    if summary.rows is not None and "_chart" in result:
        return shown | {"chart": chart_html(result)}
    if summary.rows is not None:
        return shown | {"columns": result["columns"], "rows": aligned(summary.rows), "note": result.get("note")}
    if not summary.error:
        shown["code"].append(_json(summary.public) if result else str(summary.value))
    return shown


def _block(part: Part, charts: dict[str, Json]) -> tuple[str, object]:
    match part:
        case Replied():
            return "text", text_html(part.text(), charts)
        case Call():
            return "call", _call(part)
        case Asked():
            return "question", part.request
        case Answer():
            return "answer", part
        case Notified():
            return "notice", {"status": part.status, "html": text_html(part.text, charts)}
        case TurnEnded():
            return "ending", part.message


async def conversation_html(visit: Visit, record: Record) -> Markup:
    entries = await whole_log(visit.agent.log, record.id)
    said = (entry.event.text() for entry in entries if isinstance(entry.event, Replied))
    charts = await draw_blocks(visit.datasette, visit.actor, "\n\n".join(text for text in said if "```chart" in text))

    def write() -> Markup:
        turns = [(turn.message, [_block(part, charts) for part in turn.parts]) for turn in turns_in(entries)]
        return Markup(render("agent_transcript.html", record=record, turns=turns))

    return await asyncio.to_thread(write)
