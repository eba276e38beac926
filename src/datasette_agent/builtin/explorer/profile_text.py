"""A profile as Markdown that a colleague can read."""

from collections.abc import Iterator
from datetime import date

from ...common import plural
from ...data.cells import Cell
from ...data.profile.facts import ColumnProfile, Flaw, TableProfile
from ...data.sqltext import as_written
from ..markdown_text import fenced_json, plain, table
from .tools import FINDINGS_END

_BARS = "▁▂▃▄▅▆▇█"
LEGEND = (
    "Bars show how the rows spread from the lowest value to the highest. Each q links to the query behind a figure."
)
MOST_CHARTS = 3
CHARTED_ROWS = range(30, 1_000_001)  # a chart's query runs whenever the report is opened
_GRAVEST_FIRST = ["duplicate_key", "orphans", "mixed_types", "duplicate_rows", "spellings", "empty"]


def _cite(*numbers: int) -> str:
    return " ".join(f"[q{number}]" for number in numbers)


def _value(cell: Cell, is_label: bool = False) -> str:
    """A label, such as an id or a year, gets no separators."""
    if isinstance(cell, str):
        text = plain(cell if len(cell) <= 40 else f"{cell[:39]}…")
        return text if cell and cell == cell.strip() else f"“{text}”"
    if cell is None or is_label:
        return "NULL" if cell is None else str(cell)
    if isinstance(cell, int):
        return f"{cell:,}"
    return f"{cell:,.2f}".removesuffix(".00") if 0.1 <= abs(cell) < 1e15 else f"{cell:.3g}"


def _quoted(cell: Cell) -> str:
    return f"“{plain(cell[:60])}”" if isinstance(cell, str) else _value(cell, True)


def _flaw(profile: TableProfile, flaw: Flaw) -> str:
    subject = f"**{plain(profile.name)}{'.' + plain(flaw.column) if flaw.column else ''}**"
    firsts = ", ".join(_quoted(row[0]) for row in flaw.examples)
    match flaw.kind:
        case "duplicate_key":
            text = f"looks like a key, but repeats {plural(flaw.count, 'value')}, such as {firsts}"
        case "orphans":
            text = f"has {plural(flaw.count, 'row')} with no match in {plain(flaw.other_table)}, such as {firsts}"
        case "mixed_types":
            kinds = (
                f"{kind} in {plural(int(count or 0), 'row')} (such as {_quoted(example)})"
                for kind, count, example in flaw.examples
            )
            text = f"mixes types: {' and '.join(kinds)}"
        case "duplicate_rows":
            text = f"has copies of {plural(flaw.count, 'whole row')}" + " in the sample" * bool(profile.sampled)
        case "spellings":
            groups = "; ".join(" and ".join(map(_quoted, group)) for group in flaw.examples[:2])
            text = f"spells {plural(flaw.count, 'value')} in more than one way: {groups}"
        case _:
            text = "is empty or blank" + " in the sample" * (profile.measured < profile.rows)
    return f"- {subject} {text}. {_cite(flaw.evidence)}"


def _share(count: int, whole: int) -> str:
    percent = 100 * count / whole
    return "<1%" if 0 < percent < 1 else ">99%" if 99 < percent < 100 else f"{percent:.0f}%"


def _span(column: ColumnProfile) -> str:
    low, high = (str(end).removesuffix(" 00:00:00") for end in (column.low, column.high))
    return plain(low if low == high else f"{low[:10]} to {high[:10]}" if low[:10] != high[:10] else f"{low} to {high}")


def _contents(column: ColumnProfile, rows: int) -> str:
    is_label = column.is_key or column.name.lower().endswith(("id", "year"))
    is_numeric = all(isinstance(end, int | float) for end in (column.low, column.high))
    peak = max(column.histogram, default=0)
    bars = "".join(_BARS[-(-count * (len(_BARS) - 1) // peak)] for count in column.histogram) if peak else ""
    if column.is_date:
        return f"{_span(column)} {bars}"
    are_all_different = len(column.top) > 1 and column.top[0][1] == 1
    if is_numeric and (are_all_different or ((is_label or bars) and (column.distinct or 0) > 5)):
        mean = f", mean {_value(column.mean)}" if column.mean is not None and not is_label else ""
        return f"{_value(column.low, is_label)} to {_value(column.high, is_label)}{mean} {bars}"
    if not column.top:
        return "Binary data" if str(column.high).startswith("<BLOB") else ""
    if column.top[0][1] == 1 or (column.distinct or 0) > 0.9 * rows:
        how_many = "All" if column.top[0][1] == 1 else "Nearly all"
        return f"{how_many} different, such as {_value(column.top[0][0], is_label)}"
    common = [(value, count) for value, count in column.top[:3] if count > 1]
    return ", ".join(f"{_value(value, is_label)} ({_share(count, rows)})" for value, count in common)


def _table(profile: TableProfile) -> Iterator[str]:
    yield f"### {plain(profile.name)}"
    about = f"{plural(profile.rows, 'row')}. {_cite(*profile.evidence)}"
    if profile.sampled:
        which = (
            "Distinct counts, common values and distributions"
            if profile.measured == profile.rows
            else "The figures below"
        )
        about += f" {which} come from a sample of {plural(profile.sampled, 'row')}."
    yield about + (f" Not examined: {plain(', '.join(profile.skipped[:10]))}." if profile.skipped else "")
    rows = [
        [
            plain(column.name),
            plain(column.type.lower()),
            f"{column.nulls:,} ({_share(column.nulls, profile.measured)})" if column.nulls else "",
            "" if column.distinct is None else f"{column.distinct:,}",
            f"{_contents(column, profile.sampled or profile.rows)} {_cite(*column.evidence)}".strip(),
        ]
        for column in profile.columns
    ]
    yield from [table(["Column", "Type", "Missing", "Distinct", "Values"], rows, right={2, 3})] if rows else []


def _timeline(database: str, profile: TableProfile) -> str | None:
    """A chart of the table's rows over time."""
    if not (column := _first_date(profile)) or profile.rows not in CHARTED_ROWS:
        return None
    first, last = (int(str(end)[:4]) * 12 + int(str(end)[5:7]) for end in (column.low, column.high))
    unit, length = ("day", 10) if last - first < 3 else ("month", 7) if last - first < 120 else ("year", 4)
    period = f"substr({as_written(column.name)}, 1, {length})"
    sql = f"select {period} as {unit}, count(*) as count from {as_written(profile.name)} group by 1 order by 1"
    title = f"Rows of {profile.name} by {unit} of {column.name}"
    chart = {"database": database, "sql": sql, "chart_type": "barY", "x": unit, "y": "count", "title": title}
    return fenced_json(chart, "chart")


def report_text(title: str, database: str, profiles: list[TableProfile], left_out: list[str]) -> str:
    flaws = [(profile, flaw) for profile in profiles for flaw in profile.flaws]
    flaws.sort(key=lambda pair: _GRAVEST_FIRST.index(pair[1].kind))
    total = sum(profile.rows for profile in profiles)
    blocks = [
        f"# {plain(title)}",
        f"{plural(len(profiles), 'table')} with {plural(total, 'row')}, as of {date.today()}.",
    ]
    blocks += [f"Not profiled: {plain(', '.join(left_out))}."] if left_out else []
    if len(profiles) > 1:
        rows = [
            [plain(p.name), f"{p.rows:,} {_cite(p.evidence[0])}", plain(", ".join(p.links)), _time_span(p)]
            for p in sorted(profiles, key=lambda p: -p.rows)
        ]
        blocks.append(table(["Table", "Rows", "Points to", "Time span"], rows, right={1}))
    timelines = (_timeline(database, profile) for profile in sorted(profiles, key=lambda p: -p.rows))
    blocks += list(filter(None, timelines))[:MOST_CHARTS]
    clean = "The checks found no repeated keys, broken links, mixed types or values spelt in several ways."
    if not profiles:
        clean = "No table was profiled, so nothing was checked."
    blocks += ["## Things to check", "\n".join(_flaw(*pair) for pair in flaws) or clean, FINDINGS_END, LEGEND]
    return "\n\n".join([*blocks, *(block for profile in profiles for block in _table(profile))]) + "\n"


def _first_date(profile: TableProfile) -> ColumnProfile | None:
    return next((c for c in profile.columns if c.is_date and str(c.low)[:10] != str(c.high)[:10]), None)


def _time_span(profile: TableProfile) -> str:
    column = _first_date(profile)
    return f"{plain(column.name)}: {_span(column)} {_cite(profile.evidence[-1])}" if column else ""
