"""`datasette agent copy-state`."""

import asyncio
from pathlib import Path

import click

from ..builtin.state_copy import Copied, copy_state
from ..common import Json, plural
from ..storage import StorageError, state_file
from .site import build_site
from .state_site import postgres_of


def run(datasette_serve: click.Command, options: Json) -> None:
    files = [*options["files"], *options["immutable"]]
    source = options["internal"] or (files and state_file(files[0]))
    if not source:
        raise click.ClickException("Name the site's FILES as you serve them, or its state file with --internal.")
    if not Path(source).is_file():
        raise click.ClickException(f"There is no history at {source}. If the site has an --internal file, pass it.")
    datasette = build_site(datasette_serve, options | {"internal": None})  # Datasette would write to it
    target = postgres_of(datasette, "Copying")

    async def copy() -> Copied:
        try:
            return await copy_state(Path(source), target)
        finally:
            await target.close()
            datasette.close()

    try:
        copied = asyncio.run(copy())
    except StorageError as error:
        raise click.ClickException(str(error)) from None
    for table, count in copied.rows.items():
        click.echo(f"{table}: {plural(count, 'row')}")
    for warning in copied.warnings:
        click.echo(warning, err=True)
    click.echo(
        f"Copied {source} to {target.place}." if copied.rows else f"{target.place} has had all of {source} already."
    )
