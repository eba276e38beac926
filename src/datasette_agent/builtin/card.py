"""The approval card: one description of an effect, drawn as HTML for the page and as text for the terminal."""

import difflib
import re
from dataclasses import dataclass, field

from ..common import compact, plural
from ..data.cells import Cell
from ..data.changes.effect import Effect, Kind, RowEffect, Sample, SchemaEffect
from ..data.changes.gate import HIDDEN_TABLE
from ..data.changes.plans import Plan
from ..data.changes.tally import SAMPLES
from ..data.changes.undo import Undo
from ..data.changes.wording import counts_phrase, schema_phrase
from ..data.sqltext import mentioned
from .results import render

MANY_ROWS = 1_000
MOST_COLUMNS = 12
CONTEXT_COLUMNS = 2
MOST_PARTS = 50
LONGEST_SQL = 5_000
WIDEST_TEXT = 100
_BETWEEN_COLUMNS = re.compile(r"\n|,(?!\s*\d+\s*\))|\)\s*$")


@dataclass(frozen=True)
class Value:
    text: str
    old: str | None = None  # what it replaces
    is_volatile: bool = False
    is_null: bool = False


@dataclass(frozen=True)
class Grid:
    kind: Kind
    columns: list[str]
    rows: list[list[Value]]
    left_out: str


@dataclass(frozen=True)
class Part:
    title: str
    notes: list[str] = field(default_factory=list)
    grids: list[Grid] = field(default_factory=list)
    difference: list[str] = field(default_factory=list)  # lines that start with "+", "-" or a space


@dataclass(frozen=True)
class Card:
    prompt: str
    html: str
    text: str


def _shown(cell: Cell) -> str:
    return "NULL" if cell is None else "(empty)" if cell == "" else str(cell)


def _is_easily_missed(old: Cell, new: Cell) -> bool:
    """Such as a space that is trimmed, or a number that becomes text."""
    is_retyped = None not in (old, new) and isinstance(old, str) != isinstance(new, str)
    return is_retyped or _shown(old).split() == _shown(new).split()


def _exact(cell: Cell) -> str:
    """Runs of spaces would collapse on a page."""
    return "NULL" if cell is None else re.sub("  +", lambda spaces: "␣" * len(spaces[0]), repr(cell))


def _value(effect: RowEffect, sample: Sample, index: int) -> Value:
    cell = (sample.after or sample.before or [])[index]
    old = sample.before[index] if sample.before and sample.after else cell
    is_new = repr(old) != repr(cell) or not sample.before
    text, old_text = _shown(cell), _shown(old)
    if sample.before and is_new and _is_easily_missed(old, cell):
        text, old_text = _exact(cell), _exact(old)
    is_volatile = is_new and effect.columns[index] in effect.volatile
    return Value(text, old_text if sample.before and is_new else None, is_volatile, cell is None)


def _grid(effect: RowEffect, kind: Kind, samples: list[Sample]) -> Grid:
    """What changes comes straight after the key, so that it is in view on a phone."""
    changing = effect.changed_columns if kind == "changed" else []
    first = list(dict.fromkeys(effect.key + changing))
    others = [name for name in effect.columns if name not in first]
    columns = first + others[: CONTEXT_COLUMNS if changing else max(MOST_COLUMNS - len(first), 0)]
    rows = [[_value(effect, sample, effect.columns.index(name)) for name in columns] for sample in samples]
    more = {
        "more row": getattr(effect, kind) - len(rows),
        "more column": (len(effect.columns) - len(columns)) * (not changing),
    }
    left_out = " and ".join(plural(count, noun) for noun, count in more.items() if count)
    return Grid(kind, columns, rows, left_out and f"… and {left_out}")


def _rows_part(effect: RowEffect, hidden: set[str]) -> Part:
    if effect.table in hidden:
        return Part(f"{HIDDEN_TABLE.capitalize()}: {counts_phrase(effect)}")
    causes = ["a trigger" if mentioned(cause, hidden) else cause for cause in effect.causes]
    notes = [f"This includes the work of {' and '.join(dict.fromkeys(causes))}."] if causes else []
    grids = [_grid(effect, kind, samples) for kind, samples in sorted(effect.samples.items())]
    return Part(f"{effect.table}: {counts_phrase(effect)}", notes, grids)


def _schema_part(effect: SchemaEffect, hidden: set[str]) -> Part:
    if effect.table in hidden:
        return Part(
            f"{HIDDEN_TABLE.capitalize()}: its {'definition' if effect.type == 'table' else effect.type} changes"
        )
    phrase = schema_phrase(effect)
    notes = [f"Its values include: {', '.join(map(_shown, effect.samples))}"] if effect.samples else []
    if mentioned(f"{effect.before} {effect.after}", hidden):
        return Part(phrase[0].upper() + phrase[1:], notes)
    return Part(phrase[0].upper() + phrase[1:], notes, difference=_difference(effect.before, effect.after))


def _difference(before: str | None, after: str | None) -> list[str]:
    if not (before and after):
        return [f"{'+' if after else '-'} {line}" for line in (before or after or "")[:LONGEST_SQL].splitlines()]
    old, new = ([piece.strip() for piece in _BETWEEN_COLUMNS.split(sql) if piece.strip()] for sql in (before, after))
    lines = list(difflib.unified_diff(old, new, n=1, lineterm=""))[2:]
    return [f"{line[0]} {line[1:]}" for line in lines if not line.startswith("@@")]


def _warnings(effect: Effect) -> list[tuple[str, str]]:
    """(level, sentence), the gravest first."""

    def name(table: str) -> str:
        return HIDDEN_TABLE if table in effect.hidden else table

    found = [("warning", sentence) for sentence in effect.breaks]
    for rows in effect.rows:
        touched = rows.changed + rows.removed
        does = "removes" if not rows.changed else "changes" if not rows.removed else "changes or removes"
        if rows.is_dropped:
            found.append(("danger", f"This drops the table {name(rows.table)}, with its {plural(touched, 'row')}."))
        elif touched > 1 and touched == rows.rows_before:
            found.append(("danger", f"This {does} every row of {name(rows.table)}: all {touched:,}."))
        elif touched >= MANY_ROWS or (touched > SAMPLES and rows.rows_before):
            share = f" of the {rows.rows_before:,}" if rows.rows_before else ""
            found.append(("warning", f"This {does} {touched:,}{share} rows of {name(rows.table)}."))
    for part in effect.schema:
        if part.dropped_column and part.table not in effect.hidden:
            lost = f"{part.dropped_column} of {part.table}, with its {plural(part.lost_values, 'value')}"
            found.append(("danger" if part.lost_values else "warning", f"This drops the column {lost}."))
    return sorted(found, key=lambda warning: warning[0])


def card_for(plan: Plan, effect: Effect, is_again: bool) -> Card:
    parts = [_rows_part(part, effect.hidden) for part in effect.rows]
    parts += [_schema_part(part, effect.hidden) for part in effect.schema]
    warnings = _warnings(effect)
    if is_again:
        warnings.append(
            ("warning", "The data changed since the last preview, so nothing was written. This is the effect now.")
        )
    needs: dict[str, list[str]] = {}
    for action, table in effect.permissions:
        needs.setdefault(HIDDEN_TABLE if table in effect.hidden else table or effect.database, []).append(action)
    is_redo = isinstance(plan, Undo) and plan.is_redo
    context = {
        "lead": plan.undoes and ("This brings back:" if is_redo else "This takes back:"),
        "statements": [
            (statement.sql.strip(), [f":{name} = {compact(value)}" for name, value in statement.parameters.items()])
            for statement in plan.statements
        ],
        # Past the limit a part keeps its counts and loses its samples.
        "parts": parts[:MOST_PARTS] + [Part(part.title) for part in parts[MOST_PARTS:]],
        "warnings": warnings,
        "no_undo": effect.no_undo,
        "undo_needs": effect.undo_needs,
        "caveat": " Triggers fire then too, so timestamps that they set will be new." * effect.has_triggers,
        "permissions": "; ".join(f"{', '.join(actions)} on {subject}" for subject, actions in needs.items()),
    }
    action = "Redo this change in" if is_redo else "Undo this change in" if plan.undoes else "Apply this change to"
    prompt = f"{action} {effect.database}?"
    return Card(prompt, render("agent_card.html", **context), render("agent_card.txt", table=_text_table, **context))


def _text_table(grid: Grid) -> list[str]:
    def text(value: Value) -> str:
        new = "(set when applied)" if value.is_volatile else value.text
        line = " ".join((new if value.old is None else f"{value.old} → {new}").split())
        return line if value.old is not None or grid.kind == "added" or len(line) <= 24 else f"{line[:23]}…"

    rows = [grid.columns, *([text(value) for value in row] for row in grid.rows)]
    widths = [min(max(map(len, column)), 45) for column in zip(*rows, strict=True)]
    marks = [" ", *{"added": "+", "changed": "~", "removed": "-"}[grid.kind] * len(grid.rows)]
    if sum(widths) + 2 * len(widths) > WIDEST_TEXT:  # columns that wrap cannot be read
        pairs = ("; ".join(map("{}: {}".format, grid.columns, row, strict=True)) for row in rows[1:])
        return [f"{marks[1]} {line}" for line in pairs]
    return [
        f"{mark} {'  '.join(map(str.ljust, row, widths, strict=True))}".rstrip()
        for mark, row in zip(marks, rows, strict=True)
    ]
