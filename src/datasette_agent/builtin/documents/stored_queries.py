"""SQL documents that come from a Datasette stored query, and go back to it."""

import difflib
from dataclasses import replace
from typing import Any

from ...common import Actor, Json
from ...data.access import may_with_query, one_database, stored_query
from ...data.errors import DataError
from ...data.guard import check_names
from ...data.reader import named_parameters
from ...data.sqltext import bare_parameters, with_numeric_parameters
from ...tools import ToolContext
from ..kept_queries import kept_queries_of
from ..results import DECLINED, render
from ..saving import accepted, store_query, values_last_used
from .library import BY_USER, Document, library_of

TEXT_FIELDS = "Its fields will give text. If :{0} is a number, write (:{0} + 0)."


async def _stored(datasette: Any, actor: Actor, database: str, name: str) -> Any:
    await kept_queries_of(datasette).synchronize()
    if not (query := await stored_query(datasette, actor, database, name)):
        raise DataError(f"There is no stored query {name} in {database} that you may view.")
    return query


async def open_query(
    datasette: Any, actor: Actor, owner: str, database: str, name: str, by: Json, conversation: str | None = None
) -> Document:
    query = await _stored(datasette, actor, database, name)
    document = Document(owner, "sql", query.title or name, conversation, database, name)
    return await library_of(datasette).create(document, query.sql, by)


async def save_back(context: ToolContext, document: Document, name: str | None, values: Json | None) -> Json:
    """To the query that the document came from or, given another name, as a new one.

    A stored query's fields give text, so the parameters that `values` show to be numbers are written to stay so.
    """
    datasette, actor, library = context.datasette, context.actor, library_of(context.datasette)
    if document.kind != "sql" or not document.database or not (name := name or document.query):
        raise DataError("Only a SQL document can be saved as a stored query; give that query's name as `query`.")
    typed = (await library.texts.read(document.id)).content
    values = named_parameters(values) or await values_last_used(datasette, context.conversation_id, typed)
    sql = with_numeric_parameters(typed, values)
    stored = await _stored(datasette, actor, document.database, name) if name == document.query else None
    # An approval counts only for the two texts that it showed.
    shown = [stored and stored.sql, sql]
    for memo in list(context.memos):
        if not await context.ask_user(""):
            return DECLINED
        if memo == shown:
            break
    else:
        if stored:
            await _check_update(datasette, actor, stored, sql)
        lines = list(difflib.unified_diff((stored.sql if stored else "").splitlines(), sql.splitlines(), n=10**6))[3:]
        action = "Replace the SQL of the" if stored else "Save this as the private"
        prompt = f"{action} stored query {name} in {document.database}?"
        advice = [TEXT_FIELDS.format(name) for name in bare_parameters(sql) if name not in values][:1]
        html = render("agent_save_difference.html", lines=lines or [f" {sql}"], advice=advice)
        if not await context.ask_user(prompt, html=html, text="\n".join(lines + advice), memo=shown):
            return DECLINED
    url = datasette.urls.query(document.database, name)
    if stored:
        accepted(await datasette.client.post(url + "/-/update", json={"update": {"sql": sql}}, actor=actor))
        await kept_queries_of(datasette).synchronize()
    else:
        await store_query(
            datasette, actor, document.database, {"name": name, "sql": sql, "title": document.title, "is_private": True}
        )
        await library.update(replace(document, query=name))
    if sql != typed:
        await library.texts.edit(document.id, lambda text: sql if text == typed else text, details=BY_USER)
    return {
        "ok": True,
        "status": "Saved.",
        "url": str(url),
        "_html": render("agent_saved_query.html", url=url, label=name),
    }


async def _check_update(datasette: Any, actor: Actor, stored: Any, sql: str) -> None:
    if stored.is_trusted:
        raise DataError(
            f"{stored.name} is a trusted query, which runs with the site's rights. Save it under another name."
        )
    if not await may_with_query(datasette, actor, "update-query", stored.database, stored.name):
        raise DataError(f"Permission denied: need update-query on {stored.database}/{stored.name}")
    seen = await one_database(datasette, actor, stored.database)
    check_names(sql, seen, unknown=seen.hidden)
