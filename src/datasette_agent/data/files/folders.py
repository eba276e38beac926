"""Users' files are kept where no other account can read them."""

from pathlib import Path

from ...storage import data_folder


def make_private(folder: Path) -> Path:
    """`folder` is within our data folder, which `mkdir` would leave open to all if it made it as a parent."""
    for each in (data_folder(), folder):
        each.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
