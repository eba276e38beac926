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

    def check(self, gate: Gate) -> None:
        connection, shape = self.recorder.connection, self.shape
        exists = f"({shape.keys('t')[0]} is not null)"
        if self._key_if_hidden("u"):  # a later row may have got the rowid of a removed one, which then needs another
            highest = f"max((select max({shape.key[0]}) from {shape.name}), (select max(k0) from {self.name}))"
            taken = (
                f"select u.rowid from {self._joined} where not u.a and {exists} and {self._differs('b', self._stored)}"
            )
            connection.execute(f"update {self.name} set k0 = rowid + (select {highest}) where rowid in ({taken})")
        compared = [name for name in self._stored if name not in self.kept.stamped]
        source = f"{self._joined} where {exists} != u.a or (u.a and {self._differs('a', compared)})"
        key = [f"iif(u.a, {after}, {before})" for after, before in zip(self._named("a"), self._named("b"), strict=True)]
        refuse_if_any(connection, gate, shape, key, source)
        if twins := self._twins("a"):
            refuse_if_any(connection, gate, shape, list(map(quote, shape.known_by)), f"{shape.name} where {twins}")

    def run(self) -> None:
        """Each statement looks at the rows as they are by then, since a trigger may have put some back already."""
        shape, columns = self.shape, [name for name in self.kept.rewritten if name in self._stored]
        # Not always: a policy here would also override those inside the table's triggers.
        policy = "or abort" if "conflict" in shape.table.sql.lower() else ""
        keys, exists = ", ".join(shape.keys("t")), f"{shape.keys('t')[0]} is not null"

        def among(condition: str) -> str:
            own = ", ".join(
                f"{quote(name)} collate {quote(c)}" for name, c in zip(shape.key, shape.collations, strict=True)
            )
            return f"({own}) in (select {keys} from {self._joined} where {exists} and {condition})"

        def any_is(condition: str) -> bool:
            """Leaving out idle statements keeps their triggers off the card."""
            return bool(
                self.recorder.connection.execute(f"select 1 from {self._joined} where {condition} limit 1").fetchall()
            )

        if any_is(f"not u.b and {exists}"):
            self._execute(f"delete from {shape.name} where {among('not u.b')}")
        if (twins := self._twins("b")) and self.recorder.connection.execute(
            f"select 1 from {shape.name} where {twins} limit 1"
        ).fetchall():
            self._execute(f"delete from {shape.name} where {twins}")  # a trigger's REPLACE has just made them
        values = ", ".join(self._key_if_hidden("u") + self._image("b", self._stored))
        missing = f"u.b and not {exists}"
        insert = f"insert {policy} into {self._target} select {values} from {self._joined} where {missing}"
        changed = among(f"u.b and {self._differs('b', columns)}")
        image = f"select {', '.join(self._image('b', columns))} from {self.name} as u"
        image += f" where {shape.is_keyed('u', shape.keys(quote(shape.table.name)))}"
        try:
            if columns and any_is(f"u.b and {exists}"):
                self._execute(
                    f"update {policy} {shape.name} set ({', '.join(map(quote, columns))}) = ({image}) where {changed}"
                )
        except sqlite3.IntegrityError as error:
            if "UNIQUE" not in str(error) or not self.recorder.connection.in_transaction:
                raise
            # Values were swapped, so put the rows in afresh. No trigger may take that for a real delete.
            with self.recorder.without_triggers(shape.table.name):
                self._execute(f"delete from {shape.name} where {changed}")
                self._execute(f"{insert} and u.a")
        if any_is(missing):
            self._execute(insert)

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
