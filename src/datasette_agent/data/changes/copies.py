"""Tell one copy of a database from another, where several machines share one history of changes."""

import secrets
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...storage import StorageError, storage_of


def copy_of(datasette: Any, name: str) -> str | None:
    """The same for every process that opens this very file, whatever its host is called. None on one machine.

    The inode differs in a copy of the folder, and the mark beside the file differs on machines made from one image.
    """
    storage, database = storage_of(datasette), datasette.databases[name]
    if not storage.shared:
        return None
    if database.is_memory or not database.is_mutable:
        return storage.process
    file = Path(database.path).resolve()
    mark = file.with_name(f".{file.name}.agent-copy")
    try:
        with suppress(FileExistsError), mark.open("x") as new:
            new.write(secrets.token_hex(8))
        return f"{mark.read_text()} {file.stat().st_ino}"
    except OSError as error:
        raise StorageError(f"{mark.name} cannot be kept beside the database: {error.strerror}") from None
