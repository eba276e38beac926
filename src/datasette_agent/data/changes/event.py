"""The Datasette event for a change."""

import logging
from dataclasses import asdict, dataclass
from typing import Any

from datasette.events import Event

from ...common import Actor, Json
from .ledger import Change

logger = logging.getLogger(__name__)


@dataclass
class AgentChangeEvent(Event):  # type: ignore[misc]
    name = "agent-change"
    actor: Actor
    database: str
    change_id: str
    conversation_id: str | None
    sql: list[str]
    tables: list[Json]  # table, added, changed, removed
    schema: list[str]
    undoes: str | None


async def announce(datasette: Any, actor: Actor, change: Change) -> None:
    sql, tables = [statement.sql for statement in change.statements], [asdict(counts) for counts in change.counts]
    schema = [phrase for _, phrase in change.schema]
    try:
        await datasette.track_event(
            AgentChangeEvent(actor, change.database, change.id, change.conversation, sql, tables, schema, change.undoes)
        )
    except Exception:  # the change is committed, and must be reported as such
        logger.exception("A plugin failed on the event for the change %s", change.id)
