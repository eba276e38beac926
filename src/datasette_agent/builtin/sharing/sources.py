"""The tables that a shared thing drew on, and whether a reader may see them all. Both are worked out at each visit."""

import asyncio
import json
from typing import Any

from ...common import Actor
from ...data.access import every_database, may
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
    traces, log = Traces(await every_database(datasette, owner)), Log(storage_of(datasette))
    waiting, done = {subject}, set[str]()
    while waiting:
        done.add(identifier := waiting.pop())
        if document := await document_with_id(datasette, identifier):
            await _add_document(datasette, traces, document)
        elif await log.record(identifier):
            await asyncio.to_thread(traces.add_log, await whole_log(log, identifier))
        else:  # deleted, so nobody can tell
            traces.add_everything()
        waiting = (traces.conversations | traces.documents) - done
    return await asyncio.to_thread(traces.conclude)


async def _writers(datasette: Any, document: Document) -> dict[str, str]:
    """The conversations that wrote in a document, and when each last did."""
    versions, report = (
        await library_of(datasette).texts.history(document.id),
        await reports_of(datasette).find(document.id),
    )
    run = report and await supervisor_of(datasette).runs.find(report.agent_id or "")
    first = run.conversation_id if run else document.conversation or (report and report.agent_id)
    by_agent = (version for version in versions if version.details.get("by") == "agent")
    return {writer: each.created_at for each in by_agent if (writer := each.details.get("conversation") or first)}


async def _add_document(datasette: Any, traces: Traces, document: Document) -> None:
    storage, text = storage_of(datasette), (await library_of(datasette).texts.read(document.id)).content
    traces.prose.append(text)
    queries = [*charts_in(text), *(await reports_of(datasette).citations(document.id, cited_in(text))).values()]
    if document.kind == "sql":
        queries.append({"database": document.database, "sql": text})
    for query in queries:
        await asyncio.to_thread(traces.add_query, query)
    sql = "select tables from datasette_agent_sources where document = ?"
    kept = await storage.read(lambda connection: connection.execute(sql, [document.id]).fetchone())
    traces.tables.update(map(tuple, json.loads(kept[0])) if kept else ())
    for conversation, until in (await _writers(datasette, document)).items():
        if entries := await whole_log(Log(storage), conversation):
            await asyncio.to_thread(traces.add_log, [entry for entry in entries if entry.at <= until])
        elif not kept and not await Log(storage).record(conversation):
            traces.add_everything()


async def keep_sources(datasette: Any, owner: Actor, conversation: str) -> None:
    """Before a conversation is deleted: note down what its documents drew on, so that their readers stay the same."""
    storage, run = storage_of(datasette), await supervisor_of(datasette).runs.of_conversation(conversation)
    touched = Traces({})
    await asyncio.to_thread(touched.add_log, await whole_log(Log(storage), conversation))
    written = [
        each for each in {*touched.documents, run and run.report_id} if each and await document_with_id(datasette, each)
    ]
    rows = [(document, json.dumps(sorted(await sources_of(datasette, owner, document)))) for document in written]
    sql = """insert into datasette_agent_sources values (?, ?)
             on conflict (document) do update set tables = excluded.tables"""
    await storage.write(lambda connection: connection.executemany(sql, rows))


async def may_read(datasette: Any, reader: Actor, sources: set[TableKey]) -> bool:
    if not await datasette.allowed(action="view-instance", actor=reader):
        return False
    databases = await every_database(datasette, reader)
    for database, table in sources:
        if not (seen := databases.get(database)) or table in seen.hidden:
            return False
        # The rules for its name still hold when a table is gone.
        if table not in seen.tables and not await may(datasette, reader, "view-table", database, table):
            return False
    return True
