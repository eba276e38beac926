"""What a chart shows, checked against the rows that it is drawn from."""

import re
from collections.abc import Sequence

from ...common import Json, did_you_mean, plural
from ...data.cells import Cell
from ...data.errors import DataError

TYPES = ["barX", "barY", "line", "dot", "areaY", "waffleY", "histogram"]
ADDING = ("barX", "barY", "areaY", "waffleY", "histogram")  # these add up rows, and so need them all
CHANNELS = ("x", "y", "color", "facet", "weight")
LABELS = ("title", "x_label", "y_label")
LONGEST_LABEL = 200
MOST_FACETS = 12

_NUMBER = re.compile(r"\s*[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?\s*", re.IGNORECASE | re.ASCII)
_PAINT = re.compile(
    r"#[0-9a-f]{3,8}|(?:light|dark|steel|sky)?(?:red|green|blue|orange|yellow|purple|pink|gr[ae]y|black|teal)", re.I
)


def _is_number(cell: Cell) -> bool:
    return isinstance(cell, int | float) or bool(cell and _NUMBER.fullmatch(cell))


def _position(channel: str, name: str, columns: list[str]) -> int:
    exact = [index for index, column in enumerate(columns) if column == name]
    folded = [column.casefold() for column in columns]
    wanted = name.casefold() if name.casefold() in folded else name.rpartition(".")[2].casefold()  # as in Genre.Name
    found = exact or [index for index, column in enumerate(folded) if column == wanted]
    if len(found) > 1:
        raise DataError(f"{channel}: {len(found)} columns are called {name}. Give each a name of its own with AS.")
    if not found:
        hint = " It names a column to group by, not a colour." if channel == "color" else ""
        raise DataError(
            f"{channel}: the query has no column {name}.{did_you_mean(name, columns) or hint}", columns=columns
        )
    return found[0]


def specify(given: Json, columns: list[str], rows: Sequence[Sequence[Cell]]) -> tuple[Json, str | None]:
    """The specification, with each column as its position, and a warning about rows that cannot be drawn."""
    kind = given["chart_type"]
    wanted = {channel: given[channel] for channel in CHANNELS if given.get(channel)}
    labels = {label: given[label][:LONGEST_LABEL] for label in LABELS if given.get(label)}
    wanted.pop("y" if kind == "histogram" else "weight", None)  # a histogram counts the rows itself
    # Models name a paint, which the page chooses itself. One panel for each bar says nothing.
    if (color := wanted.get("color", "")).casefold() not in map(str.casefold, columns) and _PAINT.fullmatch(color):
        del wanted["color"]
    if wanted.get("facet") in (wanted.get("x"), wanted.get("y")):
        wanted.pop("facet", None)
    if missing := [name for name in (["x"] if kind == "histogram" else ["x", "y"]) if name not in wanted]:
        raise DataError(f"A {kind} chart needs {' and '.join(missing)}.", columns=columns)
    at = {channel: _position(channel, name, columns) for channel, name in wanted.items()}
    if not rows:
        raise DataError("The query gave no rows, so there is nothing to draw.")

    def numbers(channel: str) -> int:
        return sum(_is_number(row[at[channel]]) for row in rows)

    def is_text(channel: str) -> bool:
        return 2 * numbers(channel) < sum(row[at[channel]] is not None for row in rows)

    value, other = ("x", "y") if kind in ("barX", "histogram") else ("y", "x")
    if kind in ("barX", "barY") and is_text(value) and not is_text(other):  # bars can only mean one thing
        at["x"], at["y"] = at["y"], at["x"]
        labels = {{"x_label": "y_label", "y_label": "x_label"}.get(name, name): text for name, text in labels.items()}
    name, usable = columns[at[value]], numbers(value)
    if not usable:
        example = next((row[at[value]] for row in rows if row[at[value]] is not None), None)
        holds = "only NULL" if example is None else f"text such as {str(example)[:40]!r}"
        raise DataError(f"{value} must be a column of numbers, but {name} holds {holds}.", columns=columns)
    if "weight" in at and not all(isinstance(count := row[at["weight"]], int) and count >= 0 for row in rows):
        raise DataError(f"weight: {columns[at['weight']]} must hold a count in every row.", columns=columns)
    if "facet" in at and (facets := len({row[at["facet"]] for row in rows})) > MOST_FACETS:
        raise DataError(f"facet: {columns[at['facet']]} has {facets:,} values; the limit is {MOST_FACETS}.")
    missed = [row for row in rows if not _is_number(row[at[value]])]
    left_out = sum(int(row[at["weight"]] or 0) for row in missed) if "weight" in at else len(missed)
    warning = f"Not drawn: {plural(left_out, 'row')} in which {name} is NULL or not a number." if left_out else None
    return {"type": kind, **at, **labels}, warning
