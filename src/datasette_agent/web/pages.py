"""The HTML pages."""

import functools
import secrets
from importlib import resources
from typing import Any

from datasette import Response
from datasette.events import LoginEvent
from jinja2.utils import htmlsafe_json_dumps

from ..builtin.page_context import page_at
from ..builtin.services import supervisor_of
from ..common import BACKGROUND, CHAT, Json, actor_id, per_instance
from ..data.access import permitted_databases, queryable
from ..data.errors import DataError
from ..runtime.failures import Failure
from ..runtime.models import NO_MODEL, models_of
from ..runtime.refused import Refused
from ..settings import settings_of
from .api import entries_page
from .conversations import listed
from .documents import own_document
from .explorer import own_report
from .feed import shown_page
from .responses import site_page
from .visit import Visit


@per_instance
def sign_in_tokens(datasette: Any) -> list[str]:
    """Each signs in once, as root. Only `datasette agent serve` adds one."""
    return []


async def sign_in(visit: Visit) -> Any:
    tokens, given = sign_in_tokens(visit.datasette), (visit.request.args.get("token") or "").encode()
    response = Response.redirect(visit.datasette.urls.path("/-/agent"))
    if any(secrets.compare_digest(token.encode(), given) for token in tokens):
        tokens.clear()
        visit.datasette.set_actor_cookie(response, {"id": "root"})
        await visit.datasette.track_event(LoginEvent(actor={"id": "root"}))
    elif actor_id(visit.actor) != "root":
        raise Refused("This link works only once. Restart `datasette agent serve` for a new one.", 403)
    return response


async def index(visit: Visit) -> Any:
    try:
        page = await page_at(visit.datasette, visit.actor, visit.request.args.get("page") or "")
    except DataError as error:
        return await _page(visit, "chat", None, {"problem": str(error)})
    return await _page(visit, "chat", None, {"page": shown_page(page)})


async def conversation(visit: Visit) -> Any:
    record = await visit.record()
    chat = {"id": record.id, "entries": await entries_page(visit), "isRun": bool(record.is_run)}
    return await _page(visit, "chat", record.title, chat)


async def document(visit: Visit) -> Any:
    return await _page(visit, "document", (await own_document(visit)).title)


async def report(visit: Visit) -> Any:
    await own_report(visit)
    return await document(visit)


async def background(visit: Visit) -> Any:
    return await _page(visit, "runs", "Background agents")


async def _model(visit: Visit) -> Json:
    try:
        return {"id": (await models_of(visit.datasette).open(visit.caller)).id, "problem": None}
    except Failure as failure:
        return {"id": None, "problem": None if str(failure) == NO_MODEL else str(failure)}


async def _page(visit: Visit, view: str, title: str | None, chat: Json | None = None) -> Any:
    datasette, databases = visit.datasette, await queryable(visit.datasette, visit.actor)
    names = sorted(databases, key=lambda name: name == "_memory")
    storable = (await permitted_databases(datasette, visit.actor, "store-query"))["store-query"]
    may = await datasette.allowed_many(actions=[CHAT, BACKGROUND], actor=visit.actor)
    boot = {
        "root": datasette.urls.path("/-/agent"),
        "view": view,
        "chat": {"id": None, "title": title, "entries": []} | (chat or {}),
        "document": visit.path.get("document"),
        "may": {"chat": may[CHAT], "background": may[CHAT] and may[BACKGROUND]},
        "waiting": await supervisor_of(datasette).runs.waiting_for(await visit.owner()),
        "history": await listed(visit),
        "model": await _model(visit),
        "models": await models_of(datasette).choices(visit.actor),
        "databases": names,
        "firstTable": next((t.name for name in names[:1] for t in databases[name].listed if t.kind == "table"), None),
        "storable": sorted(storable & databases.keys()),
        "suggestions": settings_of(datasette).suggestions,
        "temporary": visit.agent.storage.is_temporary,
    }
    return await site_page(visit, "agent.html", {"boot": boot, "chat_title": title})


@functools.cache
def _jump_bundle() -> str:
    return (resources.files("datasette_agent") / "static/jump.js").read_text("utf-8")


def jump_script(datasette: Any) -> str:
    """Adds the agent to the "/" menu. It is inline, so that ordinary pages make no further request."""
    return f"{{const AGENT_ROOT = {htmlsafe_json_dumps(datasette.urls.path('/-/agent'))};\n{_jump_bundle()}}}"
