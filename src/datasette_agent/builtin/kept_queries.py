"""Share saved queries between all the processes that use one state file, and keep them across restarts.

They live in Datasette's own table in that file. Where the file is the internal database, there is nothing to do. A site
whose internal database is temporary works on copies, which it compares every second, as Datasette announces no change.
So does every replica, against a table of ours in PostgreSQL.
"""

import asyncio
import json
import logging
import sqlite3
from functools import partial
from typing import Any

from ..common import Json, per_instance
from ..internals.datasette import (
    QueryKey,
    in_internal,
    persistent_internal_path,
    query_rows,
    query_table_sql,
    swap_query_row,
)
from ..storage import Connection, StorageError, Unreachable, storage_of

CHECK_SECONDS = 1

logger = logging.getLogger(__name__)


def _shared_rows(connection: Connection) -> dict[QueryKey, Json]:
    rows = connection.execute("select database_name, name, data from datasette_agent_queries")
    return {(database, name): json.loads(data) for database, name, data in rows}


def _swap_shared_row(connection: Connection, old: Json | None, new: Json | None) -> None:
    """As `swap_query_row`."""
    if old:
        delete = "delete from datasette_agent_queries where database_name = ? and name = ? and data = ?"
        if not connection.execute(delete, shared_row(old)).rowcount:
            return
    if new:
        connection.execute(
            "insert into datasette_agent_queries values (?, ?, ?) on conflict do nothing", shared_row(new)
        )


def shared_row(query: Json) -> tuple[str, str, str]:
    return query["database_name"], query["name"], json.dumps(query, sort_keys=True)


class KeptQueries:
    def __init__(self, datasette: Any) -> None:
        self._datasette, self._storage = datasette, storage_of(datasette)
        self._agreed: dict[QueryKey, Json | None] = {}  # as both sides last had them; None: not yet in the file
        self._names: set[QueryKey] = set()  # in the file, with those from another process's configuration
        self._lock = asyncio.Lock()

    async def is_taken(self, database: str, name: str) -> bool:
        await self.synchronize()
        return (database, name) in self._names or bool(await self._datasette.get_query(database, name))

    async def keep(self, database: str, name: str) -> None:
        async with self._lock:
            self._agreed.setdefault((database, name), None)
        await self.synchronize()

    async def synchronize(self) -> None:
        """Copy changes both ways. Where both sides have changed a query, the file's version stays."""
        is_same_file = persistent_internal_path(self._datasette) and not self._storage.shared
        if is_same_file or not (self._agreed or self._storage.exists):
            return
        async with self._lock:
            here = await in_internal(self._datasette, query_rows)
            if changed := {key: here.get(key) for key, row in self._agreed.items() if here.get(key) != row}:
                await self._store(changed)
            stored = await self._storage.read(_shared_rows if self._storage.shared else query_rows)
            # Queries from a configuration or a plugin belong to the process that has it.
            shared = {
                key: row for key, row in stored.items() if row["source"] == here.get(key, row)["source"] == "user"
            }
            for key in {*shared, *self._agreed}:
                old, new = here.get(key), shared.get(key)
                if old != new and (not old or old["source"] == "user"):
                    swap = partial(swap_query_row, old=old, new=new)
                    await self._datasette.get_internal_database().execute_write_fn(swap)
            self._agreed, self._names = {**shared}, set(stored)

    async def follow(self) -> None:
        """Forever."""
        while True:
            await asyncio.sleep(CHECK_SECONDS)
            try:
                await self.synchronize()
            except Unreachable:
                pass  # storage has said so, once
            except (StorageError, sqlite3.Error) as error:
                logger.warning("Saved queries could not be copied: %s", error)

    async def _store(self, changed: dict[QueryKey, Json | None]) -> None:
        create = await in_internal(self._datasette, query_table_sql)

        swap = _swap_shared_row if self._storage.shared else swap_query_row

        def write(connection: Connection) -> None:
            if not self._storage.shared:
                connection.execute(create)
            for key, row in changed.items():
                if not row or row["source"] == "user":
                    swap(connection, self._agreed[key], row)

        await self._storage.write(write, about="queries")


kept_queries_of = per_instance(KeptQueries)
