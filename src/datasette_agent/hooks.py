"""Datasette's hooks. This module loads with every `datasette` command, so it imports the rest only when needed."""

from typing import Any
from urllib.parse import urlencode

from pluggy import HookimplMarker

from .common import BACKGROUND, CHAT, EXPLORE, PURPOSE, Actor, Json

hookimpl = HookimplMarker("datasette")


@hookimpl
def register_actions() -> list[Any]:
    from datasette.permissions import Action

    return [
        Action(name=CHAT, description="Chat with the agent"),
        Action(name=EXPLORE, description="Have the agent explore a database or a table"),
        Action(name=BACKGROUND, description="Start background agents"),
    ]


@hookimpl
def register_llm_purposes() -> list[Any]:
    from datasette_llm import Purpose

    return [Purpose(PURPOSE, "The agent that answers questions about the databases")]


@hookimpl
def register_agent_tools() -> list[Any]:
    from .builtin import TOOLS

    return TOOLS


@hookimpl
def register_events() -> list[Any]:
    from .data.changes.event import AgentChangeEvent

    return [AgentChangeEvent]


@hookimpl
def register_routes() -> list[Any]:
    from .web.routes import routes

    return routes()


@hookimpl
def register_commands(cli: Any) -> None:
    from .cli import add_commands

    add_commands(cli)


@hookimpl
async def startup(datasette: Any) -> None:
    from .builtin.lifecycle import start

    await start(datasette)


@hookimpl
async def shutdown(datasette: Any) -> None:
    from .builtin.lifecycle import stop

    await stop(datasette)


async def _chat_links(datasette: Any, actor: Actor) -> list[Json]:
    link = {"href": datasette.urls.path("/-/agent"), "label": "Datasette Agent"}
    return [link] if await datasette.allowed(action=CHAT, actor=actor) else []


@hookimpl
async def menu_links(datasette: Any, actor: Actor) -> list[Json]:
    return await _chat_links(datasette, actor)


async def _explore_links(datasette: Any, actor: Actor, *names: str) -> list[Json]:
    from datasette.utils import tilde_encode

    href = datasette.urls.path(f"/-/agent/explore/{'/'.join(map(tilde_encode, names))}")
    link = {"href": href, "label": "Explore with AI agent", "description": "A report whose figures you can check"}
    return [link] if await datasette.allowed(action=EXPLORE, actor=actor) else []


async def _ask_links(datasette: Any, actor: Actor, request: Any, what: str) -> list[Json]:
    if not request:
        return []
    # The request's path has the base_url only if no proxy has taken it off.
    page = datasette.urls.path(request.scope.get("route_path", request.path)) + "?" * bool(request.query_string)
    action = {"label": "Ask the agent", "description": f"Start a chat about {what}"}
    query = urlencode({"page": page + request.query_string})
    return [action | {"href": f"{link['href']}?{query}"} for link in await _chat_links(datasette, actor)]


@hookimpl
async def database_actions(datasette: Any, actor: Actor, database: str, request: Any) -> list[Json]:
    ask = await _ask_links(datasette, actor, request, "this database")
    return ask + await _explore_links(datasette, actor, database)


@hookimpl
async def table_actions(datasette: Any, actor: Actor, database: str, table: str, request: Any) -> list[Json]:
    ask = await _ask_links(datasette, actor, request, "these rows")
    return ask + await _explore_links(datasette, actor, database, table)


@hookimpl
async def view_actions(datasette: Any, actor: Actor, database: str, view: str, request: Any) -> list[Json]:
    return await table_actions(datasette, actor, database, view, request)


@hookimpl
async def row_actions(datasette: Any, actor: Actor, request: Any) -> list[Json]:
    return await _ask_links(datasette, actor, request, "this row")


@hookimpl
async def homepage_actions(datasette: Any, actor: Actor) -> list[Json]:
    description = "Ask about your data in plain words"
    return [link | {"description": description} for link in await _chat_links(datasette, actor)]


@hookimpl
async def query_actions(
    datasette: Any, actor: Actor, database: str, query_name: str | None, request: Any
) -> list[Json]:
    path = f"/documents/from-query?{urlencode({'database': database, 'query': query_name})}"
    action = {"label": "Open as a document", "description": "Edit this query with the agent"}
    links = [action | {"href": link["href"] + path} for link in await _chat_links(datasette, actor) if query_name]
    return await _ask_links(datasette, actor, request, "this query") + links


@hookimpl
async def jump_items_sql(datasette: Any, actor: Actor, request: Any) -> list[Any]:
    from .web.conversations import jump_items

    return await jump_items(datasette, request) if request.args.get("q") and await _chat_links(datasette, actor) else []


@hookimpl
async def extra_body_script(datasette: Any, request: Any) -> str:
    from .web.pages import jump_script

    return jump_script(datasette) if request and await _chat_links(datasette, request.actor) else ""
