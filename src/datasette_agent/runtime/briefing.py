"""What the loop needs to be told before it can call a model."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from ..common import Actor
from ..tools import AgentTool
from .events import Note


@dataclass(frozen=True)
class Briefing:
    system: str  # the same from turn to turn, while the schema and the actor's rights stay the same
    notes: list[Note]  # what this message calls for
    may_show: Callable[[Note], bool]  # whether a note from an earlier turn is still true, and the actor's to see
    is_useful: Callable[[AgentTool], bool]


# Gets Datasette, the actor, their latest messages (newest last), and the bytes that the whole prompt may take.
Briefer = Callable[[Any, Actor, list[str], int], Awaitable[Briefing]]
