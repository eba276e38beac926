"""Tool calls as people read them, for the page, the terminal and exports alike."""

from dataclasses import dataclass
from typing import Any

from ..common import Json, plural
from ..runtime.outputs import error_in, parse_output

_DOING = {
    "sql_query": "Running a query",
    "render_chart": "Drawing a chart",
    "describe_table": "Looking at a table",
    "list_databases_and_tables": "Listing the tables",
    "search": "Searching",
    "save_query": "Saving a query",
    "execute_write_sql": "Changing data",
    "import_file": "Importing a file",
    "undo_change": "Undoing a change",
    "db_read": "Reading rows",
    "db_create": "Adding a row",
    "db_update": "Changing rows",
    "db_delete": "Deleting rows",
    "document": "Working on a document",
    "spawn_background_agent": "Starting a background agent",
    "append_to_report": "Adding to the report",
}

_SAID = {
    "save_query": "Saved the query {name}",
    "spawn_background_agent": "Started a background agent",
    "check_background_agent": "Checked on a background agent: {status}",
    "append_to_report": "Added to the report",
    "mark_finished": "Finished",
}
_QUERIES = ("sql_query", "db_read", "render_chart")
_DOCUMENT_VERBS = {
    "create": "Created",
    "view": "Read",
    "undo_edit": "Undid an edit of",
    "save": "Saved",
    "rename": "Renamed to",
}


@dataclass(frozen=True)
class Summary:
    sentence: str
    error: str | None
    value: Any  # the parsed output
    rows: list[list[Any]] | None = None  # those of a query

    @property
    def result(self) -> Json:
        """Empty unless the output is an object."""
        return self.value if isinstance(self.value, dict) else {}

    @property
    def public(self) -> Json:
        """Without the keys that are for the page alone."""
        return {key: item for key, item in self.result.items() if not key.startswith("_")}


def doing(name: str) -> str:
    return _DOING.get(name, f"Running {name}")


def rows_of(result: Json) -> list[list[Any]]:
    """A query's rows, whether or not the model saw them."""
    rows: list[list[Any]] = result["rows" if "rows" in result else "_rows"]
    return rows


def summarize(name: str, output: str) -> Summary:
    value = parse_output(output)
    result: Json = value if isinstance(value, dict) else {}
    if result.get("cancelled") is True or result.get("stopped") is True:
        return Summary(f"{doing(name)}: {'stopped' if 'stopped' in result else 'declined'}", None, value)
    if error := error_in(value):
        return Summary(f"{doing(name)} failed", error, value)
    try:
        if name == "db_read":  # shown like a query's result
            rows = [list(row.values()) for row in result["rows"]]
            value = result = result | {
                "columns": result["_query"]["columns"],
                "rows": rows,
                "total_rows": result["total"],
            }
        shown = rows_of(result) if name in _QUERIES and "_query" in result else None
        return Summary(_done(name, result, len(shown or ())), None, value, shown)
    except KeyError, TypeError:  # a plugin's tool, perhaps in place of a built-in one
        return Summary(f"Ran {name}", None, value)


def _done(name: str, result: Json, rows: int) -> str:
    if name in _QUERIES:
        query, count = result["_query"], plural(rows, "row")
        if result["truncated"]:
            total = result["total_rows"]
            count = f"first {count}" if total is None else f"{rows:,} of {plural(total, 'row')}"
        milliseconds = query["milliseconds"]
        took = f"{max(round(milliseconds), 1)} ms" if milliseconds < 1000 else f"{milliseconds / 1000:.1f} s"
        verb = "Charted" if "_chart" in result else "Queried"
        return f"{verb} {', '.join(dict.fromkeys(query['tables'])) or query['database']}: {count}, {took}"
    if name == "describe_table":
        return f"Looked at {result['table']}: {plural(len(result['columns']), 'column')}"
    if name == "list_databases_and_tables":
        tables = sum(len(database["table_names"]) for database in result["databases"])
        return f"Listed {plural(tables, 'table')} in {plural(len(result['databases']), 'database')}"
    if name == "search":
        values = sum(len(found["values"]) for found in result["values"])
        return f"Searched: {plural(len(result['tables']), 'table')}, {plural(values, 'value')}"
    if name in _SAID:
        return _SAID[name].format_map(result)
    if name == "document":
        about = result.get("_document") or {"command": "view", "title": plural(len(result["documents"]), "title")}
        return f"{_DOCUMENT_VERBS.get(about['command'], 'Edited')} {about['title']}"
    if not result["effect"]:  # raises KeyError for a tool that changes no data
        return "Nothing to change"
    done = "Redone" if result.get("is_redo") else "Undone" if "undid" in result else "Applied"
    return f"{done}. {'; '.join(result['effect'])}"
