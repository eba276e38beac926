"""Run one tool call, so that whatever the tool does, the log gets exactly one result or one request."""

import asyncio
import functools
import json
import logging
from contextlib import suppress
from typing import Any

from jsonschema import Draft202012Validator, validators
from jsonschema.protocols import Validator
from referencing import Registry

from ..browser_tasks import BrowserTaskPending, BrowserTasksNotSupported
from ..common import Json, compact, did_you_mean
from ..context import current_conversation_id
from ..questions import QuestionPending, QuestionsNotSupported
from ..settings import settings_of
from ..tools import AgentTool, ToolContext, filter_tools_for_actor
from ..tools.calling import call_in_context
from ..tools.definition import SUPPLIED, parameters_of
from .events import Asked, Caller, CallFinished
from .state import Call

LARGEST_OUTPUT = 4_000_000
WRITE_SECONDS = 30

logger = logging.getLogger(__name__)
_running: set[asyncio.Task[CallFinished | Asked]] = set()  # the loop keeps only weak references to tasks


class _Refused(Exception):
    """The call is not run, and the model is told why."""


def refusal(call: Call, message: str, **more: object) -> CallFinished:
    return CallFinished(call.id, call.name, compact({"error": message, **more}))


async def dispatch(
    datasette: Any, conversation: str, caller: Caller, call: Call, tool: AgentTool | None, offered: list[str]
) -> CallFinished | Asked:
    """The tool runs in a task of its own, so that one which swallows its cancellation can be left behind."""
    seconds = settings_of(datasette).tool_seconds
    task = asyncio.create_task(_run(datasette, conversation, caller, call, tool, offered))
    _running.add(task)
    task.add_done_callback(_running.discard)
    patience = WRITE_SECONDS if tool and tool.writes else 0  # it may have committed already, and only it can tell
    try:
        await asyncio.wait([task], timeout=seconds)
    except asyncio.CancelledError:
        if not await _reports_when_cancelled(task, patience):
            raise
    if not task.done() and not await _reports_when_cancelled(task, patience):
        limit = f"The tool was stopped at the time limit of {seconds:g} s (the tool_seconds setting)."
        return refusal(call, f"{limit} It may have taken effect.")
    return refusal(call, "The tool cancelled itself.") if task.cancelled() else task.result()


async def _reports_when_cancelled(task: asyncio.Task[CallFinished | Asked], patience: float) -> bool:
    task.cancel()
    loop = asyncio.get_running_loop()
    deadline = loop.time() + patience
    while not task.done() and loop.time() < deadline:
        with suppress(asyncio.CancelledError):  # a second Stop must not lose the report
            await asyncio.wait([task], timeout=deadline - loop.time())
    return task.done() and not task.cancelled()


async def _run(
    datasette: Any, conversation: str, caller: Caller, call: Call, tool: AgentTool | None, offered: list[str]
) -> CallFinished | Asked:
    try:
        if not tool or not await filter_tools_for_actor(datasette, caller.actor, [tool]):
            others = [name for name in offered if name != call.name]
            hint = did_you_mean(call.name, others) or f" The tools are: {', '.join(others)}."
            raise _Refused(f"The tool {call.name} does not exist, or this user has no permission to use it.{hint}")
        context = _context(datasette, conversation, caller, call, _checked_arguments(tool, call.arguments))
        current_conversation_id.set(conversation)  # each call is a task of its own
        result = await call_in_context(tool, context)
        output = result if isinstance(result, str) else compact(result)
        _check_size(output)
    except (QuestionPending, BrowserTaskPending) as pending:
        return _request(call, pending, context.auto_approved)
    except _Refused as refused:
        return refusal(call, str(refused))
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        if (task := asyncio.current_task()) and task.cancelling():
            raise asyncio.CancelledError from None
        if not isinstance(error, QuestionsNotSupported | BrowserTasksNotSupported):
            logger.warning("The tool %s raised an exception", call.name, exc_info=error)
        output = f"Error: {str(error)[:2000] or type(error).__name__}"
    return CallFinished(call.id, call.name, output)


def _context(datasette: Any, conversation: str, caller: Caller, call: Call, arguments: Json) -> ToolContext:
    questions: list[tuple[Any, object]] = []  # each answer, with its memo
    task_results: list[Any] = []
    for request in call.requests:
        questions += [(True, memo) for memo in request.asked.auto_approved]
        if request.settled and request.asked.kind == "question":
            questions.append((request.settled.value, request.asked.payload))
        elif request.settled:
            task_results.append(request.settled.value)
    return ToolContext(
        datasette=datasette,
        actor=caller.actor,
        conversation_id=conversation,
        tool_name=call.name,
        arguments=arguments,
        tool_call_id=call.id,
        supports_questions=caller.can_answer,
        auto_approve=caller.auto_approve,
        supports_browser_tasks=caller.has_browser,
        answers=[answer for answer, _ in questions],
        task_results=task_results,
        memos=[memo for _, memo in questions],
        was_interrupted=call.interruptions > 0,
        is_users_own=call.is_users_own,
    )


def _request(call: Call, pending: QuestionPending | BrowserTaskPending, approved: list[object]) -> Asked | CallFinished:
    if isinstance(pending, QuestionPending):
        asked = Asked(call.id, "question", pending.question, pending.memo, approved)
    else:
        asked = Asked(call.id, "task", pending.task, pending.payload, approved)
    try:
        _check_size(json.dumps([asked.request, asked.payload, approved], allow_nan=False))
    except (TypeError, ValueError, _Refused) as error:
        return refusal(call, f"The tool's {asked.kind} cannot be stored. {error}")
    return asked


def _check_size(output: str) -> None:
    if len(output) > LARGEST_OUTPUT:
        raise _Refused(f"The tool ran, but gave {len(output):,} characters; the limit is {LARGEST_OUTPUT:,}.")


@functools.lru_cache(maxsize=1024)
def _validator(schema: str) -> Validator:
    parsed = json.loads(schema)
    kind = validators.validator_for(parsed, default=Draft202012Validator)
    return kind(parsed, registry=Registry())  # an empty registry fetches no remote schema


def _checked_arguments(tool: AgentTool, given: Json) -> Json:
    """A copy of the arguments, which the tool is free to change."""
    if set(given) == {"_raw"}:
        raise _Refused(f"The arguments are not a valid JSON object: {given['_raw'][:200]} Call {tool.name} again.")
    validator, arguments = _validator(json.dumps(tool.input_schema)), json.loads(json.dumps(given))
    required = tool.input_schema.get("required", ())
    errors = list(validator.iter_errors(arguments))
    # Models often send null for an argument that they mean to leave out.
    if nulls := {e.path[0] for e in errors if len(e.path) == 1 and e.instance is None}.difference(required):
        arguments = {name: value for name, value in arguments.items() if name not in nulls}
        errors = list(validator.iter_errors(arguments))
    problems = [f"{'.'.join(map(str, e.path))}: {e.message[-200:]}".removeprefix(": ") for e in errors[:5]]
    parameters = parameters_of(tool.fn)
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    known = list(tool.input_schema.get("properties", ()))
    for name in arguments:
        supplied = name in SUPPLIED and (name != "context" or name in parameters)
        if supplied or not (takes_any or name in parameters):
            problems.append(f"there is no argument {name[:100]!r}")
    if problems:
        raise _Refused(f"Invalid arguments: {'; '.join(problems)}. {tool.name} takes: {', '.join(known) or 'nothing'}.")
    return dict(arguments)
