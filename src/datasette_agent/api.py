"""Start and follow background agents from Python. The caller decides who may do so."""

from typing import Any

from .common import Actor, Json
from .tools import AgentTool


async def start_background_agent(
    datasette: Any,
    actor: Actor,
    goal: str,
    tools: list[AgentTool] | None = None,
    spawned_by_conversation_id: str | None = None,
) -> str:
    """Returns the run's id at once. `tools` replace the usual ones; `mark_finished` is always added."""
    # Here, since plugins import this module while Datasette is still loading them.
    from .builtin.runs.tools import owner_in
    from .builtin.services import supervisor_of

    if not datasette.actions:  # a script's instance, which no request has started
        await datasette.invoke_startup()
    owner, parent = await owner_in(datasette, actor, spawned_by_conversation_id), spawned_by_conversation_id
    return (
        await supervisor_of(datasette).launch(owner, actor, goal, tools=tools, spawned_by_conversation_id=parent)
    ).id


async def get_background_agent_status(datasette: Any, agent_id: str) -> Json | None:
    from .builtin.services import supervisor_of

    run = await supervisor_of(datasette).runs.find(agent_id)
    return run.public() if run else None
