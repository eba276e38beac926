"""The tables of `SqliteVersionedStore`. Whoever calls a method that writes holds the transaction."""

import json
import zlib
from dataclasses import dataclass
from sqlite3 import Connection

from ...common import Json, compact
from ..errors import NotFound, StoreError
from ..store import Version
from . import delta

FORMAT = 1
MOST_SPLICES = 100  # between two whole copies; it bounds the time to open a version


@dataclass(frozen=True)
class Stored:
    """One version, and what it cost to rebuild from the last whole copy."""

    version: int
    data: bytes
    metadata: str
    whole_version: int
    splices: int
    delta_bytes: int


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class Tables:
    def __init__(self, table: str, versions_table: str) -> None:
        self._imported_names = table, versions_table
        self._format, self._objects = _quoted(f"{table}_format"), _quoted(f"{table}_index")
        self._versions = _quoted(f"{versions_table}_compact")
        self.schema = [
            f"create table if not exists {self._format} (version integer primary key)",
            f"create table if not exists {self._objects} (id text primary key, metadata text not null)",
            f"""create table if not exists {self._versions} (
                object_id text not null references {self._objects} (id),
                version integer not null,
                created_at text not null,
                details text not null,
                kind text not null,
                splices integer not null,
                data blob not null,
                primary key (object_id, version)
            )""",
        ]

    def prepare(self, connection: Connection) -> None:
        connection.execute(self.schema[0])
        (found,) = connection.execute(f"select max(version) from {self._format}").fetchone()
        if found is None:
            for statement in self.schema[1:]:
                connection.execute(statement)
            self._import(connection)
            connection.execute(f"insert into {self._format} values (?)", [FORMAT])
        elif found > FORMAT:
            raise StoreError(f"The texts were saved by a newer datasette-agent (format {found}); upgrade to open them.")

    def add_object(self, connection: Connection, ref: str, metadata: str) -> bool:
        sql = f"insert into {self._objects} values (?, ?) on conflict do nothing"
        return connection.execute(sql, [ref, metadata]).rowcount == 1

    def add_version(
        self, connection: Connection, ref: str, version: int, data: bytes, at: str, details: Json, last: Stored | None
    ) -> None:
        kind, splices, payload = "whole", 0, data
        if last:
            changes = list(delta.difference(last.data, data))
            packed, weight = delta.pack(changes), max(len(changes), 1)
            if last.splices + weight <= MOST_SPLICES and last.delta_bytes + len(packed) < len(data):
                kind, splices, payload = "delta", weight, packed
            else:
                self._compress(connection, ref, last.whole_version)
        row = [ref, version, at, compact(details), kind, splices, payload]
        connection.execute(f"insert into {self._versions} values (?, ?, ?, ?, ?, ?, ?)", row)

    def load(self, connection: Connection, ref: str, version: int | None = None) -> Stored:
        """The latest version by default. One statement, so it needs no transaction to be consistent."""
        up_to = "object_id = :ref and version <= :version"
        rows = connection.execute(
            f"""select version, kind, splices, data, case when kind != 'delta' then metadata end
            from {self._versions} join {self._objects} on id = object_id
            where {up_to} and version >= (
                select version from {self._versions} where {up_to} and kind != 'delta' order by version desc limit 1
            ) order by version""",
            {"ref": ref, "version": version or 2**62},
        ).fetchall()
        if not rows or version not in (None, rows[-1][0]):
            raise NotFound(ref if version is None else f"{ref}, version {version}")
        (whole_version, kind, _, whole, metadata), *deltas = rows
        text, packed = bytearray(zlib.decompress(whole) if kind == "zlib" else whole), b"".join(r[3] for r in deltas)
        delta.apply(text, packed)
        return Stored(rows[-1][0], bytes(text), metadata, whole_version, sum(row[2] for row in deltas), len(packed))

    def history(self, connection: Connection, ref: str) -> list[Version]:
        sql = f"select version, created_at, details from {self._versions} where object_id = ? order by version"
        if not (rows := connection.execute(sql, [ref]).fetchall()):
            raise NotFound(ref)
        return [Version(number, at, json.loads(details)) for number, at, details in rows]

    def refs(self, connection: Connection) -> list[str]:
        return [ref for (ref,) in connection.execute(f"select id from {self._objects} order by id")]

    def delete(self, connection: Connection, ref: str) -> None:
        connection.execute(f"delete from {self._versions} where object_id = ?", [ref])
        if not connection.execute(f"delete from {self._objects} where id = ?", [ref]).rowcount:
            raise NotFound(ref)

    def _compress(self, connection: Connection, ref: str, version: int) -> None:
        """Only the newest whole copy is read for each edit, so the others can be slower and smaller."""
        where, key = "where object_id = ? and version = ?", [ref, version]
        (whole,) = connection.execute(f"select data from {self._versions} {where}", key).fetchone()
        if len(smaller := zlib.compress(whole, 1)) < len(whole):
            connection.execute(f"update {self._versions} set kind = 'zlib', data = ? {where}", [smaller, *key])

    def _import(self, connection: Connection) -> None:
        """Copy what datasette-agent-edit stored. Its tables stay as they are."""
        if not isinstance(connection, Connection):  # the agent also keeps these tables in PostgreSQL
            return
        present = "select count(*) from sqlite_master where type = 'table' and name collate nocase in (?, ?)"
        if connection.execute(present, self._imported_names).fetchone()[0] < 2:
            return
        objects, versions = map(_quoted, self._imported_names)
        copies = f"select version, content, created_at from {versions} where object_id = ? order by version"
        for ref, metadata in connection.execute(f"select id, metadata from {objects}").fetchall():
            self.add_object(connection, ref, metadata or "{}")
            for index, (version, content, at) in enumerate(connection.execute(copies, [ref])):
                last = self.load(connection, ref) if index else None
                self.add_version(connection, ref, version, content.encode(), at, {}, last)
