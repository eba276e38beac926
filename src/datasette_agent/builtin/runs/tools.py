"""The tools with which a chat starts a run and asks after it."""

from typing import Any

from ...common import BACKGROUND, Actor, Json, actor_id
from ...data.errors import DataError
from ...runtime.log import owner_of
from ...runtime.refused import Refused
from ...tools import AgentTool, ToolContext
from ..results import TEXT, arguments, json_result
from ..services import agent_of, supervisor_of


async def owner_in(datasette: Any, actor: Actor, conversation: str | None) -> str:
    """An anonymous visitor is known only by their conversation."""
    if (identifier := actor_id(actor)) is not None:
        return owner_of(identifier)
    record = await agent_of(datasette).log.record(conversation or "")
    return record.owner if record else "nobody"


@json_result
async def spawn_background_agent(
    datasette: Any, actor: Actor, context: ToolContext, goal: str, may_ask: bool = False
) -> Json:
    owner, parent = await owner_in(datasette, actor, context.conversation_id), context.conversation_id
    try:
        run = await supervisor_of(datasette).launch(
            owner, actor, goal, may_ask=may_ask, spawned_by_conversation_id=parent
        )
    except Refused as refused:
        raise DataError(str(refused)) from None
    return await supervisor_of(datasette).described(run, run.receipt())


@json_result
async def check_background_agent(datasette: Any, actor: Actor, context: ToolContext, agent_id: str) -> Json:
    run = await supervisor_of(datasette).runs.find(agent_id)
    if not run or run.owner != await owner_in(datasette, actor, context.conversation_id):
        raise DataError("This user has no background agent with that id.")
    return await supervisor_of(datasette).described(run, run.public())


SPAWN = AgentTool(
    "spawn_background_agent",
    "Start an agent on a long task. It sees only the goal. Its result will arrive in this chat; do not wait for it.",
    arguments(
        ["goal"], goal=TEXT, may_ask={"type": "boolean", "description": "It may wait for approvals, and so write."}
    ),
    spawn_background_agent,
    BACKGROUND,
)
CHECK = AgentTool(
    "check_background_agent",
    "Get a background agent's status and result.",
    arguments(["agent_id"], agent_id=TEXT),
    check_background_agent,
    BACKGROUND,
    safe_to_repeat=True,
)
