"""Texts in SQLite, with every version."""

import json
import sqlite3
from collections.abc import Callable
from typing import Protocol

from ...common import Json, compact, new_id, now
from ..errors import Conflict, EditError, NotFound
from ..store import Editable, Transform, Version
from ..text import encode
from .optimistic import LockingStore
from .sqlite_tables import Stored, Tables

LARGEST_DETAILS = 4_000


class Database(Protocol):
    """The part of Datasette's `Database` that the store uses. Both run `fn` away from the event loop."""

    async def execute_fn[T](self, fn: Callable[[sqlite3.Connection], T], /) -> T: ...

    async def execute_write_fn[T](self, fn: Callable[[sqlite3.Connection], T], /) -> T:
        """In an immediate transaction, which is rolled back if `fn` raises."""


class _Duplicate(FileExistsError, sqlite3.IntegrityError):
    """Callers may catch what every store raises, or what SQLite would."""


class SqliteVersionedStore(LockingStore):
    def __init__(
        self,
        db: Database,
        *,
        table: str = "datasette_agent_edit_objects",
        versions_table: str = "datasette_agent_edit_versions",
        validate_metadata: Callable[[Json], object] | None = None,
    ) -> None:
        super().__init__()
        self.db = db
        self._tables = Tables(table, versions_table)
        self._validate_metadata = validate_metadata
        self._prepared = False

    @property
    def schema_sql(self) -> str:
        return "".join(f"{statement};\n" for statement in self._tables.schema)

    async def ensure_tables(self) -> None:
        if not self._prepared:
            await self.db.execute_write_fn(self._tables.prepare)
            self._prepared = True

    async def create(
        self, content: str, *, ref: str | None = None, metadata: Json | None = None, details: Json | None = None
    ) -> Editable:
        name, metadata, about = new_id() if ref is None else ref, metadata or {}, _checked(details)
        if self._validate_metadata:
            self._validate_metadata(metadata)

        def insert(connection: sqlite3.Connection) -> bool:
            if is_new := self._tables.add_object(connection, name, json.dumps(metadata)):
                self._tables.add_version(connection, name, 1, encode(content), now(), about, None)
            return is_new

        if not await self._write(insert):
            raise _Duplicate(f"{name} already exists")
        return Editable(name, content, metadata, 1)

    async def read(self, ref: str) -> Editable:
        return await self._read(lambda connection: _editable(ref, self._tables.load(connection, ref)))

    async def read_version(self, ref: str, version: int) -> Editable:
        if not 0 < version < 2**63:
            raise NotFound(f"{ref}, version {version}")
        return await self._read(lambda connection: _editable(ref, self._tables.load(connection, ref, version)))

    async def history(self, ref: str) -> list[Version]:
        return await self._read(lambda connection: self._tables.history(connection, ref))

    async def refs(self) -> list[str]:
        return await self._read(self._tables.refs)

    async def edit(
        self, ref: str, transform: Transform, *, expected_version: int | None = None, details: Json | None = None
    ) -> Editable:
        about = _checked(details)

        def change(connection: sqlite3.Connection) -> Editable:
            last = self._tables.load(connection, ref)
            if expected_version not in (None, last.version):
                raise Conflict(f"The text is now at version {last.version}, not {expected_version}. Nothing was saved.")
            current = _editable(ref, last)
            content = transform(current.content)
            self._tables.add_version(connection, ref, last.version + 1, encode(content), now(), about, last)
            return Editable(ref, content, current.metadata, last.version + 1)

        return await self._write(change)

    async def delete(self, ref: str) -> None:
        await self._write(lambda connection: self._tables.delete(connection, ref))

    async def _read[T](self, work: Callable[[sqlite3.Connection], T]) -> T:
        await self.ensure_tables()
        return await self.db.execute_fn(work)

    async def _write[T](self, work: Callable[[sqlite3.Connection], T]) -> T:
        await self.ensure_tables()
        return await self.db.execute_write_fn(work)


def _editable(ref: str, stored: Stored) -> Editable:
    return Editable(ref, stored.data.decode(), json.loads(stored.metadata), stored.version)


def _checked(details: Json | None) -> Json:
    if (size := len(encode(compact(details), "details"))) > LARGEST_DETAILS:
        raise EditError(f"A version's details take {size:,} bytes; the limit is {LARGEST_DETAILS:,}.")
    return details or {}
