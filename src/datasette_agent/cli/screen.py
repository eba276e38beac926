"""Draw a turn in the terminal. Nothing that a model or a cell says may act as an escape sequence or as markup."""

import difflib
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from rich import box
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.live import Live
from rich.markdown import Markdown
from rich.padding import Padding
from rich.spinner import Spinner
from rich.table import Column, Table
from rich.text import Text

from ..builtin.charts.blocks import arguments_of, blocks_in
from ..builtin.steps import Summary, doing, summarize
from ..common import Json, compact, encodable, plural
from ..runtime.conversation import Update
from ..runtime.events import CallFinished, Chunk, Entry, MessageSent, Notified, Replied, TurnEnded

LINES_ON_SCREEN = 40
NARROWEST_COLUMN = 12
INDENT = 2
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: object) -> str:
    return _CONTROL.sub("\ufffd", encodable(str(text)).replace("\r\n", "\n"))


def as_text(text: object, style: str = "") -> Text:
    return Text(printable(text), style)


class Screen:
    def __init__(self, is_quiet: bool) -> None:
        self._out, self._errors = Console(quiet=is_quiet), Console(stderr=True, soft_wrap=True)
        self.is_terminal = self._out.is_terminal and not is_quiet
        if not self.is_terminal:
            self._out.width = 10_000  # a pipe has no edge to wrap at
        self._calls: dict[str, Json] = {}
        self.charts: dict[str, Json] = {}  # each chart block's result, given before its reply is shown
        self.documents: dict[str, str] = {}  # likewise each document's text
        self.noticed: set[str] = set()  # the runs whose ends have been shown
        self._shown_documents: dict[str, str] = {}
        self._draft = ""
        self._is_command = False

    def hint(self, text: str) -> None:
        self._out.print(as_text(text, "dim"))

    def error(self, text: str) -> None:
        self._errors.print(as_text(f"Error: {text}", "red"))

    def question(self, prompt: str, detail: str, options: list[str]) -> None:
        console = self._errors if self._out.quiet else self._out
        console.print(as_text(prompt, "bold"))
        for line in [*detail.strip().splitlines(), *(f"{number}. {o}" for number, o in enumerate(options, 1))]:
            console.print(as_text(f"  {line}"))

    def notice(self, notice: Notified) -> None:
        self.noticed.add(notice.run)
        self._step(Summary(f"Background agent {notice.status}: {notice.goal}", None, None), {})
        self._prose([notice.text])

    def recap(self, entries: list[Entry]) -> None:
        for entry in entries:
            if isinstance(entry.event, MessageSent):
                self._out.print(as_text(f"> {entry.event.text}", "bold"))
            self._show(entry)

    @contextmanager
    def showing_turn(self) -> Iterator[Callable[[list[Update]], None]]:
        """What is still arriving is redrawn below what is finished."""
        status = "Thinking…"
        live = Live(Spinner("dots", as_text(status, "dim")), console=self._out, transient=True)

        def show(updates: list[Update]) -> None:
            nonlocal status
            for update in updates:
                status = self._show(update) or status
            if updates and self.is_terminal:
                tail = "\n".join(self._draft.splitlines()[-self._out.height // 2 :])
                live.update(self._markdown(tail) if tail else Spinner("dots", as_text(status, "dim")))

        self._draft = ""
        if self.is_terminal:
            live.start()
        try:
            yield show
        finally:
            live.stop()

    def _show(self, update: Update) -> str | None:
        """Returns what is going on now, if that has changed."""
        match event := update if isinstance(update, Chunk) else update.event:
            case Chunk(kind="text"):
                self._draft += event.text
            case Chunk(kind="restart"):
                return event.text
            case Chunk(kind="call"):
                return f"{doing(event.text)}…"
            case Replied():
                self._draft, self._is_command = "", event.model is None
                self._calls = {call["tool_call_id"]: call["arguments"] for call in event.calls}
                self._answer(event.text().strip())
                return f"{doing(event.calls[0]['name'])}…" if event.calls else None
            case CallFinished():
                self._step(summarize(event.name, event.output), self._calls.get(event.call, {}))
                return "Thinking…"
            case Notified():
                self.notice(event)
            case TurnEnded():
                self._draft = ""
                if event.outcome == "stopped":
                    self.hint("Stopped.")
                if self.is_terminal:
                    self._out.line()
        return None

    def _answer(self, text: str) -> None:
        """A terminal has no pictures, so a chart block is shown as its title, its SQL and its rows."""
        lines, position = re.split(r"\r\n?|\n", text), 0
        for block in blocks_in(text):
            if block.map and (output := self.charts.get(block.content)):
                self._prose(lines[position : block.map[0]])
                position, summary = block.map[1], summarize("render_chart", compact(output))
                given = {} if summary.error else arguments_of(block.content)
                self._step(
                    replace(summary, sentence=f"Chart: {given['title']}") if given.get("title") else summary, given
                )
        self._prose(lines[position:])

    def _prose(self, lines: list[str]) -> None:
        if text := "\n".join(lines).strip():
            self._out.print(self._markdown(text))

    def _markdown(self, text: str) -> RenderableType:
        return Markdown(printable(text), hyperlinks=False) if self.is_terminal else as_text(text)

    def _step(self, summary: Summary, arguments: Json) -> None:
        if summary.error and self._is_command:
            return  # it becomes the command's own error
        self._out.print(Text("● ", "red" if summary.error else "green") + as_text(summary.sentence, "dim"))
        details = [as_text(arguments["sql"], "cyan")] if "sql" in arguments and not self._is_command else []
        details += [as_text(compact(arguments["params"]), "cyan")] if arguments.get("params") else []
        details += [as_text(summary.error, "red")] if summary.error else []
        shown: list[RenderableType] = list(details)
        if (about := summary.result.get("_document")) and about["id"] in self.documents:
            shown += self._document(about["id"])
        if summary.rows is not None:
            rows = summary.rows
            if self.is_terminal and not self._is_command:
                names, rows = summary.value["columns"], rows[:LINES_ON_SCREEN]
                if self._is_too_wide(_widths(names, _cells(rows))):
                    rows = rows[: max(LINES_ON_SCREEN // len(names), 1)]
            shown.append(self._table(summary.value["columns"], rows))
            more = f"… and {plural(len(summary.rows) - len(rows), 'more row')}" if len(rows) < len(summary.rows) else ""
            shown += [
                as_text(note, "dim") for note in (more, summary.value.get("note"), summary.value.get("hint")) if note
            ]
        for renderable in shown:
            self._out.print(Padding(renderable, (0, 0, 0, INDENT), expand=False))

    def _document(self, identifier: str) -> list[Text]:
        """Whole the first time, and then the lines that changed."""
        before, text = self._shown_documents.get(identifier), self.documents[identifier]
        self._shown_documents[identifier] = text
        if before is None:
            return [as_text(text.rstrip())]
        lines = list(difflib.unified_diff(before.splitlines(), text.splitlines(), n=1, lineterm=""))[2:]
        return [as_text(line, {"+": "green", "-": "red"}.get(line[0], "dim")) for line in lines]

    def _table(self, names: list[str], rows: list[list[Any]]) -> Table:
        widths = _widths(names, cells := _cells(rows))
        if self._is_too_wide(widths):  # a field to a line
            table = Table(Column(style="bold"), Column(overflow="fold"), show_header=False, box=box.ROUNDED)
            for row in cells:
                for name, cell in zip(names, row, strict=True):
                    table.add_row(as_text(name), cell)
                table.add_section()
            return table
        table = Table(box=box.ROUNDED, border_style="dim")
        for index, name in enumerate(names):
            is_numeric = all(not isinstance(row[index], str) for row in rows)
            width = None if self._overflows(widths, INDENT + 1) else widths[index]  # spares measuring every cell thrice
            table.add_column(as_text(name), justify="right" if is_numeric else "left", overflow="fold", width=width)
        for row in cells:
            table.add_row(*row)
        return table

    def _is_too_wide(self, widths: list[int]) -> bool:
        return self._overflows([min(width, NARROWEST_COLUMN) for width in widths])

    def _overflows(self, widths: list[int], margin: int = 0) -> bool:
        return sum(widths) + 3 * len(widths) + margin > self._out.width


def _cells(rows: list[list[Any]]) -> list[list[Text]]:
    return [[cell_text(value) for value in row] for row in rows]


def _widths(names: list[str], cells: list[list[Text]]) -> list[int]:
    columns = zip(map(as_text, names), *cells, strict=True)
    return [max((cell_len(line) for cell in each for line in cell.plain.splitlines()), default=0) for each in columns]


def cell_text(value: object) -> Text:
    if value is None:
        return Text("NULL", "dim italic")
    return as_text(float(f"{value:.14g}") if isinstance(value, float) else value)  # without binary noise
