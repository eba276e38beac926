"""The database that holds the tables of files named on the command line. The files themselves are only read."""

import hashlib
import os
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from pydantic import TypeAdapter

from ...common import free_name
from ...storage import data_folder
from ..changes.fingerprint import fingerprint
from ..sqltext import as_written, quote
from .folders import make_private
from .source import Progress
from .staging import stage
from .tables import Choices, names_for, tables_of


@dataclass(frozen=True)
class _Loaded:
    stamp: str  # of the file, and of how it was to be read
    tables: dict[str, str]  # with the fingerprint that each had


_LOADED = TypeAdapter(dict[str, _Loaded])


@dataclass(frozen=True)
class Workspace:
    files: list[Path]  # absolute
    choices: Choices
    encoding: str | None
    showing_progress: Callable[[Path], AbstractContextManager[Progress]]

    @property
    def path(self) -> Path:
        """The same whenever the same files are named, so that edits and added tables last."""
        digest = hashlib.sha256(b"\0".join(sorted(map(os.fsencode, self.files)))).hexdigest()[:12]
        return data_folder() / "files" / digest / "files.db"

    def refresh(self) -> Iterator[str]:
        """Read each file that is new or has changed. Gives what the user should know of that."""
        make_private(self.path.parent)
        record = self.path.with_suffix(".json")
        with FileLock(self.path.with_suffix(".lock")), closing(sqlite3.connect(self.path, timeout=30)) as connection:
            connection.execute("pragma journal_mode = wal")
            connection.execute("pragma legacy_alter_table = on")  # views stay with the name, not with an edited copy
            loaded = _LOADED.validate_json(record.read_bytes()) if record.exists() else {}
            for file in self.files:
                status, key = file.stat(), file.as_uri()
                stamp = repr((status.st_size, status.st_mtime_ns, status.st_ctime_ns, self.choices, self.encoding))
                before = loaded.get(key, _Loaded("", {}))
                if before.stamp == stamp and before.tables.keys() <= _names(connection):
                    continue
                with connection:
                    connection.execute("begin immediate")
                    notes = list(_retire(connection, file, before.tables))
                    loaded[key] = _Loaded(stamp, self._load(connection, file, notes))
                record.with_suffix(".part").write_bytes(_LOADED.dump_json(loaded))
                record.with_suffix(".part").replace(record)
                yield from notes

    def _load(self, connection: sqlite3.Connection, file: Path, notes: list[str]) -> dict[str, str]:
        with tempfile.TemporaryDirectory(dir=self.path.parent) as folder, self.showing_progress(file) as progress:
            staged = stage(file, file.name, Path(folder), lambda share: progress(share / 2), self.encoding)
            tables = tables_of(staged, names_for(staged, _names(connection)), self.choices)
            notes += [f"{file.name}: {note}" for note in staged.notes]
            done, total = 0, sum(table.sheet.rows for table in tables)
            for table in tables:
                connection.execute(table.definition(as_written(table.name)))
                for rows in table.batches():
                    connection.executemany(table.insertion(quote(table.name)), rows)
                    progress(0.5 + (done := done + len(rows)) / total / 2)
                notes += [f"{table.name}: {note}" for note in table.notes]
            return {table.name: fingerprint(connection, quote(table.name)) for table in tables}


def _names(connection: sqlite3.Connection) -> set[str]:
    return {name for (name,) in connection.execute("select name from sqlite_master")}


def _retire(connection: sqlite3.Connection, file: Path, tables: dict[str, str]) -> Iterator[str]:
    """Drop the tables of a file's last reading, but keep any that has been edited since."""
    for name in sorted(tables.keys() & _names(connection)):
        if fingerprint(connection, quote(name)) == tables[name]:
            connection.execute(f"drop table {quote(name)}")
        else:
            kept = free_name(f"{name}_edited", _names(connection))
            connection.execute(f"alter table {quote(name)} rename to {quote(kept)}")
            yield f"{file.name} was read again. The table {name} had been edited, and is kept as {kept}."
