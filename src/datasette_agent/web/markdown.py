"""A conversation as a Markdown document."""

import re
from collections.abc import Iterator
from html import escape

from ..builtin.charts.blocks import blocks_in
from ..builtin.markdown_text import fenced, fenced_json, plain, result_table
from ..builtin.steps import Summary, rows_of
from ..common import Json
from ..runtime.events import Asked, Entry, Notified, Replied, TurnEnded
from .turns import Answer, Call, Turn, turns_in

CHART_ROWS = 100


def transcript(title: str, entries: list[Entry]) -> str:
    blocks = (block for turn in turns_in(entries) for block in _blocks(turn))
    return "\n\n".join([f"# {plain(' '.join(title.split()))}", *blocks]) + "\n"


def _blocks(turn: Turn) -> Iterator[str]:
    if turn.message:
        yield from ("## User", turn.message.text, *["## Agent"] * (not turn.is_queued))
    for part in turn.parts:
        match part:
            case Replied():
                yield from (piece["text"] for piece in part.parts("text"))
            case Call():
                yield from _call(part)
            case Asked(request=question):
                yield f"**Question** from `{question['tool_name']}`: {plain(question['prompt'])}"
                yield from [fenced(question["text"])] if question.get("text") else []
            case Answer():
                yield f"**Answer:** {plain(part.text)} ({plain(part.by or 'the user')}, {part.at[:19]} UTC)"
            case Notified():
                yield from (f"## Background agent ({part.status})", part.text)
            case TurnEnded():
                yield f"> {plain(part.message)}"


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


def _rows(summary: Summary) -> Iterator[str]:
    yield result_table(summary.value["columns"], summary.rows or [])
    yield from [summary.value["note"]] if "note" in summary.value else []


def _call(call: Call) -> Iterator[str]:
    """What the user was shown stands outside the closed details."""
    summary, arguments = call.summary, call.arguments
    is_chart, is_shown = (summary.rows is not None and key in summary.value for key in ("_chart", "_html"))
    yield from _chart(summary.value) if is_chart else _rows(summary) if is_shown else ()
    yield f"<details>\n<summary>{escape(summary.sentence)} (<code>{escape(call.name)}</code>)</summary>"
    if is_chart:
        yield fenced_json(arguments, "chart")
    elif summary.rows is not None:
        yield fenced(arguments["sql"], "sql") if "sql" in arguments else fenced_json(arguments)
        yield from [fenced_json(arguments["params"])] if arguments.get("params") else []
        yield from () if is_shown else _rows(summary)
    else:
        yield fenced_json(arguments)
        yield fenced_json(summary.public) if isinstance(summary.value, dict) else fenced(call.output)
    yield "</details>"
