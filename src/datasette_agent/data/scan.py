"""Learn what one table holds, in short statements so that no writer waits long, and within a time limit."""

import re
import sqlite3
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from .schema import Column, Table
from .sqltext import quote

TABLE_SECONDS = 4
WINDOW_ROWS = 50_000
LONGEST_TEXT = 100
TEXTS_PER_COLUMN = 100_000
TEXTS_PER_TABLE = 300_000
NUMBERS_PER_COLUMN = 13  # enough to tell a code from a measure
_DATE_OR_NUMBER = re.compile(r"\d{4}[\d\s.,:/+TZ-]*|\d{4}[-/]\d\d[-/]\d\d[T ]\d\d?:\d\d[\d:.+ -]*[A-Z]{0,5}")

Value = str | int | float
Run = Callable[[str], list[Any]]


@dataclass
class ColumnScan:
    values: dict[Value, None] = field(default_factory=dict)  # a set that keeps its order
    complete: bool = True
    full: bool = False


@dataclass
class TableScan:
    rows: int = 0
    counted: bool = False  # otherwise `rows` is a guess
    columns: dict[str, ColumnScan] = field(default_factory=dict)


def scan_table(run: Run, table: Table, with_values: bool) -> TableScan:
    """`run` gives the rows of a statement. The newest rows come first, so a partial scan has recent values."""
    keys = table.key_columns
    columns = [c for c in table.columns if with_values and not c.is_secret]
    columns = [c for c in columns if not (c.name in keys and "INT" in c.type.upper())]
    scan = TableScan(columns={column.name: ColumnScan() for column in columns})
    deadline = time.monotonic() + TABLE_SECONDS
    try:
        for source in _windows(run, table, scan):
            for column in columns:
                if time.monotonic() > deadline:
                    raise TimeoutError
                _scan_column(run, source, column, scan)
    except (TimeoutError, sqlite3.Error) as error:
        if getattr(error, "sqlite_errorcode", None) in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise
        scan.counted = False
    for found in scan.columns.values():
        found.complete &= scan.counted
    return scan


def _windows(run: Run, table: Table, scan: TableScan) -> Iterator[str]:
    """FROM clauses that cover the table piece by piece. Sets the scan's row count."""
    name, rowid = quote(table.name), table.rowid and quote(table.rowid)
    if not rowid:
        source = f"(select * from {name} limit {4 * WINDOW_ROWS})"
        [(scan.rows,)] = run(f"select count(*) from {source}")
        scan.counted = scan.rows < 4 * WINDOW_ROWS
        yield source
        return
    [(first, high)] = run(f"select (select min({rowid}) from {name}), (select max({rowid}) from {name})")
    last, seen = high, 0
    while high is not None:
        below = f"{name} not indexed where {rowid} <= {high}"
        edge = run(f"select {rowid} from {below} order by {rowid} desc limit 1 offset {WINDOW_ROWS}")
        seen += WINDOW_ROWS if edge else run(f"select count(*) from {below}")[0][0]
        high = edge[0][0] if edge else None
        scan.rows = seen if high is None else seen * (last - first + 1) // (last - high)
        yield f"(select * from {below}{'' if high is None else f' and {rowid} > {high}'})"
    scan.counted = True


def _scan_column(run: Run, source: str, column: Column, scan: TableScan) -> None:
    found, name = scan.columns[column.name], quote(column.name)
    if found.full:
        return
    short = f"when 'text' then substr({name}, 1, {LONGEST_TEXT + 1}) when 'blob' then x''"
    value = f"case typeof({name}) {short} else {name} end"
    distinct = f"select distinct {value} from {source} where {name} is not null limit "
    most = NUMBERS_PER_COLUMN
    values = [item for (item,) in run(f"{distinct}{most}")]
    sample = [*values, *found.values][: 2 * most]
    if any(isinstance(item, str) and not _DATE_OR_NUMBER.fullmatch(item) for item in sample):
        # Words, which a question may mention. Dates and numbers need only a sample.
        others = sum(len(other.values) for other in scan.columns.values() if other is not found)
        most = max(min(TEXTS_PER_COLUMN, TEXTS_PER_TABLE - others), 1000)
        if len(values) == NUMBERS_PER_COLUMN:
            values = [item for (item,) in run(f"{distinct}{most}")]
    kept = [v for v in values if not isinstance(v, bytes) and not (isinstance(v, str) and len(v) > LONGEST_TEXT)]
    found.values.update(dict.fromkeys(kept))
    found.full = max(len(values), len(found.values)) >= most
    found.complete &= len(kept) == len(values) and not found.full
