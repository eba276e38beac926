"""Profile one table: its size, and each column's range, values and distribution."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import DataError
from ..schema import Column, Table
from ..sqltext import as_written, literal
from .facts import ColumnProfile, TableProfile
from .flaws import FlawFinder
from .probe import Probe

SAMPLE_ROWS = 50_000
BLOCKS = 100
WHOLE_CELLS = 25_000_000  # nulls and ranges come from every row up to this many
MOST_COLUMNS = 100
BINS = 8
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


@contextmanager
def _optional(profile: TableProfile, what: str) -> Iterator[None]:
    try:
        yield
    except DataError:
        profile.skipped.append(what)


async def _sample(probe: Probe, table: Table, rows: int) -> str:
    """Blocks of rows spread over the table: quick to read, and the same each time that the query is run."""
    name = as_written(table.name)
    if not table.rowid:
        return f"(select * from {name} limit {SAMPLE_ROWS})"
    rowid = as_written(table.rowid)
    [(low, high)] = await probe.look(f"select (select min({rowid}) from {name}), (select max({rowid}) from {name})")
    block, n, step = '"(block)"', '"(n)"', (high - low) // BLOCKS  # names that the table is unlikely to use
    blocks = f"select 0 union all select {n} + 1 from {block} where {n} < {BLOCKS - 1}"
    inside = f"t.{rowid} between {low} + {n} * {step} and {low} + {n} * {step} + {step * SAMPLE_ROWS // rows}"
    joined = f"with recursive {block}({n}) as ({blocks}) select t.* from {block} cross join {name} as t on {inside}"
    return f"({joined} limit {2 * SAMPLE_ROWS})"


async def profile_table(probe: Probe, table: Table) -> TableProfile:
    name, open_columns = as_written(table.name), [column for column in table.columns if not column.is_secret]
    columns = open_columns[:MOST_COLUMNS]
    counted = await probe.ask(f"select count(*) as rows from {name}")
    profile = TableProfile(
        table.name, int(counted.rows[0][0] or 0), [counted.number], sorted({key.table for key in table.foreign_keys})
    )
    profile.skipped += [f"{column.name}, which may be secret" for column in table.columns if column.is_secret]
    profile.skipped += [f"{len(open_columns) - len(columns)} more columns"] * (len(open_columns) > len(columns))
    if not profile.rows or not columns:
        return profile
    source = name
    if profile.rows > SAMPLE_ROWS:
        source = await _sample(probe, table, profile.rows)
        [(profile.sampled,)] = await probe.look(f"select count(*) from {source}")
    is_whole = profile.rows * len(columns) <= WHOLE_CELLS
    profile.measured = profile.rows if is_whole else profile.sampled or profile.rows
    ranges = await probe.ask(_ranges(columns, name if is_whole else source))
    profile.evidence.append(ranges.number)
    keys, finder = table.key_columns, FlawFinder(probe, table, profile, source)
    for column, (_, nulls, low, high, low_type, high_type) in zip(columns, ranges.rows, strict=False):
        found = ColumnProfile(column.name, column.type, int(nulls or 0), low, high, is_key=column.name in keys)
        profile.columns.append(found)
        types = {"real" if kind == "integer" else kind for kind in (low_type, high_type)}
        with _optional(profile, f"the values of {column.name}"):
            if types.isdisjoint({"null", "blob"}):
                await _values(probe, found, source, is_numeric=types == {"real"})
            await finder.in_column(found, types, ranges.number)
    for what, check in finder.across_columns():
        with _optional(profile, what):
            await check()
    return profile


def _ranges(columns: list[Column], source: str) -> str:
    """One pass over the table, then a row for each column."""
    names = [as_written(column.name) for column in columns]
    totals = ",\n  ".join(
        f"count(*) - count({c}) as n{i}, min({c}) as lo{i}, max({c}) as hi{i}" for i, c in enumerate(names)
    )
    rows = "\nunion all ".join(
        f'select {literal(column.name)}, n{i}, lo{i}, hi{i}, typeof(lo{i}), typeof(hi{i}) from "(totals)"'
        for i, column in enumerate(columns)
    )
    heads = "name, nulls, lowest, highest, type_of_lowest, type_of_highest"
    return (
        f'with "(totals)" as materialized (select\n  {totals}\nfrom {source}),\n'
        f'"(ranges)"({heads}) as (\n{rows})\nselect * from "(ranges)"'
    )


async def _values(probe: Probe, found: ColumnProfile, source: str, is_numeric: bool) -> None:
    name = as_written(found.name)
    top = await probe.ask(
        f"select {name} collate binary as value, count(*) as rows, count(*) over () as distinct_values\n"
        f"from {source} where {name} is not null group by 1 order by 2 desc, 1 limit 5"
    )
    found.evidence.append(top.number)
    found.top = [(value, int(count or 0)) for value, count, _ in top.rows]
    found.distinct = int(top.rows[0][2] or 0) if top.rows else 0
    found.is_date = all(isinstance(end, str) and _DATE.match(end) for end in (found.low, found.high))
    has_range = found.is_date or (
        is_numeric and not found.is_key and not any(isinstance(e, str) for e in (found.low, found.high))
    )
    if not has_range or found.distinct <= 5:
        return
    value, low, high = (name, repr(found.low), repr(found.high))
    if found.is_date:
        value, low, high = (f"julianday({each})" for each in (name, literal(str(found.low)), literal(str(found.high))))
    part = f"max(0, min({BINS - 1}, cast(({value} - 1.0 * {low}) * {BINS} / ({high} - 1.0 * {low}) as integer)))"
    bins = await probe.ask(
        f"select {part} as part, min({name}) as lowest, max({name}) as highest, count(*) as rows,\n"
        f"total({value}) as sum "
        f"from {source} where {value} is not null group by 1 order by 1"
    )
    found.evidence.append(bins.number)
    counts = {row[0]: int(row[3] or 0) for row in bins.rows}
    found.histogram = [counts.get(part, 0) for part in range(BINS)]
    if not found.is_date and counts:
        found.mean = sum(float(row[4] or 0) for row in bins.rows) / sum(counts.values())
