"""The built-in tools and the prompt."""

from typing import Any

from ..common import per_instance
from ..runtime.agent import Agent
from .documents.tool import DOCUMENT
from .prompt import brief
from .queries import SQL_QUERY
from .rows import ROW_TOOLS
from .saving import SAVE_QUERY
from .tables import DESCRIBE_TABLE, LIST_TABLES, SEARCH
from .writing import EXECUTE_WRITE_SQL, UNDO_CHANGE

TOOLS = [
    LIST_TABLES,
    DESCRIBE_TABLE,
    SQL_QUERY,
    SEARCH,
    SAVE_QUERY,
    EXECUTE_WRITE_SQL,
    UNDO_CHANGE,
    DOCUMENT,
    *ROW_TOOLS.values(),
]


@per_instance
def agent_of(datasette: Any) -> Agent:
    return Agent(datasette, brief)
