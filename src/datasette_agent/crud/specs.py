"""The four tools' names, descriptions and arguments."""

from dataclasses import dataclass

from ..common import Json, plural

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


def specs_for(max_rows: int | None, tables: str) -> list[ToolSpec]:
    rows = f"up to {plural(max_rows, 'row')}" if max_rows else "rows"
    reading = (
        f"Read {rows} of a table, with the total that match. Without a filter, all rows match. {_FILTERS}\n{tables}"
    )
    return [
        _spec("db_read", reading, "table", "filter columns order offset"),
        _spec("db_create", f"Add one row and return its key. {_SEE_READ}", "table values"),
        _spec(
            "db_update", f"Set values in every row that matches; returns the count. {_SEE_READ}", "table filter values"
        ),
        _spec("db_delete", f"Delete every row that matches; returns the count. {_SEE_READ}", "table filter"),
    ]
