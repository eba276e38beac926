"""The routes that share something, and the page that a reader gets."""

from typing import Any

from datasette import Forbidden, Response
from markupsafe import Markup

from ..builtin.results import render
from ..builtin.sharing.links import links_of
from ..builtin.sharing.sources import document_with_id, may_read, sources_of
from ..common import actor_id
from ..runtime.refused import Refused
from . import standalone
from .documents import document_html, own_document
from .transcript import conversation_html
from .visit import Visit

_PRIVATE = {"cache-control": "private, no-store", "referrer-policy": "no-referrer", "x-robots-tag": "noindex"}


async def _own_subject(visit: Visit) -> str:
    return (await (own_document(visit) if "document" in visit.path else visit.record())).id


async def status(visit: Visit) -> Any:
    subject, datasette = await _own_subject(visit), visit.datasette
    link = await links_of(datasette).to(subject)
    return Response.json(
        {
            "url": link and datasette.urls.path(f"/-/agent/shared/{link.token}"),
            "tables": sorted(await sources_of(datasette, visit.actor, subject)),
        }
    )


async def change(visit: Visit) -> Any:
    subject, links = await _own_subject(visit), links_of(visit.datasette)
    is_wanted = (await visit.fields(shared=bool))["shared"]
    await (links.share(subject, visit.actor) if is_wanted else links.take_back(subject))
    return await status(visit)


async def page(visit: Visit) -> Any:
    """Rendered here, without any plugin's HTML: its scripts would run with the reader's rights."""
    datasette = visit.datasette
    if not (link := await links_of(datasette).at(visit.path["token"])):
        raise Refused("Nothing is shared at this address. Its owner may have taken it back.", 404)
    # The content is read first, so that the check covers at least what is shown.
    if document := await document_with_id(datasette, link.subject):
        title, body = document.title, await document_html(visit, document)
    elif record := await visit.agent.log.record(link.subject):
        title, body = record.title or "Conversation", await conversation_html(visit, record)
    else:
        raise Refused("What was shared here has been deleted.", 404)
    if not await may_read(datasette, visit.actor, await sources_of(datasette, link.actor, link.subject)):
        advice = "" if visit.actor else " Sign in first."
        raise Forbidden(f"This draws on tables that you may not view.{advice}")
    banner = Markup(render("agent_shared.html", by=actor_id(link.actor), home=datasette.urls.instance()))
    return Response.html(standalone.page(title, banner + body), headers=_PRIVATE)
