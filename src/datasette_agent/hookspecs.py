"""The hook that other plugins implement."""

from typing import Any

from pluggy import HookspecMarker

hookspec = HookspecMarker("datasette")


@hookspec
def register_agent_tools(datasette: Any) -> Any:
    """Return a list of `AgentTool`, None, or an awaitable or function that gives one of those."""
