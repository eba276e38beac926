"""The tool `import_file`. A user calls it by adding a file to a chat; the model is not offered it."""

import asyncio
import sys
from dataclasses import replace
from functools import partial
from typing import Any

from ..common import Actor, Json
from ..data.access import Visible, every_database, may, one_database, permitted_databases
from ..data.changes.appending import Append, fitted
from ..data.changes.importing import Import
from ..data.changes.plans import Plan
from ..data.errors import DataError
from ..data.files.staging import Staged
from ..data.files.tables import AS_TEXT, Ambiguous, Choices, FileTable, tables_of
from ..data.files.uploads import discard_uploads, staged_upload
from ..questions import QuestionPending
from ..tools import AgentTool, ToolContext
from .card import card_for
from .import_card import import_card
from .results import TEXT, arguments, write_result
from .writing import after_a_crash, change_with_approval

_READINGS = {
    "dmy": "Day first",
    "mdy": "Month first",
    "ymd": "Year first",
    "point": "Decimal point",
    "comma": "Decimal comma",
}


async def destinations(datasette: Any, actor: Actor, table: str) -> dict[str, Visible]:
    """The databases in which this actor may make and fill a table of that name."""
    may_create = (await permitted_databases(datasette, actor, "create-table"))["create-table"]
    return {
        name: seen
        for name, seen in (await every_database(datasette, actor)).items()
        if name in may_create and datasette.databases[name].is_mutable and (seen.may_query or seen.tables)
        if await may(datasette, actor, "insert-row", name, table)
    }


async def _settle(context: ToolContext, ambiguous: Ambiguous) -> tuple[str, str]:
    options = {f"{_READINGS[name]}: {meaning}": name for name, meaning in ambiguous.meanings.items()}
    options["Keep as text"] = AS_TEXT
    answer = await context.ask_user(f"{ambiguous} Which is it?", options=list(options))
    return ambiguous.family, options[answer]


def chosen_tables(staged: Staged, names: list[str], choices: Choices) -> list[FileTable]:
    """A sheet with no name is left out. Raises `Ambiguous`."""
    sheets = [sheet for sheet, name in zip(staged.sheets, names, strict=True) if name]
    return tables_of(replace(staged, sheets=sheets), list(filter(None, names)), choices)


async def _import(
    context: ToolContext, upload: str, database: str, names: list[str], readings: Json, append: bool
) -> Json:
    staged = await asyncio.to_thread(staged_upload, context.conversation_id or "", upload)
    choices, tables = list(readings.items()), None
    while tables is None:
        try:
            tables = await asyncio.to_thread(chosen_tables, staged, names, choices)
        except Ambiguous as ambiguous:
            choices.append(await _settle(context, ambiguous))
    if append:
        seen = await one_database(context.datasette, context.actor, database)
        tables = [fitted(table, seen.table(table.name)) for table in tables]
    plan: Plan = (Append if append else Import)(staged.name, tables, staged.notes)

    async def prepare() -> tuple[str, Plan]:
        return database, plan

    form = {
        "upload": upload,
        "databases": list(await destinations(context.datasette, context.actor, tables[0].name)),
        "readings": dict(choices),
        "sheets": [(sheet.name, name) for sheet, name in zip(staged.sheets, names, strict=True)],
    }
    result = await change_with_approval(context, prepare, card_for if append else partial(import_card, form=form))
    if result["ok"]:
        result["tables"] = [
            {"name": t.name, "rows": t.sheet.rows, "columns": {c.name: c.type for c in t.columns}, "notes": t.notes}
            for t in tables
        ]
    return result


@write_result
async def import_file(
    datasette: Any,
    actor: Actor,
    context: ToolContext,
    upload: str,
    database: str,
    tables: list[str],
    readings: Json | None = None,
    append: bool = False,
) -> Json:
    if not context.is_users_own:
        raise DataError("Only the user can import a file, by adding it to the chat.")
    try:
        if context.was_interrupted:  # the outcome can be told without the file
            return await after_a_crash(context)
        return await _import(context, upload, database, tables, readings or {}, append)
    finally:
        if not isinstance(sys.exception(), QuestionPending | asyncio.CancelledError):
            # Not awaited, so that a late Stop cannot lose the result.
            asyncio.get_running_loop().run_in_executor(None, discard_uploads, context.conversation_id or "", upload)


IMPORT_FILE = AgentTool(
    "import_file",
    "Make tables of a file that the user has added to this conversation, once they approve.",
    arguments(
        ["upload", "database", "tables"],
        upload=TEXT,
        database=TEXT,
        tables={"type": "array", "items": TEXT, "minItems": 1},
        readings={"type": "object", "additionalProperties": {"enum": [*_READINGS, AS_TEXT]}},
        append={"type": "boolean"},
    ),
    import_file,
    safe_to_repeat=True,
    writes=True,
)
