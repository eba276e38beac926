"""Every route under /-/agent. Other paths there are left to plugins."""

from collections.abc import Awaitable, Callable
from typing import Any

from datasette import Forbidden, Response
from datasette.utils.asgi import Base400
from datasette.views.base import DatasetteError

from ..common import CHAT, actor_id
from ..data.errors import DataError
from ..edit import EditError, NotFound
from ..runtime.agent import Refused
from ..storage import StorageError
from . import api, changes, documents, exports, pages
from .visit import Visit

View = Callable[[Visit], Awaitable[Any]]

ROUTES: list[tuple[str, str, View]] = [
    ("GET", "", pages.index),
    ("GET", "/sign-in", pages.sign_in),
    ("GET", "/changes", changes.page),
    ("POST", "/changes/undo", changes.undo),
    ("GET", "/{id}", pages.conversation),
    ("GET", "/{id}/markdown", exports.markdown),
    ("GET", "/{id}/csv/{seq}", exports.csv),
    ("POST", "/api/conversations", api.create),
    ("GET", "/api/history", api.history),
    ("POST", "/{id}/stream", api.stream),
    ("POST", "/{id}/stop", api.stop),
    ("POST", "/{id}/retry", api.retry),
    ("POST", "/{id}/save-query", api.save_query),
    ("GET", "/{id}/poll", api.poll),
    ("GET", "/{id}/events", api.events),
    ("GET", "/{id}/earlier", api.earlier),
    ("POST", "/{id}/question/{request}", api.answer),
    ("POST", "/{id}/task/{request}/claim", api.claim_task),
    ("POST", "/{id}/task/{request}/complete", api.complete_task),
    ("POST", "/{id}/task/{request}/cancel", api.cancel_task),
    ("POST", "/{id}/resume", api.resume),
    ("GET", "/documents", documents.listing),
    ("GET", "/documents/from-query", documents.from_query),
    ("GET", "/documents/{document}", pages.document),
    ("GET", "/documents/{document}/download", documents.download),
    ("GET", "/documents/{document}/image", documents.image),
    ("GET", "/api/documents/{document}", documents.read),
    ("GET", "/api/documents/{document}/versions", documents.versions),
    ("POST", "/api/documents/{document}/save", documents.save),
    ("POST", "/api/documents/{document}/restore", documents.restore),
    ("POST", "/api/documents/{document}/run", documents.run),
    ("POST", "/api/documents/{document}/store", documents.store),
]
_PARAMETERS = {"id": "[0-9A-Za-z]{26}", "document": "[0-9A-Za-z]{26}", "request": "[^/]+", "seq": "[0-9]{1,15}"}


def routes() -> list[tuple[str, Callable[..., Awaitable[Any]]]]:
    groups = {name: f"(?P<{name}>{pattern})" for name, pattern in _PARAMETERS.items()}
    return [(f"^/-/agent{path.format_map(groups)}$", _guarded(method, view)) for method, path, view in ROUTES]


def _guarded(method: str, view: View) -> Callable[..., Awaitable[Any]]:
    async def route(datasette: Any, request: Any) -> Any:
        if request.method.replace("HEAD", "GET") != method:
            return Response.json({"error": f"Use {method}."}, status=405, headers={"allow": method})
        if view is not pages.sign_in and not await datasette.allowed(action=CHAT, actor=request.actor):
            raise Forbidden(_how_to_grant(actor_id(request.actor)))
        try:
            return await view(Visit(datasette, request))
        except (Refused, Base400, DataError, EditError, NotFound, StorageError) as error:
            message = "There is no such document or version." if isinstance(error, NotFound) else str(error)
            status = getattr(error, "status", {StorageError: 503, NotFound: 404}.get(type(error), 400))
            if view.__module__ != api.__name__ and "/-/agent/api/" not in request.path:
                raise DatasetteError(message, status=status) from None
            return Response.json({"error": message, **getattr(error, "details", {})}, status=status)

    return route


def _how_to_grant(actor: str | None) -> str:
    return (
        f"The agent needs the {CHAT} permission, which {actor or 'an anonymous visitor'} does not have. "
        "Sign in with the link that `datasette agent serve` or `datasette --root` prints, or grant it in "
        f"datasette.yaml: permissions: {{{CHAT}: {{id: {actor or 'NAME'}}}}}"
    )
