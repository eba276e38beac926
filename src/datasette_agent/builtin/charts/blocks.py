"""Charts in Markdown: a fenced `chart` block holds the arguments of `render_chart` as JSON."""

import asyncio
import json
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ...common import TOO_DEEP, Actor, Json, did_you_mean, encodable_json, is_too_deep
from ...data.errors import DataError
from .spec import TYPES
from .tool import RENDER_CHART, chart

if TYPE_CHECKING:
    from markdown_it.token import Token

MOST_CHARTS = 30
TOO_MANY = f"A document may have at most {MOST_CHARTS} charts."


def is_chart(token: Token) -> bool:
    return token.type == "fence" and token.info.strip() == "chart"


def blocks_in(text: str) -> list[Token]:
    from markdown_it import MarkdownIt  # slow to import

    return list(filter(is_chart, MarkdownIt("js-default").disable("inline").parse(text))) if "chart" in text else []


def arguments_of(block: str) -> Json:
    try:
        given = json.loads(block, strict=False)  # SQL is often written over several lines
    except (ValueError, RecursionError) as error:
        raise DataError(f"A chart block must be JSON: {error}") from None
    if not isinstance(given, dict):
        raise DataError("A chart block must be a JSON object.")
    if is_too_deep(given):
        raise DataError(f"A chart block is {TOO_DEEP}.")
    given = encodable_json({name: value for name, value in given.items() if value is not None})
    known = RENDER_CHART.input_schema["properties"]
    for name, value in given.items():
        if name not in known:
            raise DataError(f"A chart has no {name}.{did_you_mean(name, known)} It takes {', '.join(known)}.")
        if not isinstance(value, dict if name == "params" else str):
            raise DataError(f"A chart's {name} must be {'an object' if name == 'params' else 'text'}.")
    if missing := [name for name in RENDER_CHART.input_schema["required"] if name not in given]:
        raise DataError(f"A chart needs {', '.join(missing)}.")
    if given["chart_type"] not in TYPES:
        raise DataError(f"chart_type must be one of {', '.join(TYPES)}.")
    return given


def charts_in(text: str) -> list[Json]:
    """The arguments of each block. A malformed block is left out, since it is never run."""
    found = []
    for block in blocks_in(text):
        with suppress(DataError):
            found.append(arguments_of(block.content))
    return found


async def draw_block(datasette: Any, actor: Actor, block: str) -> Json:
    """The result of `render_chart`, or its `error`."""
    try:
        return await chart(datasette, actor, arguments_of(block))
    except DataError as error:
        return {"error": str(error), **error.details}


def _contents(text: str) -> list[str]:
    return list(dict.fromkeys(block.content for block in blocks_in(text)))


async def draw_blocks(datasette: Any, actor: Actor, text: str) -> dict[str, Json]:
    """Each block's result, by its content."""
    return {
        block: await draw_block(datasette, actor, block) if index < MOST_CHARTS else {"error": TOO_MANY}
        for index, block in enumerate(await asyncio.to_thread(_contents, text))
    }


async def chart_problems(datasette: Any, actor: Actor, text: str, before: str = "") -> list[str]:
    """What the author should hear about the blocks that were not there `before`."""
    old, new = await asyncio.to_thread(lambda: (_contents(before), _contents(text)))
    problems = [TOO_MANY] if len(new) > MOST_CHARTS else []
    for number, block in enumerate(new[:MOST_CHARTS], 1):
        output = {} if block in old else await draw_block(datasette, actor, block)
        if "error" in output:
            columns = output.get("columns")
            has = f" Its columns are {', '.join(columns)}." if isinstance(columns, list) else ""
            problems.append(f"Chart {number} cannot be drawn: {output['error']}{has}")
        elif output.get("truncated"):
            problems.append(f"Chart {number} has only some of its rows. {output['note']} Aggregate in SQL.")
    return problems
