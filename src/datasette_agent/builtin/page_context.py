"""What the user was looking at when they asked: a database, a table with its filters, a row or a query."""

import re
from base64 import b64decode
from typing import Any
from urllib.parse import parse_qsl, quote

from datasette.utils import tilde_decode

from ..common import Actor, encodable
from ..data.access import Visible, one_database, stored_query
from ..data.errors import DataError
from ..data.hints import tables_in
from ..data.schema import Table, find
from ..data.sqltext import as_written, parameter_names, with_literals
from ..runtime.events import Page

LONGEST_PATH = 30_000
LONGEST_LABEL = 200
_DISPLAY_ONLY = ("_facet", "_next", "_size", "_shape", "_extra", "_label", "_nocount", "_json", "_trace")

Arguments = list[tuple[str, str]]
Described = tuple[str, str, str]  # a label, what the page is, and the SQL of its rows


async def page_at(datasette: Any, actor: Actor, address: str) -> Page | None:
    """None for a page that shows no data, or none that the actor may see."""
    if len(address) > LONGEST_PATH:
        raise DataError(f"The page's address has more than {LONGEST_PATH:,} characters.")
    path, _, query = (address := encodable(address)).partition("?")
    base: str = datasette.setting("base_url")
    route, *names = map(tilde_decode, path.removeprefix(base).rstrip("/").split("/"))
    database = next((each.name for each in datasette.databases.values() if each.route == route), None)
    if not database or not path.startswith(base):
        return None
    try:
        seen = await one_database(datasette, actor, database)
    except DataError:
        return None
    arguments, table = parse_qsl(query, keep_blank_values=True), find(seen.tables, names[0]) if names else None
    if table:
        described = (
            await _row(datasette, actor, seen, table, path.rpartition("/")[2])
            if names[1:]
            else await _table(datasette, actor, seen, table, arguments)
        )
    elif names in ([], ["-", "query"]):
        described = _query(seen, "a query", dict(arguments).get("sql", ""), arguments)
    else:
        described = await _stored_query(datasette, actor, seen, names[0], arguments)
    if not described:
        return None
    label, what, sql = described
    text = f"The user is asking from the page of {what} in the database {seen.name}."
    text += f" It shows these rows, which is what they mean unless they say otherwise:\n{sql}" if sql else ""
    label = label if len(label) <= LONGEST_LABEL else f"{label[:LONGEST_LABEL]}…"
    return Page(address, label, seen.name, [found.name for found in tables_in(sql, seen)], text)


async def _table(datasette: Any, actor: Actor, seen: Visible, table: Table, arguments: Arguments) -> Described:
    what, everything = f"the table {table.name}", f"select * from {as_written(table.name)}"
    if not (filters := [(key, value) for key, value in arguments if "__" in key or not key.startswith(_DISPLAY_ONLY)]):
        return table.name, what, everything
    # Datasette itself says what its filters and its plugins' mean.
    asked = [*filters, ("_size", "0"), ("_extra", "query,human_description_en")]
    url = datasette.urls.table(seen.name, table.name) + ".json"
    response = await datasette.client.get(url, params=asked, actor=actor, follow_redirects=True)
    if response.status_code != 200:
        raise DataError(f"Datasette cannot show {table.name} with the filters of that page.")
    shown = response.json()
    sql = with_literals(re.sub(r" limit 1$", "", shown["query"]["sql"]), shown["query"]["params"])
    return f"{table.name} {shown['human_description_en']}".strip(), what, sql


async def _row(datasette: Any, actor: Actor, seen: Visible, table: Table, key: str) -> Described | None:
    # Datasette itself says what a key means: it has spellings for NULL, BLOBs and numbers without a type.
    url = datasette.urls.row(seen.name, table.name, quote(key, safe=",:$+")) + ".json"
    response = await datasette.client.get(url, params={"_extra": "query"}, actor=actor)
    if response.status_code != 200 or not (query := response.json().get("query")):
        return None
    values = {name: b64decode(v["encoded"]) if isinstance(v, dict) else v for name, v in query["params"].items()}
    label = f"{table.name} row {', '.join(map(str, values.values()))}"
    return label, f"one row of {table.name}", with_literals(query["sql"], values)


def _query(seen: Visible, what: str, sql: str, arguments: Arguments) -> Described:
    if not sql.strip():
        return seen.name, "all the tables", ""
    filled = with_literals(sql, {name: dict(arguments).get(name, "") for name in parameter_names(sql)})
    return " ".join(filled.split()), what, filled


async def _stored_query(datasette: Any, actor: Actor, seen: Visible, name: str, given: Arguments) -> Described | None:
    if not (stored := await stored_query(datasette, actor, seen.name, name)) or stored.is_write:
        return None
    return (stored.title or name, *_query(seen, f"the stored query {name}", stored.sql, given)[1:])
