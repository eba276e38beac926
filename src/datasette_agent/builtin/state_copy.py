"""Copy state from a SQLite file to PostgreSQL: all of it or none, and never over anything that is there."""

import hashlib
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..internals.datasette import query_rows
from ..migrations import NewerFormat, migrate
from ..runtime.reference_import import mark_imported
from ..storage import Connection, Storage, StorageError
from .kept_queries import shared_row

PREFIX = "datasette_agent_"
BATCH_ROWS, BATCH_BYTES = 500, 2_000_000
OTHER_KEYS = (
    "PostgreSQL has made keys of its own already, and keeps them: users must sign in again, and anonymous visitors "
    "will not find their earlier conversations. Copying before any server starts avoids this."
)
NOT_IMPORTED = "its history is from 0.4a0. Serve it once without state_url, which imports that"
Row = Sequence[Any]


@dataclass
class Copied:
    rows: dict[str, int] = field(default_factory=dict)  # added, by table
    warnings: list[str] = field(default_factory=list)


async def copy_state(source: Path, target: Storage) -> Copied:
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(sqlite3.connect(Path(folder, "state.db"), check_same_thread=False)) as snapshot,
    ):
        try:
            _take_snapshot(source, snapshot)
            digest = _digest(snapshot)
        except (sqlite3.Error, NewerFormat) as error:
            raise StorageError(f"{source} cannot be copied: {error}") from None
        return await target.write(lambda connection: _copy(snapshot, digest, target, connection), about="copy")


def _take_snapshot(source: Path, snapshot: sqlite3.Connection) -> None:
    """In today's format, while the source stays as it is."""
    with closing(sqlite3.connect(f"{source.resolve().as_uri()}?mode=ro", uri=True)) as original:
        original.backup(snapshot)
    if not _tables(snapshot):
        is_old = snapshot.execute("select 1 from sqlite_master where name = 'agent_conversations'").fetchone()
        raise sqlite3.DataError(NOT_IMPORTED if is_old else "it holds no history of datasette-agent")
    migrate(snapshot)
    saved = [shared_row(query) for query in query_rows(snapshot).values() if query["source"] == "user"]
    snapshot.executemany("insert or replace into datasette_agent_queries values (?, ?, ?)", saved)


def _tables(snapshot: sqlite3.Connection) -> dict[str, str]:
    """Whatever bears our prefix, in the order it was made, so that a table follows those that it refers to."""
    sql = "select name, sql from sqlite_master where type = 'table' and name glob ? order by rowid"
    return dict(snapshot.execute(sql, [f"{PREFIX}*"]))


def _digest(snapshot: sqlite3.Connection) -> str:
    digest = hashlib.sha256()
    for table in _tables(snapshot):
        for row in snapshot.execute(f'select * from "{table}"') if table != f"{PREFIX}migrations" else ():
            digest.update(repr((table, row)).encode())
    return digest.hexdigest()


def _copy(snapshot: sqlite3.Connection, digest: str, target: Storage, connection: Connection) -> Copied:
    copied = Copied()
    if not mark_imported(connection, "copy-state", digest):  # or it would bring back what has been deleted since
        return copied
    for table, definition in _tables(snapshot).items():
        # Some, such as those of documents' texts, are made at first use.
        connection.execute(definition.replace("CREATE TABLE", "create table if not exists", 1))
        cursor = snapshot.execute(f'select * from "{table}"')
        columns = [f'"{column[0]}"' for column in cursor.description]
        for rows in _batches(cursor):
            added = _insert(connection, table, columns, rows)
            if added < len(rows) and not all(_has(connection, table, columns, row) for row in rows):
                if table != f"{PREFIX}secrets":
                    raise StorageError(
                        f"Nothing was copied: PostgreSQL has rows of {table} with the same keys and other contents. "
                        "One side has been used since an earlier copy. Copy into an empty database."
                    )
                copied.warnings.append(OTHER_KEYS)
            if added:
                copied.rows[table] = copied.rows.get(table, 0) + added
    assert target.shared
    for (conversation,) in snapshot.execute(
        f"select conversation_id from {PREFIX}runs where status in ('pending', 'running')"
    ):
        target.shared.enqueue(connection, conversation, 0)
    return copied


def _batches(rows: Iterator[Row]) -> Iterator[list[Row]]:
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        size += sum(len(value) for value in row if isinstance(value, str | bytes))
        if len(batch) == BATCH_ROWS or size > BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _insert(connection: Connection, table: str, columns: list[str], rows: list[Row]) -> int:
    marks = ", ".join([f"({', '.join('?' * len(columns))})"] * len(rows))
    sql = f'insert into "{table}" ({", ".join(columns)}) values {marks} on conflict do nothing'
    return connection.execute(sql, [value for row in rows for value in row]).rowcount


def _has(connection: Connection, table: str, columns: list[str], row: Row) -> bool:
    same = " and ".join(f"{name} {'is' if value is None else '='} ?" for name, value in zip(columns, row, strict=True))
    return bool(connection.execute(f'select 1 from "{table}" where {same}', row).fetchone())
