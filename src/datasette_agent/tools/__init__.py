"""The API for plugins that give the agent tools; docs/plugins.md is its guide."""

from .calling import execute_agent_tool, make_llm_tools
from .definition import AgentTool
from .registry import filter_tools_for_actor, get_agent_tools, get_agent_tools_by_plugin
from .tool_context import ToolContext

__all__ = [
    "AgentTool",
    "ToolContext",
    "execute_agent_tool",
    "filter_tools_for_actor",
    "get_agent_tools",
    "get_agent_tools_by_plugin",
    "make_llm_tools",
]
