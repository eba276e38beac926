"""Start runs as slots come free, give each its tools, and report how it ended."""

import asyncio
import json
import logging
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ...common import Actor, Json, actor_id, encodable
from ...runtime.agent import LONGEST_MESSAGE, SWEEP_SECONDS, Agent
from ...runtime.conversation import Conversation
from ...runtime.events import Caller, Event, MessageSent, Notified, TurnEnded, TurnStarted
from ...runtime.refused import Refused
from ...runtime.runs import FINISH, finishing_call
from ...runtime.state import State
from ...settings import settings_of
from ...storage import StorageError, storage_of
from ...tools import AgentTool, get_agent_tools
from ..results import TEXT, arguments
from .own_tools import can_travel, found_again, noted
from .records import Run, Runs

CANCELLED = "Cancelled by user"
NO_WORKER = "No worker is running, so runs wait until someone starts `datasette agent worker`."
UsualTools = Callable[[Any, Run], Awaitable[list[AgentTool]]]

logger = logging.getLogger(__name__)


async def _mark_finished(datasette: Any, actor: Actor, final_message: str, error: str | None = None) -> str:
    return '{"status": "finished"}'  # the loop reads the arguments from the log


MARK_FINISHED = AgentTool(
    FINISH,
    "End this run. final_message is your result for the user; give error only if the goal cannot be met.",
    arguments(["final_message"], final_message=TEXT, error=TEXT),
    _mark_finished,
    safe_to_repeat=True,
)


class RunSupervisor:
    def __init__(self, datasette: Any, agent: Callable[[Any], Agent], usual_tools: UsualTools) -> None:
        self.runs = Runs(storage_of(datasette))
        self._datasette, self._agent, self._usual_tools = datasette, agent, usual_tools
        self._own_tools: dict[str, list[AgentTool]] = {}
        self._shared = storage_of(datasette).shared  # if so, workers take runs from its queue
        self._jobs: Counter[str] = Counter()  # by run, in a worker
        self._bound_here: set[str] = set()  # runs with tools that no worker could find
        self._serves_everyone = False  # a terminal starts only its own user's runs

    async def launch(
        self,
        owner: str,
        actor: Actor,
        goal: str,
        *,
        may_ask: bool = False,
        tools: list[AgentTool] | None = None,
        briefing: str = "",
        **links: str | None,
    ) -> Run:
        """`briefing` follows the goal in the first message. `links` are fields of `Run`."""
        if not goal.strip() or len(goal) > LONGEST_MESSAGE:
            raise Refused(f"A goal is text of 1 to {LONGEST_MESSAGE:,} characters.")
        goal, notes = encodable(goal), None if tools is None else list(map(noted, tools))
        plan = {"actor": actor, "may_ask": may_ask, "message": f"{goal}\n\n{briefing}".strip(), "tools": notes}
        run = replace(Run(owner, actor_id(actor), goal, json.dumps(plan)), **links)  # type: ignore[arg-type]
        registered = await get_agent_tools(self._datasette) if self._shared and notes else []
        if self._shared and all(can_travel(note, registered) for note in notes or ()):
            await self.runs.add(run)
            return run
        await self.runs.add(replace(run, status="running") if self._shared else run)
        if tools is not None:
            self._own_tools[run.id] = list(tools)
        if self._shared:
            self._bound_here.add(run.id)
            await self._begin(run)
        await self._admit(owner)
        return await self.runs.find(run.id) or run

    def is_here(self, run: str) -> bool:
        return not self._shared or run in self._jobs or run in self._bound_here

    async def delay(self, *runs: Run) -> str | None:
        """Why these runs are not going on, if they should be."""
        is_needed = any(run.is_live and not run.question and run.id not in self._bound_here for run in runs)
        return NO_WORKER if self._shared and is_needed and not await self._shared.has_workers() else None

    async def described(self, run: Run, fields: Json) -> Json:
        return fields | ({"delay": delay} if (delay := await self.delay(run)) else {})

    async def work_on(self, conversation_id: str) -> None:
        """A worker's job. It ends once the run does, waits for an answer, or is in other hands; it may come twice."""
        while True:
            with suppress(StorageError):
                run = await self.runs.of_conversation(conversation_id)
                if not run or await self._drive(run):
                    return
            await asyncio.sleep(SWEEP_SECONDS * 2)

    async def _drive(self, run: Run) -> bool:
        agent = self._agent(self._datasette)
        if not (record := await agent.log.record(run.conversation_id)):
            return True
        self._jobs[run.id] += 1
        try:
            conversation = await agent.open(record)
            await conversation.commit(lambda state: _opening(run, state))
            return await agent.drivers.drive(conversation)
        finally:
            self._jobs -= Counter([run.id])
            if run.id not in self._jobs:
                self._own_tools.pop(run.id, None)

    async def cancel(self, run: Run, by: Caller) -> Run:
        agent, conversation = self._agent(self._datasette), await self._conversation(run.conversation_id)
        await agent.act(conversation, lambda state: [*_opening(run, state), TurnEnded("stopped")] * (not state.head))
        await agent.stop(conversation, by)
        await self.observe(conversation)
        return await self.runs.find(run.id) or run

    async def keep_admitting(self) -> None:
        """Forever, on one machine. It finds the runs that another process, or a crash, has left in the queue."""
        self._serves_everyone = True
        while not self._shared:
            try:
                if storage_of(self._datasette).exists:
                    await self._admit(None)
            except StorageError as error:
                logger.warning("%s", error)
            await asyncio.sleep(SWEEP_SECONDS * 2)

    async def tools_for(self, identifier: str) -> list[AgentTool]:
        run = await self.runs.find(identifier)
        assert run
        if (notes := run.details["tools"]) is None:
            return [*await self._usual_tools(self._datasette, run), MARK_FINISHED]
        if run.id not in self._own_tools:
            registered = await get_agent_tools(self._datasette)
            self._own_tools[run.id] = [found_again(note, registered) for note in notes]
        return [*self._own_tools[run.id], MARK_FINISHED]

    async def observe(self, conversation: Conversation) -> None:
        """Bring the record into line with the log. Doing it twice, as after a crash, does no harm."""
        run = await self.runs.of_conversation(conversation.id)
        if not run or not run.is_live or not conversation.state.turns:
            return
        now, head = _as_logged(run, conversation.state), conversation.state.head
        if not now.is_live:
            self._own_tools.pop(run.id, None)
            self._bound_here.discard(run.id)
            await self._notify(now)
        if now != run:
            await self.runs.update(now, head)
            await self._admit(run.owner)

    async def _admit(self, owner: str | None) -> None:
        slots, only = settings_of(self._datasette).concurrent_runs, None if self._serves_everyone else owner
        for run in [] if self._shared else await self.runs.admit(slots, only):
            await self._begin(run)

    async def _begin(self, run: Run) -> None:
        conversation = await self._conversation(run.conversation_id)
        await self._agent(self._datasette).act(conversation, lambda state: _opening(run, state))

    async def _notify(self, run: Run) -> None:
        agent = self._agent(self._datasette)
        parent = await agent.log.record(run.spawned_by_conversation_id or "")
        if parent and parent.owner == run.owner:
            text = "\n\n".join(filter(None, [run.final_message, run.error]))
            notice = Notified(run.id, run.conversation_id, run.status, run.goal[:200], text)
            await agent.act(await agent.open(parent), lambda state: [] if run.id in state.reported_runs else [notice])

    async def _conversation(self, identifier: str) -> Conversation:
        agent = self._agent(self._datasette)
        record = await agent.log.record(identifier)
        assert record
        return await agent.open(record)


def _opening(run: Run, state: State) -> list[Event]:
    plan = run.details
    caller = Caller(plan["actor"], can_answer=plan["may_ask"], has_browser=False)
    return [] if state.head else [MessageSent(plan["message"], caller, run=run.id), TurnStarted(1)]


def _as_logged(run: Run, state: State) -> Run:
    turn = state.turns[-1]
    if not turn.outcome:
        question = next((request.asked.request["prompt"] for request in turn.pending), None)
        return replace(run, status="running", question=question)
    run = replace(run, question=None)
    if turn.outcome == "stopped":
        return replace(run, status="cancelled", error=CANCELLED)
    if finish := finishing_call(turn):
        message, error = (encodable(finish.arguments.get(name) or "") or None for name in ("final_message", "error"))
        return replace(run, status="error" if error else "completed", final_message=message, error=error)
    said = "".join(step.reply.text() for step in turn.steps[-1:])
    return replace(run, status="error", final_message=said or None, error=turn.closing_message)
