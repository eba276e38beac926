"""What the built-in tools share in giving their results."""

import functools
from collections.abc import Awaitable, Callable
from typing import Any

import jinja2

from ..common import Json, compact
from ..data.errors import DataError

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("datasette_agent"),
    autoescape=jinja2.select_autoescape(),
    auto_reload=False,
    trim_blocks=True,
)


def render(template: str, **context: object) -> str:
    return _templates.get_template(template).render(context)


def _as_json(**failure: object) -> Callable[[Callable[..., Awaitable[Json]]], Callable[..., Awaitable[str]]]:
    """A tool's result as JSON text, with a `DataError` as `{"error": …}`."""

    def decorate(function: Callable[..., Awaitable[Json]]) -> Callable[..., Awaitable[str]]:
        @functools.wraps(function)
        async def tool(*args: Any, **arguments: Any) -> str:
            try:
                return compact(await function(*args, **arguments))
            except DataError as error:
                return compact({**failure, "error": str(error), **error.details})

        return tool

    return decorate


json_result = _as_json()
write_result = _as_json(ok=False)
DECLINED = {"ok": False, "cancelled": True, "message": "The user declined. Do not try again unless they ask."}


def arguments(required: list[str], **properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": required}


TEXT = {"type": "string"}
