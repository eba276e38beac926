"""Delete a document or a report, with all its versions."""

from typing import Any

from ...runtime.refused import Refused
from ...storage import Connection, storage_of
from ..explorer.reports import reports_of
from ..services import supervisor_of
from .library import Document, library_of

_DELETIONS = (
    "delete from datasette_agent_shares where subject = ?",
    "delete from datasette_agent_sources where document = ?",
    "delete from datasette_agent_citations where report = ?",
    "delete from datasette_agent_reports where id = ?",
    "delete from datasette_agent_documents where id = ?",
)


async def delete_document(datasette: Any, document: Document) -> None:
    report = await reports_of(datasette).find(document.id)
    if report and (run := await supervisor_of(datasette).runs.find(report.agent_id or "")) and run.is_live:
        raise Refused("Stop this report's agent before you delete it.", 409)

    def write(connection: Connection) -> None:
        for sql in _DELETIONS:
            connection.execute(sql, [document.id])

    await storage_of(datasette).write(write)
    await library_of(datasette).texts.delete(document.id)
    await storage_of(datasette).scrub()
