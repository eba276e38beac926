"""Call a tool's function. Plugin authors use these in their tests."""

from typing import Any

import llm
from datasette.utils import await_me_maybe

from ..common import Actor, Json, compact
from .definition import AgentTool, parameters_of
from .tool_context import ToolContext


async def call_in_context(tool: AgentTool, context: ToolContext) -> Any:
    supplied = {"datasette": context.datasette, "actor": context.actor}
    if "context" in parameters_of(tool.fn):
        supplied["context"] = context
    return await await_me_maybe(tool.fn(**supplied, **context.arguments))


def _context(tool: AgentTool, datasette: Any, actor: Actor, arguments: Json, options: Json) -> ToolContext:
    options = {"conversation_id": None, "supports_questions": False, "supports_browser_tasks": False, **options}
    return ToolContext(datasette=datasette, actor=actor, tool_name=tool.name, arguments=arguments, **options)


async def execute_agent_tool(
    agent_tool: AgentTool, datasette: Any, actor: Actor, *, arguments: Json, **options: Any
) -> str | None:
    """Run a tool outside any conversation. `options` go to its `ToolContext`; its exceptions reach the caller."""
    result = await call_in_context(agent_tool, _context(agent_tool, datasette, actor, arguments, options))
    return result if result is None or isinstance(result, str) else compact(result)


def make_llm_tools(agent_tools: list[AgentTool], datasette: Any, actor: Actor, **options: Any) -> list[llm.Tool]:
    """The same tools, for a chain of the llm library."""

    def adapt(tool: AgentTool) -> llm.Tool:
        async def implementation(llm_tool_call: llm.ToolCall | None = None, **arguments: Any) -> Any:
            identified = {**options, "tool_call_id": llm_tool_call and llm_tool_call.tool_call_id}
            return await call_in_context(tool, _context(tool, datasette, actor, arguments, identified))

        return llm.Tool(tool.name, tool.description, tool.input_schema, implementation)

    return [adapt(tool) for tool in agent_tools]
