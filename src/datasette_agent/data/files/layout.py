"""Find the table in a grid of cells: below any title, and above any footnotes and totals."""

import itertools
import math
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator

from ...common import plural
from .columns import MISSING, kind_of
from .numbers import CURRENCIES, READINGS
from .source import Row, Sheet, check_width, quoted

HEAD_ROWS = 100
FOOT_ROWS = 10
_TOTAL = re.compile(r"(?:grand |overall )?(?:totals?|sum|summe|gesamt\w*|totaa?le?|suma|somme|итого|合計|合计):?", re.I)
_UNIT = re.compile(rf"[\[(]\D+[\])]|[{CURRENCIES}%]|°?[^\W\d]{{1,3}}(?:/[^\W\d]{{1,3}})?")
_FOOTNOTE = re.compile(r"[*†#©]|```|\(\d+ rows?\b|(?:sources?|notes?|quelle)\s*:|(?:generated|exported) ", re.I)


def table_in(name: str, grid: Iterable[Row], decimal: str | None = None) -> Sheet:
    """`grid` has None for each empty cell."""
    rows = _trimmed(grid)
    head = list(itertools.islice(rows, HEAD_ROWS))
    start = _start(head)
    sheet = Sheet(name, iter(()), decimal=decimal)
    _leave_out(sheet, "above", head[:start])
    if filled := list(filter(None, head[start:])):
        if len(filled) > 1 and _is_data(filled[0], filled[1]):
            sheet.notes.append("It seems to have no header, so its columns are numbered.")
        else:
            sheet.header, start = ["" if cell is None else str(cell) for cell in filled[0]], start + 1
            if sheet.header[1:] and _is_units(head[start : start + 3]):
                sheet.notes.append(f"Left out, as the units of the columns: {line_of(head[start])}.")
                start += 1
    body: Iterator[Row] = itertools.chain(head[start:], rows)
    sheet.rows = _without_footnotes(sheet, _without_repeats(sheet, filled[0], body) if sheet.header[1:] else body)
    return sheet


def line_of(row: Row) -> str:
    return quoted(", ".join(str(cell) for cell in row if cell is not None))


def is_labelled_total(row: Row) -> bool:
    label = next((cell for cell in row if cell is not None), None)
    return isinstance(label, str) and bool(_TOTAL.fullmatch(label))


def adds_up(total: Row, rows: Iterable[Row]) -> bool:
    """Whether one of its numbers is the sum of those above it. Without that, Total may be a company."""
    claims = {(i, name): n for i, cell in enumerate(total) for name in READINGS if (n := _number(cell, name))}
    sums = dict.fromkeys(claims, 0.0)
    for row in rows:
        for index, name in claims:
            sums[index, name] += _number(row[index], name) if index < len(row) else 0
    return any(math.isclose(claim, sums[key], rel_tol=1e-4, abs_tol=0.011) for key, claim in claims.items())


def _number(cell: object, reading: str) -> float:
    number = READINGS[reading](cell) if isinstance(cell, str) else cell
    return number if isinstance(number, int | float) else 0


def _trimmed(grid: Iterable[Row]) -> Iterator[Row]:
    """Without empty cells at the ends of rows, and with one empty row for each run of them."""
    was_empty = True
    for row in grid:
        while row and row[-1] is None:
            row.pop()
        check_width(len(row))
        if row or not was_empty:
            yield row
        was_empty = not row


def _filled(row: Row) -> int:
    return len(row) - row.count(None)


def _start(head: list[Row]) -> int:
    """The index of the header. What comes before it is narrow, as titles and "Exported: …" lines are."""
    counts = Counter(map(_filled, filter(None, head)))
    usual = max((count for count, times in counts.items() if times > 1 and count > 1), default=max(counts, default=0))
    if usual == 1:
        return 2 if head[1:2] == [[]] and len(head) > 3 else 0
    start = 0
    for index, row in enumerate(head):
        is_index_and_name = usual == 2 and len(row) == 2 and row[0] is None and len(head[-1]) == _filled(head[-1])
        if _filled(row) <= 1 and not is_index_and_name:
            start += start == index
        elif _filled(row) > max(usual / 2, 2) or _filled(row) >= usual or is_index_and_name:
            is_labels = all(kind_of(cell) in ("text", "empty") for cell in row)
            return index if is_labels or not head[index - 1] else start
    return start


def _is_data(first: Row, second: Row) -> bool:
    """A header of years or days, as a wide table has, rises from each to the next."""
    kinds = [kind_of(cell) for cell in first]
    figures = [str(cell) for cell, kind in zip(first, kinds, strict=True) if kind in ("number", "date")]
    is_years = all(re.fullmatch(r"(?:19|20)\d\d", figure) for figure in figures) and figures == sorted(set(figures))
    is_alike = all("empty" in pair or pair[0] == pair[1] for pair in zip(kinds, map(kind_of, second), strict=False))
    return is_alike and not is_years and first[0] is not None


def _is_units(rows: list[Row]) -> bool:
    """Whether the first has only units, each above figures. It would make text of them all."""
    units = [column for column in itertools.zip_longest(*rows) if (column[0] or "") not in MISSING]
    return bool(units and rows[1:]) and all(
        _UNIT.fullmatch(str(unit)) and set(map(kind_of, below)) <= {"number", "date"} for unit, *below in units
    )


def _without_repeats(sheet: Sheet, header: Row, rows: Iterator[Row]) -> Iterator[Row]:
    """Files that were joined end to end bring their headers along."""
    repeats = 0
    for row in rows:
        if row == header:
            repeats += 1
        else:
            yield row
    sheet.notes += [f"Left out: {plural(repeats, 'repeat')} of the header."] * bool(repeats)


def _without_footnotes(sheet: Sheet, rows: Iterator[Row]) -> Iterator[Row]:
    held: deque[Row] = deque()
    for row in rows:
        held.append(row)
        if len(held) > FOOT_ROWS and (oldest := held.popleft()):
            yield oldest
    foot = list(held)
    end = next((i for i in range(1, len(foot)) if _are_footnotes(foot[i:], foot[:i], len(sheet.header))), len(foot))
    yield from filter(None, foot[:end])
    _leave_out(sheet, "below", foot[end:])


def _are_footnotes(rows: list[Row], above: list[Row], width: int) -> bool:
    """Lone texts, and set off in some way: a last row may also just lack its other values."""
    first, last = rows[0], next(filter(None, reversed(above)), [])
    is_lone = all(not row or (len(row) == 1 and kind_of(row[0]) == "text") for row in rows)
    if not (first and is_lone and width > 1 and _filled(last) > 1):
        return False
    is_marked = _FOOTNOTE.match(str(first[0])) and not _FOOTNOTE.match(str(last[0]))
    is_prose = " " in str(first[0]) and kind_of(last[0]) in ("number", "date")
    return bool(not above[-1] or is_marked or is_prose or is_labelled_total(last) or is_labelled_total(first))


def _leave_out(sheet: Sheet, where: str, rows: list[Row]) -> None:
    if lines := [line_of(row) for row in rows if row]:
        more = f" and {len(lines) - 5} more lines" * (len(lines) > 5)
        sheet.notes.append(f"Left out, {where} the table: {'; '.join(lines[:5])}{more}.")
