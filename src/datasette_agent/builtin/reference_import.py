"""Bring in the background runs and the reports of datasette-agent 0.4a0, after its conversations."""

from contextlib import suppress
from typing import Any

from ..common import Json
from ..runtime.reference_import import mark_imported, not_yet_imported, old_owner
from ..storage import Connection, storage_of
from .documents.library import BY_AGENT, Document, library_of
from .explorer.reports import Report, reports_of
from .runs.records import Run, insert_run

UNFINISHED = "This run had not finished when it was imported."
_KEPT = (
    "id",
    "conversation_id",
    "spawned_by_conversation_id",
    "status",
    "final_message",
    "error",
    "created_at",
    "updated_at",
)


def _import_runs(connection: Connection) -> list[Json]:
    reports = not_yet_imported(connection, "agent_explorer_reports")
    report_of = {report["agent_id"]: report["id"] for report in reports}
    for old in not_yet_imported(connection, "agent_background_agents"):
        kept = {name: old[name] for name in _KEPT}
        kept |= {"status": "error", "error": UNFINISHED} if old["status"] in ("pending", "running") else {}
        insert_run(
            connection,
            Run(old_owner(old), old["actor_id"], old["goal"], "{}", report_id=report_of.get(old["id"]), **kept),
        )
        mark_imported(connection, "agent_background_agents", old["id"])
    return reports


async def import_runs_and_reports(datasette: Any) -> None:
    storage, library = storage_of(datasette), library_of(datasette)
    for old in await storage.write(_import_runs):
        subject = " in ".join(filter(None, [old["table_name"], old["database_name"]]))
        made = {"id": old["id"], "created_at": old["created_at"]}
        document = Document(old_owner(old), "markdown", f"Report on {subject}", None, old["database_name"], **made)
        with suppress(FileExistsError):  # an earlier import was cut short here
            await library.texts.create(old["content"] or "", ref=document.id, details=BY_AGENT)
        await library.update(document)
        about = {name: old[name] for name in ("actor_id", "agent_id", "database_name", "table_name", "extra_prompt")}
        await reports_of(datasette).save(Report(owner=document.owner, **about, **made))
        await storage.write(lambda db, id=document.id: mark_imported(db, "agent_explorer_reports", id))  # type: ignore[misc]
