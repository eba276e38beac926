"""Answer questions and finish browser tasks. Of simultaneous attempts exactly one counts, since each is an append."""

from typing import NoReturn

from ..common import Json, encodable_json
from .agent import Agent
from .conversation import Conversation
from .endings import unfinished_task
from .events import Caller, Claimed, Event, Settled
from .refused import Refused
from .state import Request, State

LONGEST_ANSWER = 100_000


def _find(state: State, kind: str, identifier: str) -> Request:
    request = state.request(identifier)
    if not request or request.asked.kind != kind:
        raise Refused(f"There is no such {kind} in this conversation.", 404)
    return request


def _check_answer(question: Json, answer: object) -> None:
    kind = question["question_type"]
    if kind == "boolean" and not isinstance(answer, bool):
        raise Refused("The answer must be true or false.")
    if kind == "choice" and answer not in question["options"]:
        raise Refused(f"The answer must be one of: {', '.join(map(str, question['options']))}.")
    if kind == "text" and not (isinstance(answer, str) and len(answer) <= LONGEST_ANSWER):
        raise Refused(f"The answer must be text of at most {LONGEST_ANSWER:,} characters.")


async def answer(agent: Agent, conversation: Conversation, question: str, value: object, caller: Caller) -> int:
    """A caller who cannot answer any more (their input has ended) settles the question with no value."""

    def decide(state: State) -> list[Event]:
        request = _find(state, "question", question)
        if request.settled or state.is_superseded:
            raise Refused("This question is no longer pending.")
        if not caller.can_answer:
            return [Settled(question, "unanswerable", None, caller)]
        _check_answer(request.asked.request, value)
        return [Settled(question, "answered", encodable_json(value), caller)]

    return await agent.act(conversation, decide)


def _unavailable(request: Request, status: int) -> NoReturn:
    state = "expired" if request.is_overdue and not request.settled else request.status
    raise Refused(f"This task is {state}.", status, ok=False, state=state)


async def claim_task(agent: Agent, conversation: Conversation, task: str) -> Json:
    def decide(state: State) -> list[Event]:
        if (request := _find(state, "task", task)).status != "pending" or request.is_overdue:
            _unavailable(request, 200)
        return [Claimed(task)]

    await agent.act(conversation, decide)
    asked = _find(conversation.state, "task", task).asked
    return {"id": task, "payload": asked.payload, "timeout_ms": asked.request["timeout_ms"]}


async def finish_task(agent: Agent, conversation: Conversation, task: str, envelope: Json | None, by: Caller) -> int:
    """With no envelope, the user skips the task."""

    def decide(state: State) -> list[Event]:
        if (request := _find(state, "task", task)).settled or request.is_overdue:
            _unavailable(request, 400)
        if envelope is None:
            return [unfinished_task(request, "cancelled", by)]
        return [Settled(task, "completed", {**encodable_json(envelope), "outcome": "completed"}, by)]

    return await agent.act(conversation, decide)


async def resume(agent: Agent, conversation: Conversation) -> int:
    """The seq from which to follow a turn whose task has expired. The sweep may have resumed it already."""
    state = conversation.state
    await agent.act(conversation, lambda now: [unfinished_task(r, "expired") for r in now.pending if r.is_overdue])
    calls = [call for turn in state.turns[-1:] for step in turn.steps for call in step.calls]
    expired = [r.settled_seq for call in calls for r in call.requests if r.status == "expired"]
    if unreported := [seq for seq in expired if seq > conversation.reported_expiry]:
        conversation.reported_expiry = state.head
        return min(unreported)
    if kinds := {request.asked.kind for request in state.pending}:
        waiting = "pending" if "task" in kinds else "question_pending"
        raise Refused("The turn is still waiting.", 409, ok=False, state=waiting)
    raise Refused("No turn is suspended.", ok=False, state="not_suspended")
