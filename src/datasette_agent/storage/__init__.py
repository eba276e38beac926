"""Where our state lives: a SQLite file or, for a site on several machines, PostgreSQL."""

from typing import Any

from datasette.utils import StartupError

from ..common import per_instance
from ..internals.datasette import persistent_internal_path
from ..settings import settings_of
from .base import Connection, Shared, Storage, StorageError, Unreachable
from .sqlite import SqliteStorage, data_folder, state_file

__all__ = [
    "Connection",
    "Shared",
    "SqliteStorage",
    "Storage",
    "StorageError",
    "Unreachable",
    "data_folder",
    "state_file",
    "storage_of",
]

NO_EXTRA = "The state_url setting needs the postgres extra: install datasette-agent[postgres]."


@per_instance
def storage_of(datasette: Any) -> Storage:
    if url := settings_of(datasette).state_url:
        try:
            from .postgres import PostgresStorage
        except ImportError as error:
            raise StartupError(f"{NO_EXTRA} ({error})") from None
        return PostgresStorage(url.get_secret_value())
    files = [database.path for database in datasette.databases.values() if not database.is_memory]
    return SqliteStorage(persistent_internal_path(datasette) or (state_file(files[0]) if files else None))
