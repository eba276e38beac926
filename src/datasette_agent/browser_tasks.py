"""What `ToolContext.browser_task` raises."""

from llm import PauseChain

from .common import Json


class BrowserTaskPending(PauseChain):
    """The turn waits for the browser. Let this pass through your tool, which is run again with the result."""

    def __init__(self, task: Json, payload: object = None) -> None:
        super().__init__(task["label"] or "Waiting for the browser")
        self.task = task
        self.payload = payload


class BrowserTasksNotSupported(Exception):
    """No browser is attached to this conversation."""
