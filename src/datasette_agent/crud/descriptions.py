"""What the model is told about the four tools."""

import re
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Column

from ..common import Json, plural
from .catalog import Catalog
from .kinds import kind_of

SCHEMA_BUDGET = 6_000

_FILTERS = (
    "A filter is an R condition as in dplyr's filter(), not SQL: age > 30 & name == 'Kent'. Use | for or, ! for not, "
    "city %in% c('Paris', 'Oslo'), is.na(x), between(x, 1, 5), str_detect(x, 'regex'), tolower(x), year(x) == 2024, "
    "x >= as.Date('2024-01-31'), x > mean(x, na.rm = TRUE). Text is case-sensitive."
)
_SEE_READ = "db_read describes the tables and filters."
_PARAMETERS: dict[str, Json] = {
    "table": {"type": "string"},
    "filter": {"type": "string", "description": "A dplyr condition, such as id == 7"},
    "values": {
        "anyOf": [{"type": "object", "additionalProperties": True}, {"type": "string"}],
        "description": "Column names and values, as an object or its JSON text. Dates are YYYY-MM-DD; null is missing",
    },
    "columns": {"type": "array", "items": {"type": "string"}, "description": "The columns to return; all by default"},
    "order": {"type": "string", "description": "Such as desc(age), name"},
    "offset": {"type": "integer", "description": "Rows to skip, for the next page"},
}


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: Json


def _spec(name: str, description: str, required: str, optional: str = "") -> ToolSpec:
    properties = {key: _PARAMETERS[key] for key in f"{required} {optional}".split()}
    schema = {"type": "object", "properties": properties, "required": required.split(), "additionalProperties": False}
    return ToolSpec(name, description, schema)


def _column_text(column: Column[Any]) -> str:
    name = column.name if re.fullmatch(r"[^\W\d_][\w.]*", column.name) else f"`{column.name}`"
    required = not column.nullable and column.default is None and column.server_default is None
    return f"{name} {kind_of(column.type).value}{' key' if column.primary_key else ' not null' if required else ''}"


def schema_text(catalog: Catalog, budget: int = SCHEMA_BUDGET) -> str:
    """Every table's name if they fit, then the columns of as many tables as fit."""
    lines: dict[str, str] = {}
    room = budget - 100  # for the closing note
    for name in catalog.tables:
        if len(name) < room:
            lines[name], room = name, room - len(name) - 1
    for name in lines:
        columns = f"({', '.join(map(_column_text, catalog.tables[name].columns.values()))})"
        if len(columns) <= room:
            lines[name], room = name + columns, room - len(columns)
    notes = ["Read a table to see its columns."] if any(name == line for name, line in lines.items()) else []
    if unlisted := len(catalog.tables) - len(lines):
        notes.append(f"Not listed: {plural(unlisted, 'more table')}.")
    return "\n".join([*lines.values(), *notes])


def tool_specs(catalog: Catalog, read_only: bool = False) -> list[ToolSpec]:
    reading = (
        f"Read up to {plural(catalog.max_rows, 'row')} of a table, with the total that match. Without a filter, all "
        f"rows match. {_FILTERS}\nTables:\n{schema_text(catalog)}"
    )
    specs = [
        _spec("db_read", reading, "table", "filter columns order offset"),
        _spec("db_create", f"Add one row and return its key. {_SEE_READ}", "table values"),
        _spec(
            "db_update", f"Set values in every row that matches; returns the count. {_SEE_READ}", "table filter values"
        ),
        _spec("db_delete", f"Delete every row that matches; returns the count. {_SEE_READ}", "table filter"),
    ]
    return specs[:1] if read_only else specs
