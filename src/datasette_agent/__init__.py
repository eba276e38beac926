"""A data agent for Datasette."""

# The hooks come first: importing Datasette loads its plugins, and it then reads this module as it stands.
from .hooks import *  # noqa: F403

# isort: split
from datasette.plugins import pm

from . import hookspecs

pm.add_hookspecs(hookspecs)
