"""A tool that runs in the user's browser."""

from datasette import hookimpl

from datasette_agent.tools import AgentTool

HTML = """
<input type="color" aria-label="Colour" value="#276890"> <button>Use this colour</button>
<script>
{
  const task = document.currentScript.closest("[data-task-id]");
  const input = task.querySelector("input");
  datasetteAgent.claimTask("__DATASETTE_TASK_ID__").then((claim) => claim.ok && (input.value = claim.payload.start));
  task.querySelector("button").onclick = () =>
    datasetteAgent.completeTask(task.dataset.taskId, { ok: true, result: input.value });
}
</script>
"""


async def pick_colour(context, start: str = "#ff0000", seconds: float = 300) -> dict:
    """Let the user pick a colour."""
    return await context.browser_task(HTML, payload={"start": start}, label="Pick a colour", timeout_ms=seconds * 1000)


@hookimpl
def register_agent_tools():
    return [AgentTool.from_function(pick_colour)]
