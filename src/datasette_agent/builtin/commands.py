"""Messages that call a tool without a model: `/sql` and `/undo`."""

import asyncio
import re
from typing import Any

from ..common import Actor
from ..data.access import queryable
from ..data.changes.statements import WRITING, split, verb
from ..runtime.agent import Refused
from ..runtime.events import Command
from .queries import SQL_QUERY
from .writing import EXECUTE_WRITE_SQL, UNDO_CHANGE

_SQL = re.compile(r'/sql(?:\s+|$)(?:@(?:"(?P<quoted>[^"]+)"|(?P<plain>\S+))\s*)?(?P<sql>.*)', re.DOTALL | re.I)
_UNDO = re.compile(r"/undo(?:\s+(?P<change>\w+))?", re.I)


async def command_in(datasette: Any, actor: Actor, message: str) -> Command | None:
    if found := _UNDO.fullmatch(message.strip()):
        return Command(UNDO_CHANGE.name, {"change_id": found["change"]} if found["change"] else {})
    if not (found := _SQL.fullmatch(message.strip())):
        return None
    database = found["quoted"] or found["plain"]
    database = database or min(await queryable(datasette, actor), key=lambda name: name == "_memory", default=None)
    if not database:
        raise Refused("You may not run SQL on any database here. That needs the execute-sql permission.", 403)
    statements = await asyncio.to_thread(split, found["sql"])
    if any(verb(statement) in WRITING for statement in statements):
        return Command(
            EXECUTE_WRITE_SQL.name, {"database": database, "statements": [{"sql": sql} for sql in statements]}
        )
    return Command(SQL_QUERY.name, {"database": database, "sql": found["sql"], "display": "both"})
