"""The names that the package offers."""

from .catalog import Catalog, Read, Write
from .database import Change
from .descriptions import tool_specs
from .errors import CrudError, explain
from .specs import ToolSpec
from .sqlite import Sql, register_functions, sqlite_sql, sqlite_table
from .tools import db_tools, register_db_tools

__all__ = [
    "Catalog",
    "Change",
    "CrudError",
    "Read",
    "Sql",
    "ToolSpec",
    "Write",
    "db_tools",
    "explain",
    "register_db_tools",
    "register_functions",
    "sqlite_sql",
    "sqlite_table",
    "tool_specs",
]
