"""Put one table's rows back as their images had them before."""

import sqlite3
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


def refuse_if_any(connection: sqlite3.Connection, gate: Gate, shape: Shape, key: list[str], source: str) -> None:
    """`source` gives the rows that someone has written to since."""
    if not (rows := connection.execute(f"select {', '.join(key)} from {source} limit {NAMED_ROWS}").fetchall()):
        return
    [(count,)] = connection.execute(f"select count(*) from {source}")
    table, where = shape.table, HIDDEN_TABLE
    if gate.may_view(table.name):
        named = [
            ", ".join(f"{n} = {sample_cell(value)!r}" for n, value in zip(shape.key, row, strict=True)) for row in rows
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

    def check(self, gate: Gate) -> None:
        exists = f"({self.shape.keys('t')[0]} is not null)"
        compared = [name for name in self._stored if name not in self.kept.stamped]
        source = f"{self._joined} where {exists} != u.a or (u.a and {self._differs('a', compared)})"
        refuse_if_any(self.recorder.connection, gate, self.shape, self.shape.ours("u"), source)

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
            self._execute(f"delete from {shape.name} where {changed}")  # values were swapped; put the rows in afresh
        values = ", ".join(self._key_if_hidden("u") + self._image("b", self._stored))
        if any_is(missing := f"u.b and not {exists}"):
            self._execute(f"insert {policy} into {self._target} select {values} from {self._joined} where {missing}")

    def refill(self, current: str, remaining: list[str], gate: Gate) -> None:
        """Fill the rebuilt, empty table from `current`, which holds its rows without the dropped column."""
        connection, shape = self.recorder.connection, self.shape
        present = [name for name in self._stored if name in remaining]
        now = {name: f"c.a{remaining.index(name)}" for name in present}
        joined = f"{current} as c left join {self.name} as u on {shape.is_keyed('u', shape.ours('c'))}"
        compared = [name for name in present if name not in self.kept.stamped]
        differs = f"({', '.join(now[n] for n in compared)}) is not ({', '.join(self._image('b', compared))})"
        refuse_if_any(connection, gate, shape, shape.ours("c"), f"{joined} where u.b and {differs}")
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
