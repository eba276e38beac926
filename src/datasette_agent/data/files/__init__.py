"""Turn CSV, TSV, JSON, JSON Lines and Excel files into typed tables."""

from pathlib import PurePath

from ..errors import DataError

FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt"), "delimited"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json"),
    **dict.fromkeys((".xlsx", ".xlsm"), "xlsx"),
    ".xls": "xls",
}


def is_data_file(name: str) -> bool:
    return PurePath(name).suffix.lower() in FORMATS


def format_of(name: str) -> str:
    if not is_data_file(name):
        raise DataError(f"{name} is not a CSV, TSV, JSON, JSON Lines or Excel file.")
    return FORMATS[PurePath(name).suffix.lower()]
