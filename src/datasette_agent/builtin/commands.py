"""Messages that call a tool without a model: `/sql`, `/undo` and corrected SQL."""

import asyncio
import re
from typing import Any

from ..common import Actor, Json
from ..data.access import default_database
from ..data.changes.statements import WRITING, split, verb
from ..data.errors import DataError
from ..data.reader import named_parameters
from ..data.sqltext import parameters_used, table_names
from ..runtime.events import Command
from .charts.spec import LABELS
from .queries import SQL_QUERY
from .writing import EXECUTE_WRITE_SQL, UNDO_CHANGE

_SQL = re.compile(r'/sql(?:\s+|$)(?:@(?:"(?P<quoted>[^"]+)"|(?P<plain>\S+))\s*)?(?P<sql>.*)', re.DOTALL | re.I)
_UNDO = re.compile(r"/undo(?:\s+(?P<change>\w+))?", re.I)


async def command_in(datasette: Any, actor: Actor, message: str) -> Command | None:
    if found := _UNDO.fullmatch(message.strip()):
        return Command(UNDO_CHANGE.name, {"change_id": found["change"]} if found["change"] else {})
    if re.fullmatch(r"/(?!sql$)\w{1,20}", message.strip(), re.I):
        raise DataError("A message can start with /sql to run SQL, or be /undo. Anything else, ask in plain words.")
    if not (found := _SQL.fullmatch(message.strip())):
        return None
    named, sql = found["quoted"] or found["plain"], found["sql"]
    database = named or await default_database(datasette, actor, await asyncio.to_thread(_tables_read, sql))
    return await sql_command(database, sql, {})


def _writes(statements: list[str]) -> bool:
    return any(verb(statement) in WRITING for statement in statements)


def _tables_read(sql: str) -> list[str]:
    """Nothing for SQL that writes: where it goes is never guessed."""
    return [] if _writes(split(sql)) else list(table_names(sql))


async def sql_command(database: str, sql: str, parameters: Json) -> Command:
    """The call that runs this SQL, whether it reads or writes."""

    def with_its_parameters(text: str) -> Json:
        used = parameters_used(text, parameters)
        return {"sql": text} | ({"params": used} if used else {})

    statements = await asyncio.to_thread(split, sql)
    if _writes(statements):
        return Command(
            EXECUTE_WRITE_SQL.name, {"database": database, "statements": list(map(with_its_parameters, statements))}
        )
    return Command(SQL_QUERY.name, {"database": database, **with_its_parameters(sql), "display": "both"})


async def corrected_command(tool: str, arguments: Json, correction: Json) -> Command:
    """An earlier call with other SQL, and perhaps other values, database or columns. It may have been malformed."""
    earlier = arguments["params"] if isinstance(arguments.get("params"), dict) else {}
    parameters = named_parameters(earlier) | named_parameters(correction.get("params"))
    database = correction.get("database") or str(arguments.get("database", ""))
    command = await sql_command(database, correction["sql"], parameters)
    if tool == SQL_QUERY.name or command.name != SQL_QUERY.name:
        return command
    query = {name: value for name, value in command.arguments.items() if name != "display"}
    # The old words may be untrue of other rows.
    is_same = all(arguments.get(name) == query.get(name) for name in ("database", "sql", "params"))
    kept = {name: value for name, value in arguments.items() if name != "params" and (is_same or name not in LABELS)}
    return Command(tool, {name: value for name, value in (kept | correction.get("chart", {})).items() if value} | query)
