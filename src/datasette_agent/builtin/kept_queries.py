"""Keep saved queries across restarts on a site whose internal database is temporary.

Datasette announces no change to a stored query, so the copies are compared with it every second. An edit or a
deletion made in Datasette then lasts too.
"""

import asyncio
import json
import logging
import sqlite3
from dataclasses import asdict
from typing import Any

from ..common import Json, per_instance
from ..internals.datasette import persistent_internal_path
from ..storage import StorageError, storage_of

CHECK_SECONDS = 1

logger = logging.getLogger(__name__)


class KeptQueries:
    def __init__(self, datasette: Any) -> None:
        self._datasette, self._storage = datasette, storage_of(datasette)
        self._kept: dict[tuple[str, str], Json | None] = {}  # only those that this process has registered

    async def restore(self) -> None:
        select = "select database_name, name, query from datasette_agent_queries"
        rows = await self._storage.read(lambda db: db.execute(select).fetchall()) if self._storage.exists else []
        for database, name, stored in rows:
            existing = await self._datasette.get_query(database, name)
            if not existing:
                await self._datasette.add_query(**json.loads(stored))
            if not existing or existing.source == "user":
                self._kept[database, name] = json.loads(stored)

    async def keep(self, database: str, name: str) -> None:
        if not persistent_internal_path(self._datasette):
            self._kept[database, name] = None
            await self._copy(database, name)

    async def copy_changes(self) -> None:
        for database, name in list(self._kept):
            await self._copy(database, name)

    async def follow(self) -> None:
        """Forever."""
        while True:
            await asyncio.sleep(CHECK_SECONDS)
            try:
                await self.copy_changes()
            except (StorageError, sqlite3.Error) as error:
                logger.warning("Saved queries could not be copied: %s", error)

    async def _copy(self, database: str, name: str) -> None:
        query = await self._datasette.get_query(database, name)
        current = query and {key: value for key, value in asdict(query).items() if key != "private"}
        if current and current == self._kept.get((database, name)):
            return

        def write(connection: sqlite3.Connection) -> None:
            connection.execute(
                "delete from datasette_agent_queries where database_name = ? and name = ?", [database, name]
            )
            if current:
                connection.execute(
                    "insert into datasette_agent_queries values (?, ?, ?)", [database, name, json.dumps(current)]
                )

        await self._storage.write(write)
        self._kept[database, name] = current
        if not current:
            del self._kept[database, name]


kept_queries_of = per_instance(KeptQueries)
