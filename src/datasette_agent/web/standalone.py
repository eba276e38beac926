"""HTML that needs nothing else: no request, and no script but the one that draws charts."""

import asyncio
import base64
import functools
import hashlib
import re
from importlib import resources
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markupsafe import Markup

from ..builtin.charts.blocks import draw_blocks, is_chart
from ..builtin.results import render
from ..builtin.steps import rows_of
from ..common import Actor, Json, compact, encodable

TABLE_ROWS = 100
_CHART = '<figure class="agent-chart" data-chart='  # escaped text cannot spell this
_TIMES = re.compile(r"(?<=[A-Za-z0-9)])\*(?=[A-Za-z0-9(])")
_MARKDOWN = MarkdownIt("js-default").disable("image")  # that preset leaves HTML as text


def _times_sign(state: StateInline, is_silent: bool) -> bool:
    """The stars of price*qty*(1-discount) are no emphasis."""
    if is_times := bool(_TIMES.match(state.src, state.pos)):
        state.pending, state.pos = state.pending + "*" * (not is_silent), state.pos + 1
    return is_times


_MARKDOWN.inline.ruler.before("emphasis", "times", _times_sign)


def text_html(text: str, charts: dict[str, Json] | None = None) -> Markup:
    """Untrusted Markdown. A chart block stays code unless `charts` has its result."""
    tokens = _MARKDOWN.parse(text)
    for token in tokens:
        if is_chart(token) and charts and token.content in charts:
            token.type, token.content = "html_block", str(chart_html(charts[token.content]))
    html = _MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {})
    # What may scroll sideways must be within reach of the keyboard.
    return Markup(html.replace("<table>", '<table tabindex="0">'))


async def markdown_html(datasette: Any, actor: Actor, text: str) -> Markup:
    """With its charts drawn from what this actor may read."""
    return await asyncio.to_thread(text_html, text, await draw_blocks(datasette, actor, text))


def chart_html(output: Json) -> Markup:
    """From a result of `render_chart`. Its first rows stand in for it until the script has run."""
    if "_chart" not in output:
        return Markup('<p class="agent-problem">This chart cannot be drawn. {}</p>').format(output.get("error", ""))
    rows = rows_of(output)
    data = {name: output.get(name) for name in ("_chart", "columns", "truncated", "total_rows")} | {"rows": rows}
    return Markup(render("agent_chart.html", output=output, data=compact(data), rows=rows, most=TABLE_ROWS))


@functools.cache
def _chart_assets() -> Json:
    static = resources.files("datasette_agent") / "static"
    script = (static / "charts.js").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return {"script": Markup(script), "digest": digest, "style": Markup((static / "charts.css").read_text("utf-8"))}


def page(title: str, body: Markup) -> str:
    charts = _chart_assets() if _CHART in body else None
    return encodable(render("agent_standalone.html", title=title, body=body, charts=charts))
