"""Make and start a Datasette instance as `datasette serve` would, with each failure as one line."""

import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import click
from datasette.utils import BadMetadataError, StartupError

from ..common import Json
from ..data.errors import DataError
from ..data.files import is_data_file
from ..internals.datasette import build_instance, start_instance
from ..runtime.refused import Refused
from ..storage import StorageError
from . import HOW_TO_READ


def with_data_files(options: Json) -> Json:
    """The options for Datasette, once any CSV, JSON and Excel files among them have become tables."""
    if not (data_files := [name for name in options.get("files", ()) if is_data_file(name)]):
        return options
    from .files import with_tables

    return with_tables(options, data_files, click.get_current_context().meta.get(HOW_TO_READ, {}))


def build_site(datasette_serve: click.Command, options: Json) -> Any:
    try:
        return build_instance(datasette_serve, with_data_files(options))
    except BadMetadataError as error:
        raise click.ClickException(f"The configuration or metadata file cannot be read: {error}") from None


@asynccontextmanager
async def running(datasette: Any) -> AsyncIterator[Any]:
    try:
        for database in datasette.databases.values():
            try:
                await database.execute("select 1 from sqlite_master limit 1", log_sql_errors=False)
            except sqlite3.Error as error:
                raise click.ClickException(f"{database.path} cannot be opened as a SQLite database: {error}") from None
        await start_instance(datasette)
        yield datasette
    except (StartupError, StorageError, Refused, DataError, click.UsageError) as error:
        raise click.ClickException(str(error)) from None
    finally:
        await datasette.invoke_shutdown()
