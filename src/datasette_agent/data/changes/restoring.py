"""Put one table's rows back as their images had them before."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass

from ...common import plural
from ..errors import DataError
from ..sqltext import quote
from .gate import HIDDEN_TABLE, Gate
from .recorder import Recorder
from .shape import Shape
from .steps import TableImages
from .tally import sample_cell

NAMED_ROWS = 10


def refuse_if_any(connection: sqlite3.Connection, gate: Gate, shape: Shape, key: Sequence[str], source: str) -> None:
    """`source` gives the rows that someone has written to since, and `key` the values of `shape.known_by`."""
    if not (rows := connection.execute(f"select {', '.join(key)} from {source} limit {NAMED_ROWS}").fetchall()):
        return
    [(count,)] = connection.execute(f"select count(*) from {source}")
    table, where = shape.table, HIDDEN_TABLE
    if gate.may_view(table.name):
        named = [
            ", ".join(f"{n} = {sample_cell(value)!r}" for n, value in zip(shape.known_by, row, strict=True))
            for row in rows
        ]
        where = f"{table.name} ({'; '.join(named)}{'; …' * (count > len(rows))})"
    raise DataError(f"This cannot be undone: someone has since changed {plural(count, 'row')} of {where}.")


@dataclass(frozen=True)
class Restoration:
    recorder: Recorder
    shape: Shape
    kept: TableImages
    name: str  # of the temporary table that holds the images, called u below

    @property
    def _stored(self) -> list[str]:
        return [column.name for column in self.shape.table.columns if not column.generated]

    @property
    def _joined(self) -> str:
        return f"{self.name} as u left join {self.shape.name} as t on {self.shape.has_key('t', self.shape.ours('u'))}"

    @property
    def _exists(self) -> str:
        return f"({self.shape.keys('t')[0]} is not null)"

    @property
    def _policy(self) -> str:
        """Not always: a policy here would also override those inside the table's triggers."""
        return "or abort" if "conflict" in self.shape.table.sql.lower() else ""

    def _image(self, half: str, columns: list[str]) -> list[str]:
        return [f"u.{half}{self.shape.columns.index(name)}" for name in columns]

    def _differs(self, half: str, columns: list[str]) -> str:
        """Exactly: without the column's collation or affinity, and telling 1 from 1.0."""
        current = [f"+t.{quote(name)} collate binary, typeof(t.{quote(name)})" for name in columns]
        image = [f"{value}, typeof({value})" for value in self._image(half, columns)]
        return f"({', '.join(current)}) is not ({', '.join(image)})" if columns else "false"

    def _named(self, half: str) -> list[str]:
        return self._image(half, list(self.shape.table.primary_key)) or self.shape.ours("u")

    def _twins(self, half: str) -> str | None:
        """Finds rows with a primary key that the undo will restore, and a rowid that is not in that half."""
        if not (self._key_if_hidden("u") and self.shape.table.primary_key):
            return None
        restored = f"select {', '.join(self._named('b'))} from {self.name} as u where u.b"
        ours = f"select k0 from {self.name} where {half}"
        return f"({', '.join(map(quote, self.shape.known_by))}) in ({restored}) and {self.shape.key[0]} not in ({ours})"

    def reassign_reused_rowids(self) -> None:
        """A later row may have got the rowid of a removed one, which then needs another."""
        if not self._key_if_hidden("u"):
            return
        highest = f"max((select max({self.shape.key[0]}) from {self.shape.name}), (select max(k0) from {self.name}))"
        is_reused = f"not u.a and {self._exists} and {self._differs('b', self._stored)}"
        taken = f"select u.rowid from {self._joined} where {is_reused}"
        self.recorder.connection.execute(
            f"update {self.name} set k0 = rowid + (select {highest}) where rowid in ({taken})"
        )

    def refuse_if_changed(self, gate: Gate) -> None:
        connection, shape = self.recorder.connection, self.shape
        compared = [name for name in self._stored if name not in self.kept.stamped]
        source = f"{self._joined} where {self._exists} != u.a or (u.a and {self._differs('a', compared)})"
        key = [f"iif(u.a, {after}, {before})" for after, before in zip(self._named("a"), self._named("b"), strict=True)]
        refuse_if_any(connection, gate, shape, key, source)
        if twins := self._twins("a"):
            refuse_if_any(connection, gate, shape, list(map(quote, shape.known_by)), f"{shape.name} where {twins}")

    def run(self) -> None:
        """Each step looks at the rows as they are by then, since a trigger may have put some back already."""
        self._delete_added()
        self._revert_changed()
        if self._any(f"{self._joined} where u.b and not {self._exists}"):
            self._insert_missing("u.b")

    def _delete_added(self) -> None:
        table = self.shape.name
        if self._any(f"{self._joined} where not u.b and {self._exists}"):
            self._execute(f"delete from {table} where {self._among('not u.b')}")
        if (twins := self._twins("b")) and self._any(f"{table} where {twins}"):
            self._execute(f"delete from {table} where {twins}")  # a trigger's REPLACE has just made them

    def _revert_changed(self) -> None:
        shape, columns = self.shape, [name for name in self.kept.rewritten if name in self._stored]
        if not (columns and self._any(f"{self._joined} where u.b and {self._exists}")):
            return
        changed = self._among(f"u.b and {self._differs('b', columns)}")
        image = f"select {', '.join(self._image('b', columns))} from {self.name} as u"
        image += f" where {shape.is_keyed('u', shape.keys(quote(shape.table.name)))}"
        names = ", ".join(map(quote, columns))
        try:
            self._execute(f"update {self._policy} {shape.name} set ({names}) = ({image}) where {changed}")
        except sqlite3.IntegrityError as error:
            if "UNIQUE" not in str(error) or not self.recorder.connection.in_transaction:
                raise
            # Values were swapped, so put the rows in afresh. No trigger may take that for a real delete.
            with self.recorder.without_triggers(shape.table.name):
                self._execute(f"delete from {shape.name} where {changed}")
                self._insert_missing("u.b and u.a")

    def _insert_missing(self, condition: str) -> None:
        values = ", ".join(self._key_if_hidden("u") + self._image("b", self._stored))
        missing = f"{self._joined} where {condition} and not {self._exists}"
        self._execute(f"insert {self._policy} into {self._target} select {values} from {missing}")

    def _among(self, condition: str) -> str:
        """Picks the table's rows whose images meet the condition."""
        shape = self.shape
        own = [f"{quote(name)} collate {quote(c)}" for name, c in zip(shape.key, shape.collations, strict=True)]
        found = f"select {', '.join(shape.keys('t'))} from {self._joined} where {self._exists} and {condition}"
        return f"({', '.join(own)}) in ({found})"

    def _any(self, source: str) -> bool:
        """Leaving out idle statements keeps their triggers off the card."""
        return bool(self.recorder.connection.execute(f"select 1 from {source} limit 1").fetchall())

    def refill(self, current: str, remaining: list[str], gate: Gate) -> None:
        """Fill the rebuilt, empty table from `current`, which holds its rows without the dropped column."""
        connection, shape = self.recorder.connection, self.shape
        present = [name for name in self._stored if name in remaining]
        now = {name: f"c.a{remaining.index(name)}" for name in present}
        joined = f"{current} as c left join {self.name} as u on {shape.is_keyed('u', shape.ours('c'))}"
        compared = [name for name in present if name not in self.kept.stamped]
        differs = f"({', '.join(now[n] for n in compared)}) is not ({', '.join(self._image('b', compared))})"
        refuse_if_any(connection, gate, shape, self._named("b"), f"{joined} where u.b and {differs}")
        values = self._key_if_hidden("c") + [now.get(name) or self._image("b", [name])[0] for name in self._stored]
        connection.execute(f"insert or abort into {self._target} select {', '.join(values)} from {joined} where u.b")
        # Rows that came later get the column's default.
        names = ", ".join(map(quote, (shape.key if self._key_if_hidden("c") else []) + present))
        values = self._key_if_hidden("c") + list(now.values())
        connection.execute(
            f"insert or abort into {shape.name} ({names}) select {', '.join(values)} from {joined} where u.b is null"
        )

    def _key_if_hidden(self, alias: str) -> list[str]:
        return self.shape.ours(alias) if self.shape.table.has_rowid and not self.shape.table.id_column else []

    @property
    def _target(self) -> str:
        names = (self.shape.key if self._key_if_hidden("u") else []) + self._stored
        return f"{self.shape.name} ({', '.join(map(quote, names))})"

    def _execute(self, sql: str) -> None:
        self.recorder.run(sql, {}, self.recorder.analyse(sql, {}))
