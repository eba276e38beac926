"""The JSON and event-stream routes."""

import asyncio
import json
from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing
from typing import Any

from datasette import Response
from datasette.utils.asgi import PayloadTooLarge

from ..builtin.commands import command_in
from ..builtin.page_context import page_at
from ..builtin.services import supervisor_of
from ..common import Json
from ..data.exposure import within_reach
from ..data.sqltext import as_written
from ..runtime import requests
from ..runtime.events import Command
from ..runtime.log import END
from ..runtime.models import models_of
from .feed import MESSAGES_PER_PAGE, for_page
from .streams import Frame, event_stream, turn_stream
from .visit import Visit, optional

LARGEST_TASK_RESULT = 512 * 1024


async def create(visit: Visit) -> Any:
    response = Response.json({})
    record = await visit.agent.log.create(await visit.owner_for(response))
    response.body = json.dumps({"conversation_id": record.id})
    return response


async def stream(visit: Visit) -> Any:
    conversation, body = await visit.chat(), await visit.fields(message=str)
    page = await page_at(visit.datasette, visit.actor, address) if (address := optional(body, "page")) else None
    caller, command = await visit.caller_with(body), await command_in(visit.datasette, visit.actor, body["message"])
    return turn_stream(conversation, await visit.agent.send(conversation, body["message"], caller, command, page))


async def models(visit: Visit) -> Any:
    return Response.json({"models": await models_of(visit.datasette).choices(visit.actor)})


async def tables(visit: Visit) -> Any:
    databases = await within_reach(visit.datasette, visit.actor)
    found = [(name, table.name, as_written(table.name)) for name, seen in databases.items() for table in seen.listed]
    return Response.json({"tables": found})


async def save_query(visit: Visit) -> Any:
    conversation, arguments = await visit.chat(), await visit.body()
    message, command = f"Save this query as {str(arguments.get('name'))[:200]}", Command("save_query", arguments)
    return turn_stream(conversation, await visit.agent.send(conversation, message, visit.caller, command))


async def stop(visit: Visit) -> Any:
    conversation = await visit.conversation()
    if not conversation.state.head and (run := await visit.run()) and run.is_live:  # it is still in the queue
        return Response.json({"stopped": not (await supervisor_of(visit.datasette).cancel(run, visit.caller)).is_live})
    return Response.json({"stopped": await visit.agent.stop(conversation, visit.caller)})


async def retry(visit: Visit) -> Any:
    conversation, body = await visit.chat(), await visit.body()
    return turn_stream(conversation, await visit.agent.retry(conversation, await visit.caller_with(body)))


async def poll(visit: Visit) -> Any:
    count = await visit.agent.log.count_messages((await visit.record()).id)
    return Response.json({"agent_status": run.status if (run := await visit.run()) else None, "message_count": count})


async def events(visit: Visit) -> Any:
    conversation, after = await visit.conversation(), visit.number("after")

    async def batches() -> AsyncGenerator[Iterable[Frame]]:
        async with aclosing(conversation.follow(after)) as followed:
            async for updates in followed:
                pending = {request.id for request in conversation.state.pending}
                yield [("updates", [for_page(update, pending) for update in updates])] if updates else []
        yield [("done", {})]

    return event_stream(batches())


async def entries_page(visit: Visit, before: int = END) -> list[Json]:
    conversation = await visit.conversation()
    entries = await visit.agent.log.latest(conversation.id, MESSAGES_PER_PAGE, min(before, conversation.state.head + 1))
    pending = {request.id for request in conversation.state.pending}
    return await asyncio.to_thread(lambda: [for_page(entry, pending) for entry in entries])


async def earlier(visit: Visit) -> Any:
    return Response.json({"entries": await entries_page(visit, visit.number("before") or END)})


async def answer(visit: Visit) -> Any:
    conversation, value = await visit.conversation(), (await visit.body()).get("answer")
    seq = await requests.answer(visit.agent, conversation, visit.path["request"], value, visit.caller)
    return turn_stream(conversation, seq)


async def claim_task(visit: Visit) -> Any:
    task = await requests.claim_task(visit.agent, await visit.conversation(), visit.path["request"])
    return Response.json({"ok": True, "task": task})


async def complete_task(visit: Visit) -> Any:
    conversation = await visit.conversation()
    try:
        envelope = await visit.fields(LARGEST_TASK_RESULT, ok=bool)
    except PayloadTooLarge:
        problem = {"code": "result_too_large", "message": f"A result may have at most {LARGEST_TASK_RESULT:,} bytes."}
        return Response.json({"ok": False, "error": problem}, status=400)
    seq = await requests.finish_task(visit.agent, conversation, visit.path["request"], envelope, visit.caller)
    return turn_stream(conversation, seq)


async def cancel_task(visit: Visit) -> Any:
    conversation = await visit.conversation()
    seq = await requests.finish_task(visit.agent, conversation, visit.path["request"], None, visit.caller)
    return turn_stream(conversation, seq)


async def resume(visit: Visit) -> Any:
    conversation = await visit.conversation()
    return turn_stream(conversation, await requests.resume(visit.agent, conversation))
