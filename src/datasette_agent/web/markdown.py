"""A conversation as a Markdown document."""

import json
import re
from collections.abc import Iterator
from html import escape

from ..builtin.steps import summarize
from ..common import Json, actor_id
from ..runtime.events import Asked, CallFinished, Entry, MessageSent, Replied, Settled, TurnEnded, TurnStarted

_MARKUP = re.compile(r"[\\`*\[\]<|~&]|(?<![^\W_])_|_(?![^\W_])")


def transcript(title: str, entries: list[Entry]) -> str:
    return "\n\n".join([f"# {_plain(' '.join(title.split()))}", *_blocks(entries)]) + "\n"


def _plain(value: object) -> str:
    """Text that stays text, also in a table."""
    return "<br>".join(_MARKUP.sub(r"\\\g<0>", str(value)).splitlines())


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text}\n{fence}"


def _json(value: object) -> str:
    return _fenced(json.dumps(value, indent=2, ensure_ascii=False), "json")


def _blocks(entries: list[Entry]) -> Iterator[str]:
    queued: dict[int, str] = {}
    calls: dict[str, Json] = {}
    for entry in entries:
        match event := entry.event:
            case MessageSent():
                queued[entry.seq] = event.text
            case TurnStarted():
                yield from ("## User", queued.pop(event.message), "## Agent")
            case Replied():
                calls = {call["tool_call_id"]: call["arguments"] for call in event.calls}
                yield from (part["text"] for part in event.parts("text"))
            case CallFinished():
                yield from _call(event, calls.get(event.call, {}))
            case Asked() if event.kind == "question":
                yield f"**Question** from `{event.request['tool_name']}`: {_plain(event.request['prompt'])}"
                yield from [_fenced(event.request["text"])] if event.request.get("text") else []
            case Settled() if event.status in ("answered", "declined"):
                answer = {True: "Yes", False: "No"}[event.value] if isinstance(event.value, bool) else event.value
                by = _plain((event.caller and actor_id(event.caller.actor)) or "the user")
                yield f"**Answer:** {'Declined' if answer is None else _plain(answer)} ({by}, {entry.at[:19]} UTC)"
            case TurnEnded() if event.message or event.outcome == "stopped":
                yield f"> {_plain(event.message or 'Stopped.')}"
    for text in queued.values():
        yield from ("## User", text)


def _call(finished: CallFinished, arguments: Json) -> Iterator[str]:
    summary = summarize(finished.name, finished.output)
    yield f"<details>\n<summary>{escape(summary.sentence)} (<code>{escape(finished.name)}</code>)</summary>"
    if summary.rows is not None:
        yield _fenced(arguments["sql"], "sql") if "sql" in arguments else _json(arguments)
        yield from [_json(arguments["params"])] if arguments.get("params") else []
        columns = summary.value["columns"]
        cells = [[_plain("NULL" if cell is None else cell) for cell in row] for row in [columns, *summary.rows]]
        yield "\n".join(f"| {' | '.join(row)} |" for row in [cells[0], ["---"] * len(columns), *cells[1:]])
        yield from [summary.value["note"]] if "note" in summary.value else []
    elif isinstance(summary.value, dict):
        yield from (_json(arguments), _json({k: v for k, v in summary.value.items() if not k.startswith("_")}))
    else:
        yield from (_json(arguments), _fenced(finished.output))
    yield "</details>"
