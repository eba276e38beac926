"""Get the model's next reply: build the prompt, and try again where that helps."""

import asyncio
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import llm
from llm.parts import TextPart

from ..common import compact
from ..settings import settings_of
from ..tools import AgentTool, filter_tools_for_actor
from . import runs
from .briefing import Briefer, Briefing
from .conversation import Conversation
from .events import Caller, Chunk, MessageSent, Note, Replied
from .failures import Failure
from .history import BYTES_PER_TOKEN, History, size_of
from .model import Model
from .models import models_of

RETRY_SECONDS = (0.5, 1.5, 4)
LONGEST_WAIT = 30
SHORTER = 0.6


@dataclass(frozen=True)
class _Prompt:
    messages: list[llm.Message]
    notes: list[Note]
    size: int


def _question(message: MessageSent) -> str:
    """For finding tables: "these" says nothing without its page."""
    return " ".join([*message.page.tables, message.page.database, message.text]) if message.page else message.text


class Prompter:
    def __init__(self, datasette: Any, conversation: Conversation, brief: Briefer) -> None:
        self.offered: list[llm.Tool] = []
        self._datasette, self._conversation, self._brief = datasette, conversation, brief
        self._model: Model | None = None
        self._briefing: Briefing | None = None
        self._system, self._fixed_size = "", 0  # with the briefing; the size is of that text and the tools

    def forget_briefing(self) -> None:
        self._briefing = None

    async def reply(
        self, caller: Caller, tools: list[AgentTool], publish: Callable[[Chunk], None]
    ) -> tuple[Replied, list[Note]]:
        models, conversation = models_of(self._datasette), self._conversation
        model = self._model = self._model or await models.open(caller)
        tokens = settings_of(self._datasette).history_tokens
        limits = [owner.context_tokens.get(model.id, tokens) for owner in (models, conversation)]
        budget = known = int(min(tokens, *limits) * BYTES_PER_TOKEN)
        prompt = await self._prompt(caller, tools, budget)
        waits = iter(RETRY_SECONDS)
        while True:
            try:
                reply = await model.reply(prompt.messages, prompt.size, self.offered, publish)
                break
            except Failure as failure:
                # Text that the user has seen is kept, and trying again is left to them.
                if not failure.remedy or any(chunk.kind == "text" for chunk in conversation.draft):
                    raise
                if failure.remedy == "shorten":
                    self.forget_briefing()
                    refused, budget = prompt, int(min(prompt.size, budget) * SHORTER)
                    prompt = await self._prompt(caller, tools, budget)
                    if prompt.size >= refused.size:
                        conversation.history = History()  # cutting did not help, so do not stay cut
                        raise
                    publish(Chunk("restart", "Shortening the history to fit the model…"))
                elif (wait := next(waits, None)) and failure.wait <= LONGEST_WAIT:
                    publish(Chunk("restart", f"{failure} Trying again…"))
                    await asyncio.sleep(max(wait * random.uniform(0.75, 1), failure.wait))
                else:
                    raise
        if budget < known:
            conversation.context_tokens[model.id] = int(max(budget, prompt.size) / BYTES_PER_TOKEN)
        return reply, prompt.notes

    async def _prompt(self, caller: Caller, tools: list[AgentTool], budget: int) -> _Prompt:
        turns = self._conversation.state.turns
        if not self._briefing:
            questions = [_question(turn.message) for turn in turns[-3:]]
            self._briefing = await self._brief(self._datasette, caller.actor, questions, budget)
            useful = list(filter(self._briefing.is_useful, tools))
            permitted = await filter_tools_for_actor(self._datasette, caller.actor, useful)
            self.offered = [llm.Tool(tool.name, tool.description, tool.input_schema) for tool in permitted]
            self._system = self._briefing.system + (runs.INSTRUCTIONS if turns[-1].message.run else "")
            definitions = compact([(t.name, t.description, t.input_schema) for t in self.offered])
            self._fixed_size = size_of(self._system + definitions)
        briefing, fixed = self._briefing, self._fixed_size
        messages, size = self._conversation.history.messages(turns, briefing.notes, briefing.may_show, budget - fixed)
        system = llm.Message("system", [TextPart(text=self._system)])  # with `messages=`, llm drops `system=`
        return _Prompt([system, *messages], briefing.notes, fixed + size)
