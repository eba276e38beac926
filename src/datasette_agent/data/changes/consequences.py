"""What a change breaks without touching it: rows that point to others, and views.

Datasette does not enforce foreign keys unless a plugin turns them on, so SQLite itself objects to neither. Only what
the actor may view is looked at: a count of a hidden table's rows would tell of them.
"""

import sqlite3
from collections import Counter
from collections.abc import Iterator

from ...common import plural
from ..access import Visible
from ..schema import ForeignKey, Table, read_one_table
from ..sqltext import quote
from .effect import Effect, RowEffect
from .journal import Journal

MOST_VIEWS = 10


class Consequences:
    def __init__(self, connection: sqlite3.Connection, seen: Visible) -> None:
        self._connection, self._seen = connection, seen
        self._keys = [(t, k) for t in seen.listed for k in t.foreign_keys if _is_checkable(k, seen.tables[k.table])]
        self._orphans: Counter[tuple[str, str]] = Counter()  # by the tables that point and are pointed to

    def watch(self, journal: Journal, effect: RowEffect) -> None:
        """It starts from the rows that were touched, so that a small change to a large table stays quick."""
        changed = _folded(effect.changed_columns)
        for child, key in self._keys:
            if key.table == effect.table and (effect.removed or changed & _folded(key.to)):
                self._orphans[child.name, key.table] += self._count(_abandoned(journal, child, key))
            if child.name == effect.table and (effect.added or changed & _folded(key.columns)):
                self._orphans[child.name, key.table] += self._count(_misdirected(journal, key))

    def found(self, effect: Effect) -> Iterator[tuple[object, str]]:
        """Once the whole batch has run, which may have mended what it broke: each subject, with a sentence."""
        dropped = {part.table for part in effect.rows if part.is_dropped}
        for child, parent in dict.fromkeys((table.name, key.table) for table, key in self._keys):
            if parent in dropped or self._orphans[child, parent]:
                check = "pragma_foreign_key_check(?, 'main') where parent = ? collate nocase"
                count = self._count(check, child, parent)  # with those that were orphans before
                if count := count if parent in dropped else min(count, self._orphans[child, parent]):
                    yield (child, parent), f"This leaves {plural(count, 'row')} of {child} with no match in {parent}."
        if any(part.before for part in effect.schema) and (views := list(filter(self._is_broken, self._seen.listed))):
            names = ", ".join(view.name for view in views[:MOST_VIEWS]) + ", …" * (len(views) > MOST_VIEWS)
            yield names, f"This breaks {plural(len(views), 'view')}: {names}."

    def _is_broken(self, before: Table) -> bool:
        now = read_one_table(self._connection, before.name) if before.kind == "view" and before.columns else None
        return bool(now and not now.columns)

    def _count(self, source: str, *values: str) -> int:
        try:
            return int(self._connection.execute(f"select count(*) from {source}", values).fetchone()[0])
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_ERROR:
                raise
            return 0  # the batch has dropped or renamed a part of the key


def _folded(names: list[str] | tuple[str, ...]) -> set[str]:
    return set(map(str.casefold, names))


def _is_checkable(key: ForeignKey, parent: Table) -> bool:
    unique = [parent.primary_key, *(index.columns for index in parent.indexes if index.unique and not index.partial)]
    return not key.inferred and len(key.to) == len(key.columns) and _folded(key.to) in map(_folded, unique)


def _old(journal: Journal, columns: tuple[str, ...]) -> list[str]:
    """The plus lets the other side of a comparison give it its affinity."""
    places = {name.casefold(): place for place, name in enumerate(journal.shape.columns)}
    return [f"+j.b{places.get(name.casefold(), '_gone')}" for name in columns]


def _has_no_match(key: ForeignKey, values: list[str]) -> str:
    same = " and ".join(f"p.{quote(name)} = {value}" for name, value in zip(key.to, values, strict=True))
    filled = " and ".join(f"{value} is not null" for value in values)
    return f"{filled} and not exists (select 1 from main.{quote(key.table)} as p where {same})"


def _abandoned(journal: Journal, child: Table, key: ForeignKey) -> str:
    """The child's rows that point to a key that has gone."""
    old = _old(journal, key.to)
    gone = f"select {', '.join(old)} from {journal.name} as j where j.b and {_has_no_match(key, old)}"
    return f"main.{quote(child.name)} where ({', '.join(map(quote, key.columns))}) in ({gone})"


def _misdirected(journal: Journal, key: ForeignKey) -> str:
    """The touched rows that have begun to point to nothing."""
    shape, now = journal.shape, [f"+c.{quote(name)}" for name in key.columns]
    is_new = f"({', '.join(now)}) is not ({', '.join(_old(journal, key.columns))})"
    touched = f"{journal.name} as j cross join {shape.name} as c on {shape.has_key('c', shape.ours('j'))}"
    return f"{touched} where {is_new} and {_has_no_match(key, now)}"
