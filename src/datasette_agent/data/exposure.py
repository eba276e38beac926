"""Which tables and columns the CRUD tools reach, for one actor."""

import functools
from dataclasses import replace

from ..settings import CrudSettings
from .access import Visible
from .schema import Table


def narrowed(database: str, table: Table, crud: CrudSettings) -> Table | None:
    """The table less its excluded columns, if it is exposed. Names in the setting may start with the database's."""
    names = {table.name.casefold(), f"{database}.{table.name}".casefold()}
    included, excluded = ({name.casefold() for name in listed} for listed in (crud.tables or names, crud.exclude))
    if table.kind == "internal" or crud.tables == () or names.isdisjoint(included) or not names.isdisjoint(excluded):
        return None
    columns = tuple(c for c in table.columns if excluded.isdisjoint(f"{name}.{c.name.casefold()}" for name in names))
    return replace(table, columns=columns) if columns else None


@functools.lru_cache(maxsize=2048)
def exposed(seen: Visible, crud: CrudSettings) -> Visible:
    tables = {name: found for name, table in seen.tables.items() if (found := narrowed(seen.name, table, crud))}
    for name, table in tables.items():
        tables[name] = replace(table, foreign_keys=tuple(key for key in table.foreign_keys if key.table in tables))
    return replace(seen, tables=tables, hidden=seen.hidden.union(seen.tables.keys() - tables.keys()))
