"""The one tool `document`, on the methods of the edit library's toolset."""

import asyncio
import json
from typing import Any
from xml.etree import ElementTree

from ...common import Actor, Json
from ...data.access import default_database, one_database
from ...data.errors import DataError
from ...edit import EditError, NotFound
from ...edit.definitions import EDIT, RANGE
from ...edit.toolset import undo_target
from ...runtime.log import Log
from ...storage import storage_of
from ...tools import AgentTool, ToolContext
from ..charts.blocks import chart_problems
from ..explorer.reports import reports_of
from ..results import TEXT, arguments, json_result
from .library import BY_AGENT, Document, library_of
from .stored_queries import open_query, save_back

INTEGER = {"type": "integer"}
# For each command that edits or views: the arguments that it needs, and those that it may have.
_TOOLSET = {
    "view": ((), ("view_range",)),
    "str_replace": (("old_str", "new_str"), ()),
    "insert": (("insert_line",), ("insert_text", "new_str", "version")),
    "edit": (("edits",), ("version",)),
    "undo_edit": ((), ("version",)),
}


@json_result
async def document(
    datasette: Any, actor: Actor, context: ToolContext, command: str, id: str | None = None, **given: Any
) -> Json:
    library, record = library_of(datasette), await Log(storage_of(datasette)).record(context.conversation_id or "")
    if not record:
        raise DataError("Documents belong to the owner of a conversation, and this call has none.")
    before = ""
    try:
        if command == "create":
            found = await _create(context, record.owner, given)
            result = {"id": found.id, "version": 1, "status": "Created. The user can see it; do not repeat its text."}
        elif not id:
            listed = [{"id": d.id, "title": d.title, "kind": d.kind} for d in await library.owned_by(record.owner)]
            return {"documents": listed} | ({} if command == "view" else {"error": f"{command} needs an id."})
        elif command == "rename":
            found = await library.rename(await library.find(record.owner, id), given.get("title", ""))
            result = {"status": "Renamed."}
        else:
            found = await library.find(record.owner, id)
            if found.kind == "markdown" and command != "view":
                before = (await library.texts.read(found.id)).content
            result = await (
                save_back(context, found, given.get("query"), given.get("params"))
                if command == "save"
                else _use_toolset(context, found, command, given)
            )
    except NotFound:
        raise DataError(f"There is no document {id}. View without an id lists them.") from None
    except EditError as error:
        raise DataError(str(error)) from None
    if found.kind == "svg" and "error" not in result:
        result |= await asyncio.to_thread(_svg_problem, (await library.texts.read(found.id)).content)
    if found.kind == "markdown" and "error" not in result and command not in ("view", "rename"):
        problems = await chart_problems(datasette, actor, (await library.texts.read(found.id)).content, before)
        result |= {"warning": " ".join(problems)} if problems else {}
    return result | {"_document": {"id": found.id, "title": found.title, "command": command}}


async def _create(context: ToolContext, owner: str, given: Json) -> Document:
    datasette, actor, kind = context.datasette, context.actor, given.get("kind", "markdown")
    database = None
    if kind == "sql" or "query" in given:
        name = given.get("database") or await default_database(datasette, actor)
        database = (await one_database(datasette, actor, name)).name
    if database and "query" in given and "content" not in given:
        return await open_query(datasette, actor, owner, database, given["query"], BY_AGENT, context.conversation_id)
    if "content" not in given:
        raise DataError("create needs content, or the name of a stored query to open.")
    library, made = (
        library_of(datasette),
        Document(owner, kind, given.get("title", ""), context.conversation_id, database),
    )
    made = await library.create(made, given["content"], BY_AGENT)
    await library.toolset.view(made.id, actor={"id": context.conversation_id})  # it knows the lines that it wrote
    return made


async def _use_toolset(context: ToolContext, found: Document, command: str, given: Json) -> Json:
    needed, optional = _TOOLSET[command]
    if missing := [name for name in needed if name not in given]:
        raise DataError(f"{command} needs {' and '.join(missing)}.")
    if await (reports := reports_of(context.datasette)).find(found.id):
        await reports.check_citations(
            found.id, json.dumps([given.get(name) for name in ("new_str", "insert_text", "edits")])
        )
    if command == "undo_edit":
        history = await library_of(context.datasette).texts.history(found.id)
        undone = undo_target(history, history[-1].number) + 1
        if any(version.number == undone and version.details.get("by") == "user" for version in history):
            raise DataError("The user has changed the text, and undo_edit would take that back. Use str_replace.")
    method = getattr(library_of(context.datasette).toolset, command)
    # The toolset remembers what each "actor" last saw, and it is a conversation that sees.
    passed = {name: given[name] for name in needed + optional if name in given}
    result: Json = json.loads(await method(found.id, **passed, actor={"id": context.conversation_id}))
    about = (
        {"title": found.title, "kind": found.kind, "database": found.database}
        if result.pop("metadata", None) is not None
        else {}
    )
    return {name: value for name, value in about.items() if value} | result


def _svg_problem(text: str) -> Json:
    try:
        ElementTree.fromstring(text.strip())
    except ElementTree.ParseError as error:
        return {"warning": f"The SVG cannot be shown, because it is not well-formed XML: {error}"}
    return {}


DOCUMENT = AgentTool(
    "document",
    "Write and edit documents that the user sees beside the chat and may type in too. "
    "create: kind, title, content; or database and query to open a stored query. view: numbered lines; without id, "
    "a list. Change one by small edits, never by retyping it: str_replace (old_str must match once), insert (after "
    "insert_line), edit (several, all or none), undo_edit. rename: title. "
    "save: store a SQL document as the stored query `query`; params are sample values. "
    "In Markdown, a ```chart block with render_chart's arguments as JSON draws a chart.",
    arguments(
        ["command"],
        command={"enum": ["create", *_TOOLSET, "rename", "save"], **TEXT},
        id=TEXT,
        kind={"enum": ["markdown", "sql", "svg"], **TEXT},
        **dict.fromkeys(("title", "content", "database", "query", "old_str", "new_str", "insert_text"), TEXT),
        insert_line=INTEGER,
        view_range=RANGE,
        edits={"type": "array", "items": EDIT},
        version=INTEGER,
        params={"type": "object"},
    )
    | {"additionalProperties": False},
    document,
    writes=True,
)
