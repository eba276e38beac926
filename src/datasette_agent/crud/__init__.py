"""Four tools that let a model read and change rows of a SQL database, with filters in dplyr's language."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        """On first use: every Datasette loads this package for `specs`, and SQLAlchemy is slow to import."""
        return getattr(import_module(".api", __name__), name)
