"""A conversation as a Markdown document."""

import re
from collections.abc import Iterator
from html import escape

from ..builtin.charts.blocks import blocks_in
from ..builtin.markdown_text import fenced, fenced_json, plain, result_table
from ..builtin.steps import rows_of, summarize
from ..common import Json, actor_id
from ..runtime.events import Asked, CallFinished, Entry, MessageSent, Notified, Replied, Settled, TurnEnded, TurnStarted

CHART_ROWS = 100


def transcript(title: str, entries: list[Entry]) -> str:
    return "\n\n".join([f"# {plain(' '.join(title.split()))}", *_blocks(entries)]) + "\n"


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
                yield f"**Question** from `{event.request['tool_name']}`: {plain(event.request['prompt'])}"
                yield from [fenced(event.request["text"])] if event.request.get("text") else []
            case Settled() if event.status in ("answered", "declined"):
                answer = {True: "Yes", False: "No"}[event.value] if isinstance(event.value, bool) else event.value
                by = plain((event.caller and actor_id(event.caller.actor)) or "the user")
                yield f"**Answer:** {'Declined' if answer is None else plain(answer)} ({by}, {entry.at[:19]} UTC)"
            case Notified():
                yield from (f"## Background agent ({event.status})", event.text)
            case TurnEnded() if event.message or event.outcome == "stopped":
                yield f"> {plain(event.message or 'Stopped.')}"
    for text in queued.values():
        yield from ("## User", text)


def _chart(output: Json) -> Iterator[str]:
    """Markdown has no pictures of its own, so a chart is its figures."""
    if "error" in output:
        yield f"> This chart cannot be drawn. {plain(output['error'])}"
        return
    rows, title = rows_of(output), output["_chart"].get("title", "").strip()
    yield f"**Chart: {plain(title)}**" if title else "**Chart**"
    yield result_table(output["columns"], rows[:CHART_ROWS])
    yield from [f"These are the first {CHART_ROWS} of the chart's {len(rows):,} rows."] * (len(rows) > CHART_ROWS)
    yield from [output["note"]] if "note" in output else []


def with_chart_tables(text: str, charts: dict[str, Json]) -> str:
    """Each chart block stays, so that the text can be opened here again, and its figures follow it."""
    lines = re.split(r"\r\n?|\n", text)
    for block in reversed(blocks_in(text)):
        start, end = block.map or (0, 0)
        margin = re.sub(r"[^>\s]", " ", lines[start].partition(block.markup)[0])  # inside a list or a quotation
        figures = "\n\n".join(_chart(charts[block.content]))
        lines[end:end] = [margin + line for line in ["", *figures.split("\n"), ""]]
    return "\n".join(lines)


def _call(finished: CallFinished, arguments: Json) -> Iterator[str]:
    summary = summarize(finished.name, finished.output)
    is_chart = summary.rows is not None and "_chart" in summary.value
    yield from _chart(summary.value) if is_chart else ()
    yield f"<details>\n<summary>{escape(summary.sentence)} (<code>{escape(finished.name)}</code>)</summary>"
    if is_chart:
        yield fenced_json(arguments, "chart")
    elif summary.rows is not None:
        yield fenced(arguments["sql"], "sql") if "sql" in arguments else fenced_json(arguments)
        yield from [fenced_json(arguments["params"])] if arguments.get("params") else []
        yield result_table(summary.value["columns"], summary.rows)
        yield from [summary.value["note"]] if "note" in summary.value else []
    elif isinstance(summary.value, dict):
        yield from (
            fenced_json(arguments),
            fenced_json({k: v for k, v in summary.value.items() if not k.startswith("_")}),
        )
    else:
        yield from (fenced_json(arguments), fenced(finished.output))
    yield "</details>"
