"""The one loop: read the state, do the next thing, append. It keeps nothing that the log could not give again."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

from ..common import PLUGIN, new_id, plural
from ..settings import settings_of
from ..storage import StorageError
from ..tools import AgentTool, get_agent_tools
from .briefing import Briefer
from .conversation import Conversation
from .dispatch import dispatch, refusal
from .endings import ending, unfinished_task
from .events import Briefed, CallFinished, CallsStarted, Chunk, Command, Event, Outcome, Replied, TurnEnded, TurnStarted
from .failures import Failure
from .log import LeaseLost
from .outputs import error_in, parse_output
from .prompter import Prompter
from .runs import Supervisor, finishing_call, spent_budget
from .state import Call, State, Turn
from .telemetry import mark_failed, traced

MOST_REPEATS = 2
MOST_RERUNS = 2
MOST_AT_ONCE = 20
INTERRUPTED = "This call was interrupted by a restart, and was not run again. It may or may not have taken effect."

logger = logging.getLogger(__name__)


class _TurnOver(Exception):
    """Someone else ended the turn while a step was under way."""


async def advance(datasette: Any, conversation: Conversation, brief: Briefer, supervisor: Supervisor) -> None:
    """Go on until there is nothing to do, or someone must be waited for. The caller holds the lease."""
    while conversation.state.has_work:
        if turn := conversation.state.turn:
            with traced("invoke_agent", PLUGIN, {"gen_ai.conversation.id": conversation.id}) as span:
                await _TurnRunner(datasette, conversation, turn, brief, supervisor).run()
                span.set_attribute("datasette_agent.outcome", turn.outcome or "waiting")
                if turn.outcome == "failed":
                    mark_failed(span, "failed")
        else:
            await conversation.commit(_start_next, leased=True)


def _start_next(state: State) -> list[Event]:
    return [TurnStarted(next(iter(state.queue)))] if state.queue and not state.turn else []


def _command_reply(command: Command) -> Replied:
    call = {"type": "tool_call", "tool_call_id": _call_id(), "name": command.name, "arguments": command.arguments}
    return Replied([{"role": "assistant", "parts": [call]}])


def _call_id() -> str:
    return f"call_{new_id()}"


class _UniqueIds:
    """Some servers give no ids, or number each reply's calls from zero. A call's chunks must get its new id too."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._used = {call.id for turn in conversation.state.turns for step in turn.steps for call in step.calls}
        self._renamed: dict[str, str] = defaultdict(_call_id)

    def publish(self, chunk: Chunk) -> None:
        if chunk.call and chunk.call in self._used:
            chunk = replace(chunk, call=self._renamed[chunk.call])
        self._conversation.publish(chunk)

    def apply_to(self, reply: Replied) -> None:
        for call in reply.calls:
            if not (given := call.get("tool_call_id")) or given in self._used:
                call["tool_call_id"] = self._renamed.pop(given or "", None) or _call_id()
            self._used.add(call["tool_call_id"])


class _TurnRunner:
    def __init__(
        self, datasette: Any, conversation: Conversation, turn: Turn, brief: Briefer, supervisor: Supervisor
    ) -> None:
        self._datasette, self._conversation, self._turn = datasette, conversation, turn
        self._settings, self._supervisor = settings_of(datasette), supervisor
        self._caller, self._resumed_at = turn.caller, turn.resumed_at
        self._tools: dict[str, AgentTool] | None = None
        self._prompter = Prompter(datasette, conversation, brief)

    async def run(self) -> None:
        state = self._conversation.state
        try:
            while state.turn is self._turn and state.has_work and self._turn.caller == self._caller:
                try:
                    await self._step()
                except _TurnOver, LeaseLost, StorageError:
                    raise
                except Failure as failure:
                    await self._end("failed", str(failure))
                except Exception as error:
                    logger.exception("A turn failed")
                    await self._end("failed", f"The turn failed ({type(error).__name__}). The server's log has more.")
        except _TurnOver:
            pass

    async def _step(self) -> None:
        turn, state, steps = self._turn, self._conversation.state, self._turn.recent_steps
        if any(request.is_overdue for request in turn.pending):
            await self._commit(lambda: [unfinished_task(r, "expired") for r in turn.pending if r.is_overdue])
        elif turn.runnable:
            await self._run_calls(turn.runnable)
        elif state.is_superseded:
            by = state.queue[max(state.queue)].caller
            await self._commit(lambda: ending(turn, "superseded", "", [], by) if state.is_superseded else [])
        elif (command := turn.message.command) and not steps:
            await self._commit(lambda: [_command_reply(command)])
        elif reason := self._reason_to_end():
            await self._end(*reason)
        else:
            await self._call_model()

    def _reason_to_end(self) -> tuple[Outcome, str] | None:
        turn, steps = self._turn, self._turn.recent_steps
        calls = steps[-1].calls if steps else []
        is_final = calls and all(call.output and call.output.is_final for call in calls)
        if turn.message.command or (finishing_call(turn) if turn.message.run else is_final):
            return "answered", ""
        if calls and all(call.repeats >= MOST_REPEATS for call in calls):
            return "repeating", "The model keeps making the same call, so it was stopped."
        if turn.message.run:
            return ("step_limit", spent) if (spent := spent_budget(turn, self._settings)) else None
        if len(steps) >= self._settings.max_steps:
            return "step_limit", f"Paused after {plural(len(steps), 'step')}. Continue to let it go on."
        return None

    async def _commit(self, decide: Callable[[], Sequence[Event]]) -> None:
        def while_open(state: State) -> Sequence[Event]:
            if state.turn is not self._turn or self._turn.resumed_at != self._resumed_at:
                raise _TurnOver
            return decide()

        await self._conversation.commit(while_open, leased=True)

    async def _end(self, outcome: Outcome, message: str = "") -> None:
        await self._commit(lambda: ending(self._turn, outcome, message, self._conversation.draft))

    async def _all_tools(self) -> dict[str, AgentTool]:
        if self._tools is None:
            run = self._turn.message.run
            tools = await (self._supervisor.tools_for(run) if run else get_agent_tools(self._datasette))
            self._tools = {tool.name: tool for tool in tools}
        return self._tools

    async def _run_calls(self, calls: list[Call]) -> None:
        tools = await self._all_tools()

        def is_safe(call: Call) -> bool:
            return call.name not in tools or tools[call.name].safe_to_repeat

        def writes(call: Call) -> bool:
            return call.name in tools and tools[call.name].writes

        calls = list(takewhile(lambda call: not writes(call), calls))[:MOST_AT_ONCE] or calls[:1]
        # A call that is "running" as a step begins was left by a process that died, perhaps because of that call.
        lost = [c for c in calls if c.status == "running" and (c.interruptions >= MOST_RERUNS or not is_safe(c))]
        calls = [call for call in calls if call not in lost]
        await self._commit(lambda: [*(refusal(c, INTERRUPTED) for c in lost), CallsStarted([c.id for c in calls])])
        if any(writes(call) or not is_safe(call) for call in calls):
            self._prompter.forget_briefing()  # it may change the schema

        async def run(call: Call) -> None:
            offered = [tool.name for tool in self._prompter.offered]
            conversation = self._conversation.id
            name = call.name if call.name in tools else "unknown"  # a made-up name is the model's text
            with traced("execute_tool", name, {"gen_ai.tool.name": name}) as span:
                event = await dispatch(self._datasette, conversation, self._caller, call, tools.get(call.name), offered)
                if span.is_recording() and isinstance(event, CallFinished) and error_in(parse_output(event.output)):
                    mark_failed(span, "tool_error")
            await self._commit(lambda: [event] if call.status == "running" else [])

        tasks = [asyncio.create_task(run(call)) for call in calls]
        self._conversation.write = tasks[0] if calls and writes(calls[0]) else None
        try:
            for finished in asyncio.as_completed(tasks):  # unlike gather, this does not wait for a tool to give in
                await finished
        finally:
            for task in tasks:
                task.cancel()
                task.add_done_callback(lambda ended: ended.cancelled() or ended.exception())  # the first has told

    async def _call_model(self) -> None:
        ids, tools = _UniqueIds(self._conversation), list((await self._all_tools()).values())
        reply, notes = await self._prompter.reply(self._caller, tools, ids.publish)
        ids.apply_to(reply)
        briefed = [Briefed(notes)] if notes != self._turn.notes else []
        await self._commit(
            lambda: [*briefed, reply, *([] if reply.calls or self._turn.message.run else [TurnEnded("answered")])]
        )
