"""What one actor may see, by Datasette's own rules. Ask afresh for each use: permissions can be revoked."""

import functools
import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from datasette.resources import DatabaseResource, QueryResource, TableResource

from ..common import Actor, did_you_mean, nearest, per_instance
from ..internals.datasette import catalogued, in_internal, permitted_sql, recatalogue
from .errors import DataError
from .schema import Schema, Table, find
from .schemas import schemas_of

MOST_NAMES = 50
Permitted = dict[str, dict[str, set[str]]]  # action, database, tables


@dataclass(frozen=True, eq=False)
class Visible:
    """One database as one actor sees it. Equal rights on an unchanged schema give the same object."""

    name: str
    version: int
    tables: dict[str, Table]
    hidden: frozenset[str]
    may_query: bool

    @functools.cached_property
    def listed(self) -> list[Table]:
        """The tables worth telling a person or a model about."""
        return [table for table in self.tables.values() if table.kind != "internal"]

    def table(self, name: str) -> Table:
        """The answer for a hidden table is the answer for one that does not exist."""
        if table := find(self.tables, name):
            return table
        raise self.no_such_table(name)

    def no_such_table(self, name: str) -> DataError:
        error = _no_such("table", name, [table.name for table in self.listed])
        error.missing_table = name
        return error


def _no_such(kind: str, name: str, names: list[str]) -> DataError:
    offered = names if len(names) <= MOST_NAMES else nearest(name, names, 10)
    return DataError(f"no such {kind}: {name}.{did_you_mean(name, names)}", **{f"available_{kind}s": offered})


async def may(datasette: Any, actor: Actor, action: str, database: str, table: str | None = None) -> bool:
    resource = DatabaseResource(database) if table is None else TableResource(database, table)
    return bool(await datasette.allowed(action=action, resource=resource, actor=actor))


async def may_with_query(datasette: Any, actor: Actor, action: str, database: str, query: str) -> bool:
    return bool(await datasette.allowed(action=action, resource=QueryResource(database, query), actor=actor))


async def stored_query(datasette: Any, actor: Actor, database: str, name: str) -> Any:
    """None also for one that the actor may not view."""
    query = await datasette.get_query(database, name)
    return query if query and await may_with_query(datasette, actor, "view-query", database, name) else None


@per_instance
def _visible(schema: Schema, name: str, hidden: frozenset[str], may_query: bool) -> Visible:
    tables = schema.tables
    if hidden:
        tables = {
            table.name: replace(table, foreign_keys=tuple(k for k in table.foreign_keys if k.table not in hidden))
            for table in tables.values()
            if table.name not in hidden
        }
    return Visible(name, schema.version, tables, hidden, may_query)


async def _permitted(datasette: Any, actor: Actor, schemas: dict[str, Schema]) -> Permitted:
    only = next(iter(schemas)) if len(schemas) == 1 else None
    actions = ("view-database", "execute-sql", "view-table")
    queries = {action: await permitted_sql(datasette, actor, action, only) for action in actions}

    def decide(internal: sqlite3.Connection) -> tuple[Permitted, list[str]]:
        permitted: Permitted = {action: defaultdict(set) for action in actions}
        for action, (sql, parameters) in queries.items():
            for database, table in internal.execute(f"select parent, child from ({sql})", parameters):
                permitted[action][database].add(table)
        # Datasette applies its rules to its own list of tables, which may lag behind a change.
        lagging = [
            name
            for name, schema in schemas.items()
            if name not in permitted["view-database"] or not schema.tables.keys() <= permitted["view-table"][name]
            if (known := catalogued(internal, name)) is None or not schema.tables.keys() <= known
        ]
        return permitted, lagging

    permitted, lagging = await in_internal(datasette, decide)
    if lagging:
        for name in lagging:
            await recatalogue(datasette, datasette.databases[name], schemas[name].version)
        permitted, _ = await in_internal(datasette, decide)
    return permitted


async def _apply_rules(datasette: Any, actor: Actor, schemas: dict[str, Schema]) -> dict[str, Visible]:
    permitted = await _permitted(datasette, actor, schemas)
    found = {}
    for name, schema in schemas.items():
        allowed = permitted["view-table"][name]
        if any(table.kind == "virtual" for table in schema.tables.values()):
            # Datasette also hides a search index whose source is hidden.
            page = await datasette.allowed_resources("view-table", actor, parent=name, limit=1000)
            allowed &= {resource.child async for resource in page.all()}
        may_query = name in permitted["view-database"] and name in permitted["execute-sql"]
        found[name] = _visible(schema, name, frozenset(schema.tables.keys() - allowed), may_query)
    return found


async def every_database(datasette: Any, actor: Actor) -> dict[str, Visible]:
    """Also those in which the actor may see nothing."""
    return await _apply_rules(datasette, actor, await schemas_of(datasette).of(list(datasette.databases.values())))


async def queryable(datasette: Any, actor: Actor) -> dict[str, Visible]:
    return {name: seen for name, seen in (await every_database(datasette, actor)).items() if seen.may_query}


async def point_to_home(datasette: Any, actor: Actor, error: DataError) -> str | None:
    """If another database has the table that an error misses, the error is made to say so."""
    for name, seen in (await queryable(datasette, actor)).items() if error.missing_table else ():
        if find(seen.tables, error.missing_table):
            error.args = (f"{error} {error.missing_table} is in the database {name}.",)
            return name
    return None


async def one_database(datasette: Any, actor: Actor, name: str, *, fresh: bool = True) -> Visible:
    """A database by its name in any letter case. Without `fresh`, the caller must check `version` itself."""
    databases, schemas = datasette.databases, schemas_of(datasette)
    database = databases.get(name) or next((d for n, d in databases.items() if n.casefold() == name.casefold()), None)
    if database:
        known = None if fresh else schemas.last_seen(database)
        found = await _apply_rules(datasette, actor, {database.name: known} if known else await schemas.of([database]))
        if (seen := found[database.name]).may_query or seen.tables:
            return seen
    raise _no_such("database", name, list(await queryable(datasette, actor)))


async def permitted_databases(datasette: Any, actor: Actor, *actions: str) -> dict[str, set[str]]:
    """For each action, where its own rules allow it, leaving aside any action that it also requires."""
    queries = {action: await permitted_sql(datasette, actor, action, None) for action in actions}

    def decide(internal: sqlite3.Connection) -> dict[str, set[str]]:
        return {
            action: {name for (name,) in internal.execute(f"select distinct parent from ({sql})", parameters)}
            for action, (sql, parameters) in queries.items()
        }

    return await in_internal(datasette, decide)


async def default_database(datasette: Any, actor: Actor, tables: Iterable[str] = ()) -> str:
    """The first that has any of these tables, or else the first."""
    if not (databases := sorted((await queryable(datasette, actor)).values(), key=lambda seen: seen.name == "_memory")):
        raise DataError("You may not run SQL on any database here. That needs the execute-sql permission.")
    named = {name.casefold() for name in tables}
    return next((seen for seen in databases if named.intersection(map(str.casefold, seen.tables))), databases[0]).name
