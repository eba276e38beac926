"""Which tables and columns the CRUD tools reach, for one actor."""

from dataclasses import replace
from typing import Any

from ..common import Actor, per_instance
from ..settings import CrudSettings, settings_of
from .access import Visible, every_database
from .schema import Table


def crud_settings(datasette: Any) -> CrudSettings:
    return settings_of(datasette).crud or CrudSettings()


def narrowed(database: str, table: Table, crud: CrudSettings) -> Table | None:
    """The table less its excluded columns, if it is exposed. Names in the setting may start with the database's."""
    names = {table.name.casefold(), f"{database}.{table.name}".casefold()}
    included, excluded = ({name.casefold() for name in listed} for listed in (crud.tables or names, crud.exclude))
    if table.kind == "internal" or crud.tables == () or names.isdisjoint(included) or not names.isdisjoint(excluded):
        return None
    columns = tuple(c for c in table.columns if excluded.isdisjoint(f"{name}.{c.name.casefold()}" for name in names))
    return replace(table, columns=columns) if columns else None


@per_instance
def exposed(seen: Visible, crud: CrudSettings) -> Visible:
    tables = {name: found for name, table in seen.tables.items() if (found := narrowed(seen.name, table, crud))}
    for name, table in tables.items():
        tables[name] = replace(table, foreign_keys=tuple(key for key in table.foreign_keys if key.table in tables))
    return replace(seen, tables=tables, hidden=seen.hidden.union(seen.tables.keys() - tables.keys()))


async def within_reach(datasette: Any, actor: Actor) -> dict[str, Visible]:
    """Where SQL is not allowed, the CRUD tools are the way in, and only what they reach counts."""
    crud, every = crud_settings(datasette), (await every_database(datasette, actor)).values()
    reached = (seen if seen.may_query else exposed(seen, crud) for seen in every)
    return {seen.name: seen for seen in reached if seen.may_query or seen.listed}
