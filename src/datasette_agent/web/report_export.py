"""A report with the SQL and the rows of each query that it cites, so that a reader with no access can check it."""

import asyncio
from typing import Any

from markupsafe import Markup

from ..builtin.charts.blocks import draw_blocks
from ..builtin.documents.library import library_of
from ..builtin.explorer.reports import CITATION, Report, cited_in, reports_of
from ..builtin.markdown_text import fenced, fenced_json, result_table
from ..builtin.results import render
from ..common import Actor, Json, plural
from .decimals import aligned
from .markdown import with_chart_tables
from .standalone import markdown_html, text_html

EXPORTED_ROWS = 25


def _evidence(cited: Json) -> str:
    rows, total = cited["rows"][:EXPORTED_ROWS], cited["total"]
    shown = (
        plural(len(rows), "row")
        if total == len(rows)
        else f"the first {len(rows)} rows{f' of {total:,}' if total else ''}"
    )
    parameters = [fenced_json(cited["params"])] if cited["params"] else []
    when = f"On {cited['at'][:10]} at {cited['at'][11:16]} UTC this gave {shown}:"
    return "\n\n".join([fenced(cited["sql"], "sql"), *parameters, when, result_table(cited["columns"], rows)])


async def _linked(datasette: Any, report: Report) -> tuple[str, dict[int, Json]]:
    text = (await library_of(datasette).texts.read(report.id)).content
    cited = await reports_of(datasette).citations(report.id, cited_in(text))
    return CITATION.sub(
        lambda found: f"[q{found[1]}](#q{found[1]})" if int(found[1]) in cited else found[0], text
    ), cited


async def report_html(datasette: Any, actor: Actor, report: Report) -> Markup:
    """Charts are drawn as `actor`; the cited rows are those that were kept."""
    text, cited = await _linked(datasette, report)
    body = await markdown_html(datasette, actor, text)

    def write() -> Markup:
        queries = {
            number: text_html(_evidence(query | {"rows": aligned(query["rows"][:EXPORTED_ROWS])}))
            for number, query in cited.items()
        }
        return Markup(render("agent_report_export.html", body=body, queries=queries))

    return await asyncio.to_thread(write)


async def report_markdown(datasette: Any, actor: Actor, report: Report) -> str:
    text, cited = await _linked(datasette, report)
    charts = await draw_blocks(datasette, actor, text)

    def write() -> str:
        queries = [f"### q{number}\n\n{_evidence(query)}" for number, query in cited.items()]
        return "\n\n".join([with_chart_tables(text, charts).rstrip(), *["## Queries"] * bool(queries), *queries]) + "\n"

    return await asyncio.to_thread(write)
