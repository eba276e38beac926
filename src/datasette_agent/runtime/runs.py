"""How the loop treats a background run: it goes on until it says that it has finished, or its budget is spent."""

from typing import Protocol

from ..common import plural
from ..settings import Settings
from ..tools import AgentTool
from .conversation import Conversation
from .state import Call, Turn

FINISH = "mark_finished"
INSTRUCTIONS = f"\n\nYou are working in the background, and nobody reads along. When you are done, call {FINISH}."


class Supervisor(Protocol):
    async def tools_for(self, run: str, /) -> list[AgentTool]:
        """May raise `Failure`."""

    def is_here(self, run: str, /) -> bool:
        """Whether this process is the one to advance a run, rather than a worker."""

    async def observe(self, conversation: Conversation) -> None:
        """Called as a run's conversation wakes and as it comes to rest, and again if a crash came between."""


def finishing_call(turn: Turn) -> Call | None:
    calls = (call for step in turn.steps[-1:] for call in step.calls if call.name == FINISH)
    return next((call for call in calls if call.output and call.output.seen == '{"status":"finished"}'), None)


def spent_budget(turn: Turn, settings: Settings) -> str | None:
    tokens = sum(step.reply.usage.get(kind) or 0 for step in turn.steps for kind in ("input", "output"))
    budgets = (
        (len(turn.steps), settings.run_steps, plural(settings.run_steps, "step"), "run_steps"),
        (tokens, settings.run_tokens, plural(settings.run_tokens, "token"), "run_tokens"),
        (turn.seconds, settings.run_seconds, f"{settings.run_seconds:g} s", "run_seconds"),
    )
    spent = (
        f"The run used up its budget of {size} (the {name} setting)."
        for used, limit, size, name in budgets
        if used >= limit
    )
    return next(spent, None)
