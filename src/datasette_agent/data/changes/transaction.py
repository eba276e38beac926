"""Borrow Datasette's write connection for one transaction, and hand it back as it was."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from ..sqltext import quote
from .images import lossless_text

# In rollback mode, readers are locked out as soon as changed pages spill from memory to the file.
UNSPILLED_BYTES = 64 * 1024 * 1024
JOURNAL_BYTES = 8 * 1024**3


@contextmanager
def transaction(connection: sqlite3.Connection, *, enforce_keys: bool = True) -> Iterator[bool]:
    """Rolls back unless the body commits. Gives whether the site enforces foreign keys."""

    def setting(name: str) -> int:
        return int(connection.execute(f"pragma {name}").fetchone()[0])

    factories = connection.row_factory, connection.text_factory
    original = {name: setting(name) for name in ("foreign_keys", "temp.max_page_count")}
    is_rollback_mode = connection.execute("pragma journal_mode").fetchone()[0] != "wal"
    connection.row_factory, connection.text_factory = None, lossless_text
    try:
        connection.execute(f"pragma temp.max_page_count = {JOURNAL_BYTES // setting('temp.page_size')}")
        if is_rollback_mode:
            connection.execute(f"pragma main.cache_spill = {UNSPILLED_BYTES // setting('page_size') | 1}")
        if not enforce_keys:
            connection.execute("pragma foreign_keys = 0")
        connection.execute("begin immediate")
        yield bool(original["foreign_keys"])
    finally:
        connection.rollback()
        for name, value in (original | {"main.cache_spill": 1}).items():
            connection.execute(f"pragma {name} = {value}")
        connection.row_factory, connection.text_factory = factories


def broken_keys(connection: sqlite3.Connection, *, deferred_only: bool) -> int:
    """How many rows point to a row that is not there."""
    word, count = "%deferred%" if deferred_only else "%references%", 0
    tables = connection.execute("select name from main.sqlite_master where type = 'table' and sql like ?", [word])
    for (table,) in tables.fetchall():
        try:
            count += sum(1 for _ in connection.execute(f"pragma main.foreign_key_check({quote(table)})"))
        except sqlite3.OperationalError as error:
            if "mismatch" not in str(error):  # a key that points to no unique column cannot be checked
                raise
    return count
