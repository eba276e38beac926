"""The four tools, as plain functions and on a chat."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from typing import Any

from sqlalchemy import SingletonThreadPool
from sqlalchemy.exc import SQLAlchemyError, StatementError

from ..common import Json, compact, encodable
from .chats import Tool, attach
from .database import Change, Database
from .descriptions import tool_specs
from .errors import CrudError, explain
from .sources import Names, expose

Approve = Callable[[Change], bool | Awaitable[bool]]

_chat_loop: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("chat_loop", default=None)


def db_tools(
    *sources: object,
    tables: Names = None,
    exclude: Names = None,
    max_rows: int = 100,
    read_only: bool = False,
    approve: Approve | None = None,
    time_limit: float = 30,
) -> list[Callable[..., str]]:
    """db_read, db_create, db_update and db_delete. Each returns JSON text, with an "error" if it failed."""
    return [tool.run for tool in _tools(sources, tables, exclude, max_rows, read_only, approve, time_limit)]


def register_db_tools[T](
    chat: T,
    *sources: object,
    tables: Names = None,
    exclude: Names = None,
    max_rows: int = 100,
    read_only: bool = False,
    approve: Approve | None = None,
    time_limit: float = 30,
) -> T:
    """Give the tools to a chatlas Chat or an llm conversation, in place of any earlier ones, and return it."""
    attach(chat, _tools(sources, tables, exclude, max_rows, read_only, approve, time_limit))
    return chat


def _tools(
    sources: tuple[object, ...],
    tables: Names,
    exclude: Names,
    max_rows: int,
    read_only: bool,
    approve: Approve | None,
    time_limit: float,
) -> list[Tool]:
    if not 0.001 <= time_limit <= 86_400:
        raise ValueError("time_limit must be between 0.001 and 86,400 seconds.")
    engine, catalog = expose(sources, tables, exclude, max_rows)
    database = Database(engine, catalog, approve and (lambda change: _decision(approve, change)), time_limit)

    def db_read(
        table: str, filter: str = "", columns: list[str] | None = None, order: str | None = None, offset: int = 0
    ) -> str:
        return _answer(lambda: database.read(catalog.read(table, filter, columns, order, offset)))

    def db_create(table: str, values: dict[str, Any] | str) -> str:
        return _answer(lambda: database.write(catalog.create(table, values)))

    def db_update(table: str, filter: str, values: dict[str, Any] | str) -> str:
        return _answer(lambda: database.write(catalog.update(table, filter, values)))

    def db_delete(table: str, filter: str) -> str:
        return _answer(lambda: database.write(catalog.delete(table, filter)))

    # One thread, so that calls made together run in the order in which the model wrote them.
    worker = ThreadPoolExecutor(1, "db_tools")

    async def off_loop(work: Callable[[], str]) -> str:
        if isinstance(engine.pool, SingletonThreadPool):  # another thread would get another in-memory database
            return work()
        context = copy_context()
        context.run(_chat_loop.set, loop := asyncio.get_running_loop())
        return await loop.run_in_executor(worker, context.run, work)

    functions: list[Callable[..., str]] = [db_read, db_create, db_update, db_delete]
    tools = [Tool(spec, run, off_loop) for spec, run in zip(tool_specs(catalog, read_only), functions, strict=False)]
    for tool in tools:
        tool.run.__doc__ = tool.spec.description
    return tools


def _answer(work: Callable[[], Json]) -> str:
    try:
        result = work()
    except CrudError as error:
        result = {"error": str(error)}
    except SQLAlchemyError as error:
        result = {"error": explain(error.orig if isinstance(error, StatementError) and error.orig else error)}
    return encodable(compact(result))


def _decision(approve: Approve, change: Change) -> bool:
    answer = approve(change)
    if not inspect.isawaitable(answer):
        return bool(answer)

    async def awaited() -> bool:
        return bool(await answer)

    if loop := _chat_loop.get():
        return asyncio.run_coroutine_threadsafe(awaited(), loop).result()
    return asyncio.run(awaited())
