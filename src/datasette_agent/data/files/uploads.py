"""Where an upload waits for its approval: in a private folder that only its own conversation can name."""

import re
import shutil
import time
from contextlib import suppress
from pathlib import Path

from ...storage import data_folder
from ..errors import DataError
from .folders import make_private
from .staging import Staged, staged_in

KEPT_HOURS = 24


class Gone(DataError):
    status = 404

    def __init__(self) -> None:
        super().__init__(
            f"That file is no longer here: an upload is kept for {KEPT_HOURS} hours or until it is settled, "
            "on the machine that took it. Add it again."
        )


def _root() -> Path:
    return data_folder() / "uploads"


def staged_upload(conversation: str, upload: str) -> Staged:
    if re.fullmatch(r"\w{26}-\w{26}", name := f"{conversation}-{upload}", re.ASCII):
        with suppress(OSError):
            return staged_in(_root() / name)
    raise Gone


def make_upload_folder(conversation: str, upload: str) -> Path:
    discard_stale_uploads()
    return make_private(_root() / f"{conversation}-{upload}")


def discard_uploads(conversation: str, upload: str | None = None) -> None:
    """One of a conversation's, or all."""
    for folder in _root().glob(f"{conversation}-*"):
        if upload is None or folder.name.endswith(f"-{upload}"):
            shutil.rmtree(folder, ignore_errors=True)


def discard_stale_uploads() -> None:
    for folder in _root().glob("*"):
        with suppress(OSError):  # another process may be at it too
            if time.time() - folder.stat().st_mtime > KEPT_HOURS * 3600:
                shutil.rmtree(folder)
