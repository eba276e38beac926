"""A first-touch journal: temporary triggers save each row of a table as it was before anything wrote to it.

SQLite runs temporary triggers before a table's own. Each guards its insert with NOT EXISTS, because the outer
statement's conflict policy would override OR IGNORE.
"""

import itertools
import sqlite3
from collections.abc import Iterator

from ..sqltext import quote, tokens
from .shape import Shape, index_columns, triggers_of


def may_replace(sql: str) -> bool:
    words = [token[0].lower() for token in tokens(sql)] if "replace" in sql.lower() else []
    return any(word == "replace" and following != "(" for word, following in itertools.pairwise(words))


class Journal:
    def __init__(self, connection: sqlite3.Connection, shape: Shape, name: str) -> None:
        self.shape, self.name = shape, name
        self.causes: dict[str, None] = {}
        self.is_indirect = False  # whether triggers write to the table
        self.watches_replace = False
        self._connection = connection
        self._triggers: list[str] = []
        connection.execute(shape.temporary_table(name, "b"))
        old, new = shape.keys("old"), shape.keys("new")
        save_old = f"insert into {name} values ({', '.join(old)}, {shape.state('old')})"
        note_new = f"insert into {name} values ({', '.join(new)}, 0{', null' * len(shape.columns)})"
        # A row's new key is noted before the update, as a cascade can reach it there before any AFTER trigger runs.
        occupant = f"(select 1) left join {shape.name} as t on {shape.has_key('t', new)}"
        save_occupant = f"insert into {name} select {', '.join(new)}, {shape.state('t')} from {occupant}"
        moves = " or ".join(f"{a} is not {b} collate binary" for a, b in zip(new, old, strict=True))
        self._trigger("before update", self._is_new(old), save_old)
        self._trigger("before update", f"({moves}) and {self._is_new(new)}", save_occupant)
        self._trigger("after update", f"({moves}) and {self._is_new(new)}", note_new)
        self._trigger("before delete", self._is_new(old), save_old)
        self._trigger("after insert", self._is_new(new), note_new)

    def watch_replace(self) -> None:
        """REPLACE removes rows without running triggers, so save beforehand those that a new row collides with."""
        if self.watches_replace:
            return
        self.watches_replace = True
        collisions = list(self._collisions())
        if None in collisions:
            self._connection.execute(self._save("true"))
            return
        for collision in filter(None, collisions):
            for event in ("before insert", "before update"):
                self._trigger(event, "1", self._save(collision))

    def images(self) -> sqlite3.Cursor:
        """Every row that was touched, changed or not, in the order of their first touch."""
        joined = f"{self.shape.name} as t on {self.shape.has_key('t', self.shape.ours('j'))}"
        sql = f"select j.*, {self.shape.state('t')} from {self.name} as j left join {joined} order by j.rowid"
        return self._connection.execute(sql)

    def remove(self) -> None:
        for trigger in self._triggers:
            self._connection.execute(f"drop trigger if exists temp.{trigger}")
        self._connection.execute(f"drop table temp.{self.name}")

    def _is_new(self, key: list[str]) -> str:
        return f"not exists (select 1 from {self.name} where {self.shape.is_keyed(self.name, key)})"

    def _save(self, condition: str) -> str:
        shape, table = self.shape, quote(self.shape.table.name)
        selected = f"{', '.join(shape.keys(table))}, {shape.state(table)} from {shape.name}"
        return f"insert into {self.name} select {selected} where {condition} and {self._is_new(shape.keys(table))}"

    def _trigger(self, event: str, condition: str, action: str) -> None:
        self._triggers.append(name := f"{self.name}_{len(self._triggers)}")
        self._connection.execute(
            f"create temp trigger {name} {event} on {self.shape.name} when {condition} begin {action}; end"
        )

    def _collisions(self) -> Iterator[str | None]:
        """For each unique key, which rows collide with NEW. None where NEW cannot tell: then every row is saved."""
        table, execute = self.shape.table, self._connection.execute
        alias = quote(table.name)
        # NEW is not final where a default will replace a NULL, or a BEFORE trigger may still change the row.
        unsettled = {c.name for c in table.columns if c.generated or (c.notnull and c.default is not None)}
        triggers = triggers_of(self._connection, table.name)
        headers = [[token[0].lower() for token in tokens(sql)[:10]] for _, sql in triggers]
        if table.name.lower() in ("new", "old") or any("after" not in header for header in headers):
            yield None
        if table.has_rowid:
            yield self.shape.has_key(alias, self.shape.keys("new"))
        for _, index, is_unique, _, is_partial in execute(f"pragma main.index_list({alias})").fetchall():
            columns = index_columns(self._connection, index) if is_unique else []
            if any(name is None or name in unsettled for name, _ in columns):
                yield None
            elif columns:
                tests = [
                    f"{alias}.{quote(n)} = new.{quote(n)} collate {quote(collation)}" for n, collation in columns if n
                ]
                yield " and ".join(tests + [f"({self._predicate(index)})" for _ in range(is_partial)])

    def _predicate(self, index: str) -> str:
        [(sql,)] = self._connection.execute("select sql from main.sqlite_master where name = ?", [index])
        found = tokens(sql)
        return str(sql[next(token for token in found if token[0].lower() == "where").end() : found[-1].end()])
