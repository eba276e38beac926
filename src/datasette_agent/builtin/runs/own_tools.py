"""Tools that a Python caller gave to a run: how to note them down, and find them again after a restart."""

import pkgutil
from contextlib import suppress

from ...common import Json
from ...runtime.failures import Failure
from ...tools import AgentTool


def _address(tool: AgentTool) -> str:
    return f"{getattr(tool.fn, '__module__', '')}:{getattr(tool.fn, '__qualname__', '<unnamed>')}"


def noted(tool: AgentTool) -> Json:
    # A bound method's address leads to its class, not to its object.
    return vars(tool) | {"fn": _address(tool), "is_bound": hasattr(tool.fn, "__self__")}


def can_travel(note: Json, registered: list[AgentTool]) -> bool:
    """Whether a worker, which has the same plugins and packages, would find it."""
    with suppress(Failure):
        return bool(found_again(note, registered)) and not note["fn"].startswith("__main__:")
    return False


def found_again(note: Json, registered: list[AgentTool]) -> AgentTool:
    """Among the plugins' tools, or as a function at the top level of a module."""
    for tool in registered:
        if (tool.name, _address(tool)) == (note["name"], note["fn"]):
            return tool
    with suppress(ImportError, AttributeError, ValueError):
        if not note["is_bound"]:
            fields = {name: value for name, value in note.items() if name != "is_bound"}
            return AgentTool(**fields | {"fn": pkgutil.resolve_name(note["fn"])})
    raise Failure(
        f"The run cannot go on after a restart or in another process, because its tool {note['name']} cannot be "
        "found again. Register the tool with register_agent_tools, or define its function at a module's top level."
    )
