"""The tables that a shared thing drew on, and whether a reader may see them all. Both are worked out at each visit."""

import asyncio
from typing import Any

from datasette.resources import TableResource

from ...common import Actor
from ...data.access import every_database
from ...data.ranking import TableKey
from ...runtime.log import Log
from ...storage import storage_of
from ..charts.blocks import charts_in
from ..conversations.reading import whole_log
from ..documents.library import Document, library_of
from ..explorer.reports import cited_in, reports_of
from ..services import supervisor_of
from .traces import Traces


async def document_with_id(datasette: Any, identifier: str) -> Document | None:
    sql = "select owner from datasette_agent_documents where id = ?"
    row = await storage_of(datasette).read(lambda connection: connection.execute(sql, [identifier]).fetchone())
    return await library_of(datasette).find(row[0], identifier) if row else None


async def sources_of(datasette: Any, owner: Actor, subject: str) -> set[TableKey]:
    traces = Traces(await every_database(datasette, owner))
    waiting, done = {subject}, set[str]()
    while waiting:
        done.add(identifier := waiting.pop())
        if document := await document_with_id(datasette, identifier):
            await _add_document(datasette, traces, document)
        elif entries := await whole_log(Log(storage_of(datasette)), identifier):
            await asyncio.to_thread(traces.add_log, entries)
        elif not await Log(storage_of(datasette)).record(identifier):  # deleted, so nobody can tell
            traces.add_everything()
        waiting = (traces.conversations | traces.documents) - done
    return await asyncio.to_thread(traces.conclude)


async def _add_document(datasette: Any, traces: Traces, document: Document) -> None:
    texts, reports = library_of(datasette).texts, reports_of(datasette)
    text = (await texts.read(document.id)).content
    traces.prose.append(text)
    writers = [document.conversation, *(each.details.get("conversation") for each in await texts.history(document.id))]
    queries = [*charts_in(text), *(await reports.citations(document.id, cited_in(text))).values()]
    if (report := await reports.find(document.id)) and report.agent_id:
        run = await supervisor_of(datasette).runs.find(report.agent_id)
        writers.append(run.conversation_id if run else report.agent_id)
    if document.kind == "sql":
        queries.append({"database": document.database, "sql": text})
    traces.conversations.update(filter(None, writers))
    for query in queries:
        await asyncio.to_thread(traces.add_sql, str(query.get("database") or "_memory"), str(query.get("sql")))


async def may_read(datasette: Any, reader: Actor, sources: set[TableKey]) -> bool:
    if not await datasette.allowed(action="view-instance", actor=reader):
        return False
    databases = await every_database(datasette, reader)
    for database, table in sources:
        if not (seen := databases.get(database)) or table in seen.hidden:
            return False
        resource = TableResource(database, table)  # the rules for its name still hold when a table is gone
        if table not in seen.tables and not await datasette.allowed(
            action="view-table", resource=resource, actor=reader
        ):
            return False
    return True
