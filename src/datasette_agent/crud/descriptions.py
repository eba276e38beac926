"""What the model is told about the tables."""

import re
from typing import Any

from sqlalchemy import Column

from ..common import plural
from .catalog import Catalog
from .kinds import kind_of
from .specs import ToolSpec, specs_for

SCHEMA_BUDGET = 6_000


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
    return specs_for(catalog.max_rows, f"Tables:\n{schema_text(catalog)}")[: 1 if read_only else None]
