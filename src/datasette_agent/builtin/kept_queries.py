"""Share saved queries between all the processes that use one state file, and keep them across restarts.

They live in Datasette's own table in that file. Where the file is the internal database, there is nothing to do. A site
whose internal database is temporary works on copies, which it compares every second, as Datasette announces no change.
"""

import asyncio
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
from ..storage import StorageError, storage_of

CHECK_SECONDS = 1

logger = logging.getLogger(__name__)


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
        if persistent_internal_path(self._datasette) or not (self._agreed or self._storage.exists):
            return
        async with self._lock:
            here = await in_internal(self._datasette, query_rows)
            if changed := {key: here.get(key) for key, row in self._agreed.items() if here.get(key) != row}:
                await self._store(changed)
            stored = await self._storage.read(query_rows)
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
            except (StorageError, sqlite3.Error) as error:
                logger.warning("Saved queries could not be copied: %s", error)

    async def _store(self, changed: dict[QueryKey, Json | None]) -> None:
        create = await in_internal(self._datasette, query_table_sql)

        def write(connection: sqlite3.Connection) -> None:
            connection.execute(create)
            for key, row in changed.items():
                if not row or row["source"] == "user":
                    swap_query_row(connection, self._agreed[key], row)

        await self._storage.write(write)


kept_queries_of = per_instance(KeptQueries)
