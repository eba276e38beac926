"""The routes that list, search, rename, branch and delete conversations."""

import asyncio
from dataclasses import asdict
from typing import Any
from urllib.parse import urlencode

from datasette import Response
from datasette.jump import JumpSQL

from ..builtin.commands import command_in
from ..builtin.conversations import changing
from ..builtin.conversations.reading import outline
from ..builtin.conversations.search import Hit, search
from ..builtin.sharing.sources import keep_sources
from ..common import Json
from ..runtime.refused import Refused
from ..runtime.usage import Usage, usage_by_turn
from ..storage import StorageError
from .visit import Visit

PAGE = 50
JUMP_HITS = 5


async def listed(visit: Visit) -> Json:
    updated_at, _, identifier = (visit.request.args.get("next") or "~").partition("/")
    owner, before = await visit.owner(), (updated_at, identifier)
    records = await visit.agent.log.records(owner, PAGE + 1, before) if owner else []
    last = records[-2] if len(records) > PAGE else None
    conversations = [{"id": each.id, "title": each.title, "updated_at": each.updated_at} for each in records[:PAGE]]
    return {"conversations": conversations, "next": last and f"{last.updated_at}/{last.id}"}


async def history(visit: Visit) -> Any:
    return Response.json(await listed(visit))


async def _hits(visit: Visit, **options: int) -> list[Hit]:
    owner, query = await visit.owner(), visit.request.args.get("q") or ""
    return await search(visit.agent.storage, owner, query, **options) if owner else []


async def find(visit: Visit) -> Any:
    return Response.json({"conversations": list(map(asdict, await _hits(visit)))})


async def jump_items(datasette: Any, request: Any) -> list[Any]:
    """For Datasette's "/" menu, which filters by `search_text` once more."""
    try:
        hits = await _hits(Visit(datasette, request), limit=JUMP_HITS)
    except StorageError:  # the rest of that menu does not need our state
        return []
    query = request.args["q"]
    url = datasette.urls.path(f"/-/agent?{urlencode({'message': query})}")
    ask = JumpSQL.menu_item(label=f"Ask the agent: {query}", url=url, description="Start a chat", item_type="question")
    return [ask] * (" " in query.strip()) + [
        JumpSQL.menu_item(
            label=hit.title,
            url=datasette.urls.path(f"/-/agent/{hit.id}{f'#m{hit.message}' if hit.message else ''}"),
            description=hit.snippet or "Conversation",
            search_text=query,
            item_type="conversation",
        )
        for hit in hits
    ]


async def rename(visit: Visit) -> Any:
    record, body = await visit.record(), await visit.fields(title=str)
    return Response.json({"title": await changing.rename(visit.agent, record, body["title"])})


async def delete(visit: Visit) -> Any:
    record = await visit.record()
    if (run := await visit.run()) and run.is_live:
        raise Refused("Stop this background run before you delete it.", 409)
    await keep_sources(visit.datasette, visit.actor, record.id)
    await changing.delete(visit.agent, record, visit.caller)
    return Response.json({"deleted": True})


async def edit(visit: Visit) -> Any:
    await visit.chat()
    body = await visit.fields(message=str, seq=int)
    caller, command = await visit.caller_with(body), await command_in(visit.datasette, visit.actor, body["message"])
    record, replaced = await changing.branch(visit.agent, await visit.record(), body["seq"])
    try:
        await visit.agent.send(await visit.agent.open(record), body["message"], caller, command, replaced.page)
    except Refused:
        await changing.delete(visit.agent, record, caller)
        raise
    return Response.json({"conversation_id": record.id})


async def usage(visit: Visit) -> Any:
    turns = await asyncio.to_thread(usage_by_turn, await outline(visit.agent.storage, (await visit.record()).id))
    total = sum(turns.values(), Usage())
    return Response.json({"total": vars(total), "turns": {seq: vars(spent) for seq, spent in turns.items()}})
