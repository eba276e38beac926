"""The routes of background runs."""

from typing import Any

from datasette import Response

from ..builtin.runs.records import Run
from ..builtin.services import supervisor_of
from ..common import Json, actor_id
from ..runtime.refused import Refused
from .visit import Visit


def _is_root(visit: Visit) -> bool:
    return visit.datasette.root_enabled and actor_id(visit.actor) == "root"


async def _find(visit: Visit, *, root_may: bool = False) -> Run:
    if not (run := await supervisor_of(visit.datasette).runs.find(visit.path["run"])):
        raise Refused("There is no such background agent.", 404)
    if run.owner != await visit.owner() and not (root_may and _is_root(visit)):
        raise Refused("This background agent belongs to someone else.", 403)
    return run


async def launch(visit: Visit) -> Any:
    body, response = await visit.fields(goal=str), Response.json({})
    owner, may_ask = await visit.owner_for(response), body.get("may_ask") is True
    run = await supervisor_of(visit.datasette).launch(owner, visit.actor, body["goal"], may_ask=may_ask)
    response.body = Response.json(await supervisor_of(visit.datasette).described(run, run.receipt())).body
    return response


async def read(visit: Visit) -> Any:
    run = await _find(visit)
    return Response.json(await supervisor_of(visit.datasette).described(run, run.public()))


async def cancel(visit: Visit) -> Any:
    before = await _find(visit, root_may=True)
    run = await supervisor_of(visit.datasette).cancel(before, visit.caller) if before.is_live else before
    return Response.json(
        {"agent_id": run.id, "status": run.status, "cancelled": before.is_live and run.status == "cancelled"}
    )


async def listing(visit: Visit) -> Any:
    runs, owner = supervisor_of(visit.datasette).runs, await visit.owner()
    # Root may stop anyone's run, and may not read it.
    others: list[Json] = [
        {"id": run.id, "actor_id": run.actor_id, "status": run.status, "created_at": run.created_at}
        for run in (await runs.live() if _is_root(visit) else [])
        if run.owner != owner
    ]
    mine = await runs.owned_by(owner)
    own = [run.public() | {"goal": run.goal[:500]} for run in mine]
    return Response.json({"runs": own, "others": others, "delay": await supervisor_of(visit.datasette).delay(*mine)})
