"""Putting tools on a chatlas Chat or an llm conversation."""

import functools
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from ..common import compact
from .specs import ToolSpec

_NAMES = ("db_read", "db_create", "db_update", "db_delete")


@dataclass(frozen=True)
class Tool:
    spec: ToolSpec
    run: Callable[..., str]
    off_loop: Callable[[Callable[[], str]], Awaitable[str]]

    def call(self, /, **arguments: Any) -> str:
        try:
            inspect.signature(self.run).bind(**arguments)
        except TypeError as error:
            takes = ", ".join(self.spec.parameters["properties"])
            return compact({"error": f"{self.spec.name} takes {takes}: {error}."})
        return self.run(**arguments)

    async def call_async(self, /, **arguments: Any) -> str:
        return await self.off_loop(functools.partial(self.call, **arguments))


def attach(chat: Any, tools: list[Tool]) -> None:
    if hasattr(chat, "get_tools") and hasattr(chat, "set_tools"):
        kept = [tool for tool in chat.get_tools() if tool.name not in _NAMES]
        chat.set_tools([*kept, *map(_for_chatlas, tools)])
        return
    import llm

    if not isinstance(chat, llm.Conversation | llm.AsyncConversation):
        raise TypeError(f"chat must be a chatlas Chat or an llm conversation, not {type(chat).__name__}.")
    is_async = isinstance(chat, llm.AsyncConversation)
    kept = [tool for tool in chat.tools or () if getattr(tool, "name", getattr(tool, "__name__", "")) not in _NAMES]
    added = [
        llm.Tool(t.spec.name, t.spec.description, t.spec.parameters, t.call_async if is_async else t.call)
        for t in tools
    ]
    chat.tools = [*kept, *added]


def _for_chatlas(tool: Tool) -> Any:
    import chatlas

    async def later(arguments: dict[str, Any]) -> AsyncIterator[str]:
        yield await tool.call_async(**arguments)

    def call(**arguments: Any) -> str | AsyncIterator[str]:
        # One Chat serves both chat() and chat_async(). The first refuses async tools, and the second runs plain
        # ones on the event loop but awaits an async generator that they return. So look at who is calling: a
        # running loop is no sign, since a notebook has one during chat() too.
        frame = inspect.currentframe()
        awaited = frame and frame.f_back and frame.f_back.f_code.co_flags & inspect.CO_COROUTINE
        return later(arguments) if awaited else tool.call(**arguments)

    # Strict schemas allow neither optional arguments nor an object with free keys.
    spec = tool.spec
    return chatlas.Tool(
        func=call, name=spec.name, description=spec.description, parameters=spec.parameters, strict=False
    )
