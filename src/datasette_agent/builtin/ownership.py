"""On several machines a database has one owner, and is immutable on the rest. Which one does a call write to?"""

from typing import Any

from ..data.changes.ledger import ledger_of
from ..runtime.state import Call
from ..tools import get_agent_tools
from .writing import UNDO_CHANGE


async def owned_elsewhere(datasette: Any, conversation: str, call: Call) -> str | None:
    """The database that this call would change, if it cannot be changed here."""
    immutable = {name.casefold(): database for name, database in datasette.databases.items() if not database.is_mutable}
    if not immutable or not any(tool.writes and tool.name == call.name for tool in await get_agent_tools(datasette)):
        return None
    named, table = call.arguments.get("database"), call.arguments.get("table")
    if call.name == UNDO_CHANGE.name:
        ledger, given = ledger_of(datasette), str(call.arguments.get("change_id") or "").strip().upper()
        change = await (ledger.find(given) if given else ledger.next_to_undo(conversation))
        named = change and change.database
    elif not named and isinstance(table, str):
        for name, database in immutable.items():
            tables = {found.casefold() for found in await database.table_names()}
            if table.casefold().removeprefix(f"{name}.") in tables:
                named = name
    database = immutable.get(str(named or "").casefold())
    return str(database.name) if database else None
