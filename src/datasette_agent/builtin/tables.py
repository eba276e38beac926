"""The tools that tell what there is: `list_databases_and_tables`, `describe_table` and `search`."""

import asyncio
from dataclasses import replace
from typing import Any

from ..common import Actor, Json
from ..data.access import Visible, one_database, queryable
from ..data.catalog import catalog_of
from ..data.descriptions import read_descriptions
from ..data.schema import Column, Table, find
from ..data.sqltext import mentioned
from ..settings import instructions_of
from ..tools import AgentTool
from .grounding import Grounding, grounding_for
from .results import TEXT, arguments, json_result
from .schema_text import facts_line

FOUND_TABLES = 12
FOUND_COLUMNS = 15
SOME_VALUES = "Long text, views and parts of very large tables are not indexed: use LIKE in sql_query for those."
NO_VALUES = "Stored values are not searched on this site: look for them with sql_query."


def _present(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value}


@json_result
async def list_databases_and_tables(datasette: Any, actor: Actor) -> Json:
    def listing(seen: Visible) -> Json:
        tables = [table.name for table in seen.listed if table.kind != "view"]
        views = [table.name for table in seen.listed if table.kind == "view"]
        return {"database_name": seen.name, "table_names": tables, **_present(view_names=views)}

    return {"databases": [listing(seen) for seen in (await queryable(datasette, actor)).values()]}


def _foreign_keys(table: Table) -> list[Json]:
    return [
        {"column": column, "other_table": key.table, "other_column": other}
        | _present(inferred=key.inferred, together_with=[name for name in key.columns if name != column])
        for key in table.foreign_keys
        for column, other in zip(key.columns, key.to, strict=False)
    ]


@json_result
async def describe_table(datasette: Any, actor: Actor, database: str, table: str) -> Json:
    seen = await one_database(datasette, actor, database)
    found, descriptions = seen.table(table), await read_descriptions(datasette)
    facts = catalog_of(datasette).facts(seen.name, found.name) if seen.may_query else None

    def about(column: str = "") -> str | None:
        return descriptions.get((seen.name, found.name.lower(), column.lower()))

    def described(column: Column) -> Json:
        extra = _present(default=column.default, generated=column.generated, description=about(column.name))
        return {"name": column.name, "type": column.type, "notnull": column.notnull, **extra}

    shows_definition = found.kind in ("view", "virtual") and not mentioned(found.sql, seen.hidden)
    return {
        "database": seen.name,
        "table": found.name,
        "kind": found.kind,
        **_present(description=about(), instructions=instructions_of(datasette).get((seen.name, found.name.lower()))),
        "columns": [described(column) for column in found.columns],
        "primary_key": found.primary_key,
        "foreign_keys": _foreign_keys(found),
        **_present(
            indexes=[
                {"name": index.name, "columns": index.columns, **_present(unique=index.unique, partial=index.partial)}
                for index in found.indexes
            ],
            definition=shows_definition and found.sql,
            contents=facts and facts_line(found, facts),
        ),
    }


def _names_only_a_table(name: str, grounding: Grounding) -> bool:
    is_database = name.casefold() in map(str.casefold, grounding.databases)
    return not is_database and any(find(seen.tables, name) for seen in grounding.databases.values())


@json_result
async def search(datasette: Any, actor: Actor, query: str, database: str | None = None) -> Json:
    grounding = await grounding_for(datasette, actor)
    if database and _names_only_a_table(database, grounding):
        query = f"{database} {query}"  # models give the table that they have in mind
    elif database:
        name = (await one_database(datasette, actor, database)).name
        grounding = replace(grounding, databases={n: seen for n, seen in grounding.databases.items() if n == name})
    found = await asyncio.to_thread(grounding.search, [query])
    tables = [
        {"database": key[0], "table": key[1], "columns": grounding.line(key, found.words)}
        for key in found.tables[:FOUND_TABLES]
    ]
    values = [
        dict(zip(("database", "table", "column"), matches[0].place, strict=True))
        | {"values": [m.value for m in matches]}
        for matches in found.matches[:FOUND_COLUMNS]
    ]
    notes = [] if values else [SOME_VALUES if grounding.with_values else NO_VALUES]
    notes += [] if tables else ["No table matched. Choose a likely one, and get its columns with describe_table."]
    return {"tables": tables, "values": values, **_present(note=" ".join(notes))}


LIST_TABLES = AgentTool(
    "list_databases_and_tables",
    "List the databases with their tables and views.",
    arguments([]),
    list_databases_and_tables,
    safe_to_repeat=True,
)
DESCRIBE_TABLE = AgentTool(
    "describe_table",
    "Get a table's or view's columns, keys and indexes, if you have not been shown them.",
    arguments(["database", "table"], database=TEXT, table=TEXT),
    describe_table,
    safe_to_repeat=True,
)
SEARCH = AgentTool(
    "search",
    "Find tables, columns and the exact spelling of stored values, by a few words.",
    arguments(["query"], query=TEXT, database=TEXT),
    search,
    safe_to_repeat=True,
)
