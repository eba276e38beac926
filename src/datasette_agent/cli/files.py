"""Data files among a command's arguments: they become tables of one database."""

import io
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from ..common import Json
from ..data.errors import DataError
from ..data.files import source
from ..data.files.tables import AS_TEXT, Ambiguous
from ..data.files.workspace import Workspace
from ..storage import state_file
from .screen import printable

LARGE_BYTES = 5_000_000
_OPTIONS = {"date": "--dates", "number": "--decimal"}


def with_tables(options: Json, data_files: list[str], how: Json) -> Json:
    """The options of Datasette, with the database of these files in the place of the first of them."""
    for name in data_files:
        if not Path(name).is_file():
            raise click.ClickException(f"There is no file {name}.")
    choices = [(family, how[option[2:]]) for family, option in _OPTIONS.items() if how.get(option[2:])]
    files = list(dict.fromkeys(Path(name).parent.resolve() / Path(name).name for name in data_files))
    workspace = Workspace(files, choices, _known(how.get("encoding")), _showing_progress)
    try:
        for note in workspace.refresh():
            click.echo(printable(note), err=True)
    except Ambiguous as ambiguous:
        option = _OPTIONS[ambiguous.family]
        ways = ", ".join(f"{option} {name} for {meaning}" for name, meaning in ambiguous.meanings.items())
        raise click.ClickException(printable(f"{ambiguous} Pass {ways}, or {option} {AS_TEXT}.")) from None
    except (DataError, OSError, sqlite3.Error) as error:
        raise click.ClickException(printable(error)) from None
    databases = dict.fromkeys(str(workspace.path) if name in data_files else name for name in options["files"])
    # History goes by the first file that is named, whatever its kind.
    state = options.get("internal") or (state_file(data_files[0]) if options["files"][0] in data_files else None)
    return options | {"files": tuple(databases), "internal": state and str(state)}


def _known(encoding: str | None) -> str | None:
    try:
        return encoding and io.TextIOWrapper(io.BytesIO(), encoding).encoding
    except LookupError:
        raise click.ClickException(f"There is no encoding {encoding}. Try utf-8 or windows-1252.") from None


@contextmanager
def _showing_progress(file: Path) -> Iterator[source.Progress]:
    console, is_large, label = (
        Console(stderr=True),
        file.stat().st_size > LARGE_BYTES,
        printable(f"Reading {file.name}"),
    )
    if is_large and not console.is_terminal:
        click.echo(f"{label}…", err=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    with Progress(*columns, console=console, transient=True, disable=not (is_large and console.is_terminal)) as bar:
        task = bar.add_task(label, total=1)
        yield lambda share: bar.update(task, completed=share)
