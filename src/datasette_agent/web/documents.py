"""The routes of documents."""

import base64
import re
from dataclasses import asdict, replace
from typing import Any

from datasette import Response
from markupsafe import Markup

from ..builtin.commands import sql_command
from ..builtin.documents.deleting import delete_document
from ..builtin.documents.library import BY_USER, LISTED, LONGEST_TEXT, Document, library_of
from ..builtin.documents.stored_queries import open_query
from ..builtin.documents.tool import DOCUMENT
from ..builtin.explorer.reports import reports_of
from ..builtin.queries import SQL_QUERY
from ..builtin.results import render
from ..common import Json
from ..data.reader import LONGEST_SQL, Query, named_parameters
from ..data.sqltext import parameter_names
from ..edit import Editable, MergeConflict
from ..runtime.events import Command
from ..runtime.refused import Refused
from . import standalone
from .report_export import report_html
from .responses import csv_file, exactly, html_file, site_page, text_file
from .visit import Visit, json_object

LARGEST_SAVE = 13 * LONGEST_TEXT  # two texts, in JSON's longest spelling
# Whether in an <img> or opened by itself, an SVG can run no script and load nothing.
_INERT = {
    "content-security-policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:",
    "x-content-type-options": "nosniff",
}


async def own_document(visit: Visit) -> Document:
    return await library_of(visit.datasette).find(await visit.owner(), visit.path["document"])


async def _text(visit: Visit, document: Document) -> Editable:
    texts, version = library_of(visit.datasette).texts, visit.number("version")
    return await (texts.read_version(document.id, version) if version else texts.read(document.id))


async def _described(visit: Visit, document: Document, text: Editable) -> Any:
    about = {name: value for name, value in asdict(document).items() if name != "owner"}
    about["is_report"] = await reports_of(visit.datasette).find(document.id) is not None
    parameters = parameter_names(text.content[:LONGEST_SQL]) if document.kind == "sql" else []
    return Response.json(about | {"version": text.version, "content": text.content, "parameters": parameters})


async def listing(visit: Visit) -> Any:
    found = await library_of(visit.datasette).owned_by(await visit.owner(), visit.request.args.get("next") or "~")
    context = {"documents": found, "next": found[-1].id if len(found) == LISTED else None}
    return await site_page(visit, "agent_documents.html", context)


async def from_query(visit: Visit) -> Any:
    """The action on a stored query's page. It opens the document that one has for that query, or makes one."""
    database, name = (visit.request.args.get(key) or "" for key in ("database", "query"))
    response = Response.redirect("")
    owner = await visit.owner_for(response)
    stored, library = await visit.datasette.get_query(database, name), library_of(visit.datasette)
    linked = [d for d in await library.owned_by(owner) if (d.database, d.query) == (database, name)][:1]
    if not (stored and linked and (await library.texts.read(linked[0].id)).content == stored.sql):
        linked = [await open_query(visit.datasette, visit.actor, owner, database, name, BY_USER)]
    response.headers["Location"] = visit.datasette.urls.path(f"/-/agent/documents/{linked[0].id}")
    return response


async def read(visit: Visit) -> Any:
    document = await own_document(visit)
    text = await _text(visit, document)
    return (
        Response.json({"version": text.version})
        if text.version == visit.number("known")
        else await _described(visit, document, text)
    )


async def versions(visit: Visit) -> Any:
    history = await library_of(visit.datasette).texts.history((await own_document(visit)).id)
    return Response.json({"versions": [{"version": v.number, "at": v.created_at, **v.details} for v in history]})


async def save(visit: Visit) -> Any:
    document, body = await own_document(visit), await visit.fields(LARGEST_SAVE, base=str, content=str)
    try:
        return await _described(
            visit, document, await library_of(visit.datasette).save(document, body["base"], body["content"])
        )
    except MergeConflict as conflict:
        raise Refused(f"Someone else has changed line {conflict.line} too.", 409, conflict=True) from None


async def restore(visit: Visit) -> Any:
    document, body = await own_document(visit), await visit.fields(version=int)
    return await _described(visit, document, await library_of(visit.datasette).restore(document, body["version"]))


async def rename(visit: Visit) -> Any:
    document, body = await own_document(visit), await visit.fields(title=str)
    return Response.json({"title": (await library_of(visit.datasette).rename(document, body["title"])).title})


async def delete(visit: Visit) -> Any:
    await delete_document(visit.datasette, await own_document(visit))
    return Response.json({"deleted": True})


async def download(visit: Visit) -> Any:
    document = await own_document(visit)
    extension = "md" if document.kind == "markdown" else document.kind
    return text_file((await _text(visit, document)).content, document.title, extension, _INERT)


async def html(visit: Visit) -> Any:
    document = await own_document(visit)
    return await html_file(visit, document.title, await document_html(visit, document))


async def document_html(visit: Visit, document: Document) -> Markup:
    if report := await reports_of(visit.datasette).find(document.id):
        return await report_html(visit.datasette, visit.actor, report)
    text = (await library_of(visit.datasette).texts.read(document.id)).content
    if document.kind == "markdown":
        return await standalone.markdown_html(visit.datasette, visit.actor, text)
    image = base64.b64encode(_with_namespace(text).encode()).decode()
    return Markup(render("agent_document.html", document=document, text=text, image=image))


def _with_namespace(svg: str) -> str:
    """Models leave it out, and an <img> then shows nothing."""
    return (
        svg if "xmlns=" in svg else re.sub(r"<svg\b", '<svg xmlns="http://www.w3.org/2000/svg"', svg, count=1)
    ).strip()


async def image(visit: Visit) -> Any:
    svg = _with_namespace((await _text(visit, await own_document(visit))).content)
    return Response(svg, headers=_INERT, content_type="image/svg+xml; charset=utf-8")


async def run(visit: Visit) -> Any:
    """Rows for SQL that reads. SQL that writes needs approval, so it goes to a conversation."""
    document, body = await own_document(visit), await visit.fields(params=dict)
    if document.kind != "sql" or not document.database:
        raise Refused("Only a SQL document can be run.")
    command = await sql_command(document.database, (await _text(visit, document)).content, body["params"])
    if command.name != SQL_QUERY.name:
        return await _in_a_conversation(visit, document, body, f"Run {document.title}", command)
    return exactly(await SQL_QUERY.fn(visit.datasette, visit.actor, **command.arguments | {"display": "model"}))


async def csv(visit: Visit) -> Any:
    document, values = await own_document(visit), json_object(visit.request.args.get("params"), "params")
    if document.kind != "sql" or not document.database:
        raise Refused("Only a SQL document has rows.")
    query = Query(document.database, (await _text(visit, document)).content, named_parameters(values))
    return await csv_file(visit, query, document.title.lower())


async def store(visit: Visit) -> Any:
    document, body = await own_document(visit), await visit.fields(query=str)
    values = {"params": body["params"]} if body.get("params") else {}
    command = Command(DOCUMENT.name, {"command": "save", "id": document.id, "query": body["query"], **values})
    return await _in_a_conversation(visit, document, body, f"Save {document.title} as a stored query", command)


async def _in_a_conversation(visit: Visit, document: Document, body: Json, message: str, command: Command) -> Any:
    conversation = await visit.own_or_new(str(body.get("conversation") or document.conversation), document.owner)
    if not document.conversation:
        await library_of(visit.datasette).update(replace(document, conversation=conversation.id))
    await visit.agent.send(conversation, message, visit.caller, command)
    return Response.json({"conversation_id": conversation.id})
