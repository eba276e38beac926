"""The agent and its supervisor of runs, wired together once for each Datasette instance."""

from typing import Any

from ..common import per_instance
from ..runtime.agent import Agent
from ..runtime.drivers import Drivers
from ..tools import AgentTool, get_agent_tools
from .explorer.tools import explorer_tools
from .ownership import owned_elsewhere
from .prompt import brief
from .rows import ACTIONS
from .runs.records import Run
from .runs.supervisor import RunSupervisor

_FOR_CHATS = {"spawn_background_agent", "check_background_agent"}
_NEED_APPROVAL = {"execute_write_sql", "undo_change", "save_query", *ACTIONS}


async def _usual_tools(datasette: Any, run: Run) -> list[AgentTool]:
    if run.report_id:
        return explorer_tools(run.report_id)
    left_out = _FOR_CHATS | (set() if run.details["may_ask"] else _NEED_APPROVAL)
    return [tool for tool in await get_agent_tools(datasette) if tool.name not in left_out]


@per_instance
def supervisor_of(datasette: Any) -> RunSupervisor:
    return RunSupervisor(datasette, agent_of, _usual_tools)


@per_instance
def agent_of(datasette: Any) -> Agent:
    return Agent(datasette, Drivers(datasette, brief, supervisor_of(datasette), owned_elsewhere))
