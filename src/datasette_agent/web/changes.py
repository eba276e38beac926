"""The page that lists changes."""

from typing import Any

from datasette import Response

from ..builtin.writing import UNDO_CHANGE, summary_of
from ..common import compact
from ..data.changes.history import Viewer, obstacle_to_undo
from ..data.changes.ledger import ledger_of
from ..runtime.events import Command
from ..settings import settings_of
from .responses import site_page
from .visit import Visit

PAGE = 50
MOST_EXAMINED = 2_000


async def page(visit: Visit) -> Any:
    datasette, viewer, owner = visit.datasette, Viewer(visit.datasette, visit.actor), await visit.owner()
    rows, cursor = [], visit.request.args.get("next") or "~"
    for _ in range(MOST_EXAMINED // PAGE):
        changes = await ledger_of(datasette).latest(cursor, PAGE)
        for change in changes:
            record = await visit.agent.log.record(change.conversation or "")
            own = record if record and record.owner == owner else None
            if await viewer.may_see(change, own.id if own else None):
                summary = await summary_of(viewer, change)
                about = {
                    "obstacle": obstacle_to_undo(change),
                    "is_undo": await ledger_of(datasette).is_reversal(change),
                }
                rows.append({"change": change, "summary": summary, "conversation": own, **about})
        cursor = changes[-1].id if len(changes) == PAGE else None
        if not cursor or len(rows) >= PAGE:
            break
    context = {"rows": rows, "next": cursor, "days": settings_of(datasette).change_history_days, "compact": compact}
    return await site_page(visit, "agent_changes.html", context)


async def undo(visit: Visit) -> Any:
    """The Undo button. It asks in the conversation that made the change if that is one's own, or in a new one."""
    form, response = await visit.form(), Response.redirect("")
    owner = await visit.owner_for(response)
    conversation = await visit.own_or_new(form.get("conversation", ""), owner)
    change = form.get("change", "")[:100]
    command = Command(UNDO_CHANGE.name, {"change_id": change or "none"})
    await visit.agent.send(conversation, f"/undo {change}", visit.caller, command)
    response.headers["Location"] = visit.datasette.urls.path(f"/-/agent/{conversation.id}")
    return response
