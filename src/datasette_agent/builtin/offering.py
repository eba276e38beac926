"""Which built-in tools are of any use to an actor. Each tool checks its own permissions when it is called."""

from typing import Any

from ..common import Actor
from ..data.access import Visible, permitted_databases
from ..settings import settings_of
from ..tools import AgentTool
from .charts.tool import RENDER_CHART
from .importing import IMPORT_FILE
from .queries import SQL_QUERY
from .rows import ACTIONS, ROW_TOOLS
from .saving import SAVE_QUERY
from .tables import LIST_TABLES, SEARCH
from .writing import EXECUTE_WRITE_SQL, UNDO_CHANGE


async def useless_tools(datasette: Any, actor: Actor, databases: dict[str, Visible]) -> list[AgentTool]:
    with_sql = {name for name, seen in databases.items() if seen.may_query}
    mutable = {name for name, database in datasette.databases.items() if database.is_mutable}
    wants_rows = settings_of(datasette).crud is not None or not with_sql or with_sql != databases.keys()
    permitted = await permitted_databases(
        datasette, actor, "store-query", "execute-write-sql", *ACTIONS.values() if wants_rows else ()
    )
    row_writes = {tool: permitted.get(action, set()) & mutable for tool, action in ACTIONS.items()}
    write_sql = permitted["execute-write-sql"] & mutable & databases.keys()
    uses: list[tuple[AgentTool, object]] = [
        (SEARCH, databases),
        (SQL_QUERY, with_sql),
        (RENDER_CHART, with_sql),
        (LIST_TABLES, with_sql),
        (SAVE_QUERY, permitted["store-query"] & with_sql),
        (EXECUTE_WRITE_SQL, write_sql),
        (UNDO_CHANGE, write_sql or any(row_writes.values())),
        (IMPORT_FILE, False),  # only a user can add a file
        (ROW_TOOLS["db_read"], wants_rows and databases),
        *((ROW_TOOLS[tool], where) for tool, where in row_writes.items()),
    ]
    return [tool for tool, use in uses if not use]
