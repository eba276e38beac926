"""Show an evaluation in the terminal: progress on standard error, the report on standard output."""

import re
import statistics
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import box
from rich.console import Console, Group, RenderableType
from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Column, Table
from rich.text import Text

from ...common import compact, plural
from ...data.cells import Cell
from ..screen import as_text, cell_text
from .grading import Grade, Sample
from .scores import Scores

MARKS = {"passed": ("pass ", "green"), "missed": ("miss ", "red"), "error": ("error", "yellow")}
SHOWN_ROWS = 5
NARROWEST_COLUMN = 14
SIDE_BY_SIDE_WIDTH = 100
PIPE_WIDTH = 120


def say(text: str) -> None:
    Console(stderr=True, soft_wrap=True).print(as_text(text))


@contextmanager
def showing_progress(total: int, earlier: list[Grade]) -> Iterator[Callable[[Grade], None]]:
    """A line for each question as it ends, and in a terminal a bar below them."""
    console, done = Console(stderr=True, soft_wrap=True), list(earlier)
    columns = (
        SpinnerColumn(),
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("{task.description}"),
        TimeElapsedColumn(),
    )
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    task = bar.add_task("", total=total, completed=len(done))

    def show(grade: Grade) -> None:
        done.append(grade)
        count, took = f"{len(done):>{len(str(total))}}/{total} ", f" {_duration(grade.attempt.seconds):>10}  "
        console.print(Text.assemble((count, "dim"), MARKS[grade.status], (took, "dim"), _brief(grade.question.text)))
        bar.update(task, advance=1, description=f"{sum(each.status == 'passed' for each in done)} right")

    with bar:
        yield show


def show_report(scores: Scores) -> None:
    """The figures come last, where they stay in sight."""
    console = Console()
    if not console.is_terminal:
        console.width = PIPE_WIDTH
    for grade in scores.grades:
        if grade.status == "missed":
            console.print(Text(), _miss(grade, console.width), sep="\n")
    errors: dict[str | None, list[str]] = {}
    for grade in scores.grades:
        if grade.status == "error":
            errors.setdefault(grade.reason, []).append(str(grade.question.line))
    for reason, lines in errors.items():
        where = f"\nLine{'s' * (len(lines) > 1)} {', '.join(lines)} could not be judged: "
        console.print(Text(where, "yellow") + as_text(reason), soft_wrap=True)
    console.line()
    for name, value in _figures(scores).items():
        console.print(Text(f"{name:<13}", "bold") + as_text(value), soft_wrap=True)


def _figures(scores: Scores) -> dict[str, str]:
    usage, others = scores.usage, {"wrong": scores.count("missed"), "not judged": scores.count("error")}
    rest = "".join(f", {count:,} {what}" for what, count in (others | {"not asked": scores.unasked}).items() if count)
    times = [grade.attempt.seconds for grade in scores.grades]
    cached = f" ({usage.cached:,} cached)" if usage.cached else ""
    figures = {
        "Model": scores.model,
        "Accuracy": f"{scores.accuracy:.1%} ({scores.count('passed'):,} of {scores.total:,} right{rest})",
        "Model calls": f"{usage.calls:,}" + (f" ({usage.calls / len(times):.1f} a question)" if times else ""),
        "Tokens": f"{usage.input:,} in{cached}, {usage.output:,} out",
        "Cost": "" if usage.cost is None or not usage.calls else f"${usage.cost:,.{2 if usage.cost >= 1 else 4}f}",
        "Time": _duration(scores.seconds)
        + (f" (the median question took {_duration(statistics.median(times))})" if times else ""),
        "Resumed": f"{plural(scores.resumed, 'answer')} from an earlier run" if scores.resumed else "",
    }
    return {name: value for name, value in figures.items() if value}


def _miss(grade: Grade, width: int) -> RenderableType:
    attempt, query, is_wide = grade.attempt, grade.attempt.last_query, width >= SIDE_BY_SIDE_WIDTH
    room = width // 2 - 2 if is_wide else width
    if query:
        shown = [query.arguments.get(name) for name in ("sql", "params")]
        sql = "\n".join(each if isinstance(each, str) else compact(each) for each in shown if each)
        given = _side("The agent's last query", sql or compact(query.arguments), grade.given, room)
    else:
        given = Group(Text("The agent said", "bold"), _brief(attempt.answer, 400))
    right = _side("The right answer", grade.question.sql, grade.right, room)
    beside = Table.grid(*(Column(ratio=1, overflow="fold") for _ in range(2)), padding=(0, 3), expand=True)
    beside.add_row(given, right)
    sides = beside if is_wide else Group(given, right)
    cut_short = {"step_limit": "\nIt was stopped at max_steps.", "repeating": "\nIt was stopped for repeating a call."}
    reason = f"{grade.reason}{cut_short.get(attempt.outcome, '')}"
    return Group(as_text(f"Line {grade.question.line}: {grade.question.text}", "bold"), as_text(reason, "red"), sides)


def _side(title: str, sql: str, sample: Sample | None, width: int) -> RenderableType:
    parts: list[RenderableType] = [Text(title, "bold"), as_text(sql.strip(), "cyan")]
    if sample:
        names, rows = sample.columns[: max(width // NARROWEST_COLUMN, 1)], sample.rows[:SHOWN_ROWS]
        longest = width // len(names) * 2
        table = Table(*(Column(as_text(name), overflow="fold") for name in names), box=box.ROUNDED, border_style="dim")
        for row in rows:
            table.add_row(*(_value(value, longest) for value in row[: len(names)]))
        left_out = {"more row": sample.row_count - len(rows), "more column": len(sample.columns) - len(names)}
        parts += [table, *(Text(f"… and {plural(count, what)}", "dim") for what, count in left_out.items() if count)]
    return Group(*parts)


def _value(value: Cell, length: int) -> Text:
    """Text that looks like a number is quoted, since it does not equal that number."""
    shown = cell_text(f"'{value}'" if isinstance(value, str) and re.fullmatch(r"-?[\d.]+", value) else value)
    shown.truncate(length, overflow="ellipsis")
    return shown


def _brief(text: str, length: int = 100) -> Text:
    line = " ".join(text.split())
    return as_text(line if len(line) <= length else f"{line[: length - 1]}…")


def _duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{seconds:.1f} s"
