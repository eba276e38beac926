"""Collect tools from plugins. A plugin that fails or hangs costs only its own tools."""

import asyncio
import functools
import inspect
import json
import logging
import re
from importlib import metadata
from typing import Any

from datasette.plugins import pm
from datasette.utils import await_me_maybe

from ..common import Actor
from ..internals.datasette import has_column_objects
from .definition import AgentTool

HOOK_SECONDS = 3
OWN_MODULE = "datasette_agent.hooks"

logger = logging.getLogger(__name__)


async def get_agent_tools_by_plugin(datasette: Any) -> dict[str, list[AgentTool]]:
    """Built-in tools first. Of two tools with one name the later stays, so a plugin can replace a built-in."""
    hooks = sorted(
        (hook for hook in pm.hook.register_agent_tools.get_hookimpls() if not _is_outdated(hook.plugin_name)),
        key=lambda hook: (hook.function.__module__ != OWN_MODULE, hook.plugin_name),
    )
    owners = {tool.name: (hook.plugin_name, tool) for hook in hooks for tool in await _tools_of(hook, datasette)}
    found: dict[str, list[AgentTool]] = {}
    for plugin, tool in owners.values():
        found.setdefault(plugin, []).append(tool)
    return found


async def get_agent_tools(datasette: Any) -> list[AgentTool]:
    return [tool for tools in (await get_agent_tools_by_plugin(datasette)).values() for tool in tools]


async def filter_tools_for_actor(datasette: Any, actor: Actor, tools: list[AgentTool]) -> list[AgentTool]:
    """A permission that nobody registered is denied."""
    needed = sorted({tool.required_permission for tool in tools if tool.required_permission} & datasette.actions.keys())
    granted = await datasette.allowed_many(actions=needed, actor=actor) if needed else {}
    return [tool for tool in tools if not tool.required_permission or granted.get(tool.required_permission)]


@functools.cache
def _is_outdated(plugin: str) -> bool:
    """These releases take a result's columns for names, so every chart fails. Our tool has the same arguments."""
    if plugin != "agent_charts" or not has_column_objects():
        return False
    return metadata.version("datasette-agent-charts") in ("0.1a0", "0.1a1", "0.1a2")


async def _tools_of(hook: Any, datasette: Any) -> list[AgentTool]:
    try:
        async with asyncio.timeout(HOOK_SECONDS):
            result = await await_me_maybe(hook.function(*[datasette][: len(hook.argnames)]))
            tools = list((await result if inspect.isawaitable(result) else result) or [])
    except Exception:
        logger.exception("The tools of the plugin %s are left out: its hook failed or hung", hook.plugin_name)
        return []
    return [tool for tool in tools if _is_usable(tool, hook.plugin_name)]


def _is_usable(tool: AgentTool, plugin: str) -> bool:
    """A provider refuses the whole request for one bad definition."""
    try:
        _check_definition(tool.name, json.dumps(tool.input_schema))
    except Exception as error:
        logger.error("A tool of the plugin %s is left out: %s", plugin, error)
        return False
    return True


@functools.lru_cache(maxsize=1024)
def _check_definition(name: str, schema: str) -> None:
    from jsonschema import Draft202012Validator, validators  # slow to import, and plugins import this module early

    if not re.fullmatch(r"[\w-]{1,64}", name, re.ASCII):
        raise ValueError(f"its name, {name!r}, must be 1 to 64 letters, digits, underscores or hyphens")
    parsed = dict(json.loads(schema))
    validators.validator_for(parsed, default=Draft202012Validator).check_schema(parsed)
