"""Keep an evaluation from changing anything: it has state of its own, and only tools that are known to read."""

import sqlite3
import tempfile
import types
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import click
from datasette.plugins import pm
from pluggy import HookimplMarker

from ...builtin import TOOLS
from ...common import PLUGIN, Json
from ..site import build_site

QUERY_TOOLS = {"sql_query", "render_chart"}
READING_TOOLS = [t for t in TOOLS if t.name in {*QUERY_TOOLS, "list_databases_and_tables", "describe_table", "search"}]


@contextmanager
def isolated_site(datasette_serve: click.Command, options: Json) -> Iterator[Any]:
    with tempfile.TemporaryDirectory() as folder:
        state = Path(folder, "state.db")
        if options["internal"]:
            _copy(Path(options["internal"]), state)
        datasette = build_site(datasette_serve, options | {"internal": str(state)})
        ((datasette.config.get("plugins") or {}).get(PLUGIN) or {}).pop("state_url", None)
        with _only_reading_tools():  # only now have those of --plugins-dir been loaded
            yield datasette


def _copy(internal: Path, to: Path) -> None:
    """It has the site's saved queries, which the model is shown, and what plugins keep there."""
    try:
        source = sqlite3.connect(f"{internal.resolve().as_uri()}?mode=ro", uri=True)
        with closing(source), closing(sqlite3.connect(to)) as copy:
            source.backup(copy)
    except sqlite3.Error as error:
        raise click.ClickException(f"{internal} cannot be opened as a SQLite database: {error}") from None


@contextmanager
def _only_reading_tools() -> Iterator[None]:
    """A plugin's tool can do anything, whatever it declares, so no plugin is asked for its tools."""
    everyone, plugin = pm.hook.register_agent_tools, types.ModuleType("datasette_agent_eval")
    vars(plugin)["register_agent_tools"] = HookimplMarker("datasette")(lambda: READING_TOOLS)
    others = pm.get_plugins()
    pm.register(plugin)
    pm.hook.register_agent_tools = pm.subset_hook_caller("register_agent_tools", others)
    try:
        yield
    finally:
        pm.hook.register_agent_tools = everyone
        pm.unregister(plugin)
