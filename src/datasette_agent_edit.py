"""`datasette_agent.edit`, under the name by which plugins import it."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from datasette_agent.edit import *  # noqa: F403


# On demand: importing the library loads Datasette's plugins, and they may import from this module in turn.
def __getattr__(name: str) -> object:
    if name.startswith("_") and name != "__all__":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("datasette_agent.edit"), name)
