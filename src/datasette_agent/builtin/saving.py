"""The tool `save_query`. Datasette's own endpoints decide, as the actor."""

import asyncio
import re
from typing import Any

from ..common import Actor, Json
from ..data.access import may, one_database
from ..data.errors import DataError
from ..data.guard import check_names
from ..data.reader import named_parameters
from ..data.schema import find
from ..data.sqltext import bare_statement, parameter_names, plain_words, with_numeric_parameters
from ..runtime.events import Replied
from ..storage import storage_of
from ..tools import AgentTool, ToolContext
from .conversations.reading import outline
from .kept_queries import kept_queries_of
from .results import DECLINED, TEXT, arguments, render, write_result


async def _check(
    datasette: Any, actor: Actor, database: str, name: str, sql: str, is_private: bool
) -> tuple[str, Json]:
    seen = await one_database(datasette, actor, database)
    if not await may(datasette, actor, "store-query", seen.name):
        raise DataError(f"Permission denied: saving a query in {seen.name} needs execute-sql and store-query.")
    if is_private and not (actor or {}).get("id"):
        raise DataError("A private query needs an owner. Sign in, or save it with is_private=false.")
    if not re.fullmatch(r"[^/.\n]{1,200}", name):
        raise DataError("The name must have 1 to 200 characters, and no dot, slash or line break.")
    if find(seen.tables, name) or await kept_queries_of(datasette).is_taken(seen.name, name):
        raise DataError(f"The name {name} is taken already. Choose another.")
    check_names(sql, seen, unknown=seen.hidden)
    url = datasette.urls.database(seen.name) + "/-/queries/analyze"
    analysis = accepted(await datasette.client.get(url, params={"sql": sql}, actor=actor))
    if analysis["analysis_error"] or not analysis["has_sql"]:
        raise DataError(f"The SQL cannot be saved: {analysis['analysis_error'] or 'it is empty'}")
    if analysis["save_disabled"]:
        raise DataError("Permission denied: this user may not run that SQL, and so may not save it.")
    return seen.name, analysis


def accepted(response: Any) -> Json:
    body: Json = response.json()
    if response.is_error:
        raise DataError(body.get("error") or "; ".join(body["errors"]))
    return body


async def store_query(datasette: Any, actor: Actor, database: str, query: Json) -> Json:
    database, _ = await _check(datasette, actor, database, query["name"], query["sql"], query["is_private"])
    url = datasette.urls.database(database) + "/-/queries/store"
    stored: Json = accepted(await datasette.client.post(url, json={"query": query}, actor=actor))["query"]
    await kept_queries_of(datasette).keep(database, query["name"])
    kept = await datasette.get_query(database, query["name"])
    if not kept or (kept.sql, kept.owner_id) != (stored["sql"], stored["owner_id"]):  # another process was first
        raise DataError(f"The name {query['name']} is taken already. Choose another.")
    return stored


async def values_last_used(datasette: Any, conversation: str | None, sql: str) -> Json:
    """The parameters of the conversation's latest call with this SQL, however it was spaced."""
    if not (conversation and parameter_names(sql)):
        return {}
    entries, words = await outline(storage_of(datasette), conversation), plain_words(bare_statement(sql))

    def search() -> Json:
        calls = [
            call["arguments"] for entry in entries if isinstance(entry.event, Replied) for call in entry.event.calls
        ]
        for given in reversed(calls):
            has_values = isinstance(given, dict) and given.get("params") and isinstance(given["params"], dict)
            if has_values and plain_words(bare_statement(str(given.get("sql", "")))) == words:
                return named_parameters(given["params"])
        return {}

    return await asyncio.to_thread(search)


@write_result
async def save_query(
    datasette: Any,
    actor: Actor,
    context: ToolContext,
    database: str,
    name: str,
    sql: str,
    title: str | None = None,
    description: str | None = None,
    is_private: bool = True,
) -> Json:
    sql = with_numeric_parameters(sql, await values_last_used(datasette, context.conversation_id, sql))
    database, analysis = await _check(datasette, actor, database, name, sql, is_private)
    query = {"name": name, "sql": sql, "title": title, "description": description, "is_private": is_private}
    kind = "a query that changes data" if analysis["analysis_is_write"] else "a read-only query"
    readers = "Only you can see it." if is_private else "Everyone who may view this database's queries can see it."
    fields = f" Form fields: {', '.join(analysis['parameters'])}." if analysis["parameters"] else ""
    about = [text for text in (title, description, f"This is {kind}. {readers}{fields}") if text]
    html, text = render("agent_save_query.html", sql=sql, about=about), "\n".join([sql, *about])
    # The Save button is the user's approval already.
    if not context.is_users_own and not await context.ask_user(
        f"Save this query as {name} in {database}?", html=html, text=text
    ):
        return DECLINED
    stored = await store_query(datasette, actor, database, query)
    url = str(datasette.urls.query(database, name))
    return {
        "ok": True,
        "database": database,
        "name": name,
        "url": url,
        **{key: stored[key] for key in ("is_write", "is_private", "parameters")},
        "_html": render("agent_saved_query.html", url=url, label=title or name, is_private=is_private),
    }


SAVE_QUERY = AgentTool(
    "save_query",
    "Only when asked to save a query: keep SQL as a stored query, without running it. :parameters become form fields, "
    "which give text: write (:n + 0) for a number.",
    arguments(
        ["database", "name", "sql"],
        database=TEXT,
        name=TEXT,
        sql=TEXT,
        title=TEXT,
        description=TEXT,
        is_private={"type": "boolean", "default": True},
    ),
    save_query,
)
