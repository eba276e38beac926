"""What runs for as long as the server does."""

import asyncio
import logging
import sqlite3
import sys
from contextlib import suppress
from typing import Any

from datasette.utils import StartupError

from ..data.catalog import catalog_of
from ..data.changes.ledger import ledger_of
from ..data.changes.path import recover
from ..data.connections import connections_of
from ..data.files.uploads import discard_stale_uploads
from ..internals.datasette import persistent_internal_path, plain_tracebacks
from ..runtime.models import models_of
from ..runtime.reference_import import import_conversations
from ..settings import instructions_of, settings_of
from ..storage import StorageError, Unreachable, storage_of
from .kept_queries import kept_queries_of
from .reference_import import import_runs_and_reports
from .services import agent_of, supervisor_of

TIDY_SECONDS = 3600
RETRY_SECONDS = 5


async def start(datasette: Any) -> None:
    plain_tracebacks()
    settings_of(datasette), instructions_of(datasette)  # a bad setting stops start-up here
    storage, internal = storage_of(datasette), datasette.get_internal_database()
    try:
        if storage.path and persistent_internal_path(datasette) and await internal.table_exists("agent_messages"):
            await import_conversations(storage)
            await import_runs_and_reports(datasette)
        await kept_queries_of(datasette).synchronize()
    except Unreachable:
        pass  # Datasette's own pages need no PostgreSQL, and ours say what is wrong until it is back
    except StorageError as error:
        raise StartupError(f"{error} ({storage.place})") from None
    datasette.add_background_task(lambda _: kept_queries_of(datasette).follow(), name="datasette-agent-queries")
    datasette.add_background_task(lambda _: catalog_of(datasette).keep_up(), name="datasette-agent-catalog")
    datasette.add_background_task(lambda _: supervisor_of(datasette).keep_admitting(), name="datasette-agent-runs")
    datasette.add_background_task(lambda _: models_of(datasette).load_plugins(), name="datasette-agent-models")
    datasette.add_background_task(_keep_tidy, name="datasette-agent-changes")
    datasette.add_background_task(_keep_conversations, name="datasette-agent-conversations")


async def stop(datasette: Any) -> None:
    try:
        storage_of(datasette)
    except StartupError:  # nothing was started
        return
    with suppress(Unreachable):
        await kept_queries_of(datasette).synchronize()
    await agent_of(datasette).close()
    await models_of(datasette).close()
    connections_of(datasette).close()


async def _keep_tidy(datasette: Any) -> None:
    while True:
        await asyncio.to_thread(discard_stale_uploads)
        try:
            if storage_of(datasette).exists:
                await recover(datasette)
                await ledger_of(datasette).forget_older_than(settings_of(datasette).change_history_days)
        except Unreachable:
            await asyncio.sleep(RETRY_SECONDS)
            continue
        except (StorageError, sqlite3.Error) as error:
            logging.getLogger(__name__).warning("The history of changes could not be tidied: %s", error)
        await asyncio.sleep(TIDY_SECONDS)


async def _keep_conversations(datasette: Any) -> None:
    storage = storage_of(datasette)
    where = "is temporary; pass --internal FILE to keep it" if storage.is_temporary else f"is kept in {storage.place}"
    print(f"datasette-agent: chat history {where}", file=sys.stderr)
    await agent_of(datasette).sweep()
