"""The built-in tools and the prompt."""

from .charts.tool import RENDER_CHART
from .documents.tool import DOCUMENT
from .importing import IMPORT_FILE
from .queries import SQL_QUERY
from .rows import ROW_TOOLS
from .runs.tools import CHECK, SPAWN
from .saving import SAVE_QUERY
from .tables import DESCRIBE_TABLE, LIST_TABLES, SEARCH
from .writing import EXECUTE_WRITE_SQL, UNDO_CHANGE

TOOLS = [
    LIST_TABLES,
    DESCRIBE_TABLE,
    SQL_QUERY,
    RENDER_CHART,
    SEARCH,
    SAVE_QUERY,
    EXECUTE_WRITE_SQL,
    UNDO_CHANGE,
    IMPORT_FILE,
    DOCUMENT,
    SPAWN,
    CHECK,
    *ROW_TOOLS.values(),
]
