"""Every route under /-/agent. Other paths there are left to plugins."""

from collections.abc import Awaitable, Callable
from typing import Any

from datasette import Forbidden, Response
from datasette.utils.asgi import Base400
from datasette.views.base import DatasetteError

from ..common import BACKGROUND, CHAT, EXPLORE, actor_id
from ..data.errors import DataError
from ..edit import EditError, NotFound
from ..runtime.log import Deleted
from ..runtime.refused import Refused
from ..storage import StorageError
from . import api, changes, conversations, documents, explorer, exports, pages, results, runs, sharing, uploads
from .visit import Visit

View = Callable[[Visit], Awaitable[Any]]

# These fail with Datasette's error page, and the others with JSON.
_PAGES: list[tuple[str, str, View]] = [
    ("GET", "", pages.index),
    ("GET", "/sign-in", pages.sign_in),
    ("GET", "/changes", changes.page),
    ("POST", "/changes/undo", changes.undo),
    ("GET", "/{id}", pages.conversation),
    ("GET", "/{id}/markdown", exports.markdown),
    ("GET", "/{id}/html", exports.html),
    ("GET", "/shared/{token}", sharing.page),
    ("GET", "/documents", documents.listing),
    ("GET", "/documents/from-query", documents.from_query),
    ("GET", "/documents/{document}", pages.document),
    ("GET", "/documents/{document}/download", documents.download),
    ("GET", "/documents/{document}/html", documents.html),
    ("GET", "/documents/{document}/csv", documents.csv),
    ("GET", "/documents/{document}/image", documents.image),
    ("GET", "/background", pages.background),
    ("GET", "/explore/report/{document}", pages.report),
    ("GET", "/explore/report/{document}.{format}", explorer.export),
    ("GET", "/explore/{database}", explorer.form),
    ("GET", "/explore/{database}/{table}", explorer.form),
    ("POST", "/explore", explorer.start_from_form),
    ("GET", "/{id}/csv/{seq}", results.csv),
]
_API: list[tuple[str, str, View]] = [
    ("POST", "/api/conversations", api.create),
    ("GET", "/api/models", api.models),
    ("GET", "/api/tables", api.tables),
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
    ("GET", "/api/history", conversations.history),
    ("GET", "/api/search", conversations.find),
    ("GET", "/{id}/usage", conversations.usage),
    ("POST", "/{id}/rename", conversations.rename),
    ("POST", "/{id}/edit", conversations.edit),
    ("POST", "/{id}/delete", conversations.delete),
    ("GET", "/{id}/rows/{seq}", results.rows),
    ("GET", "/{id}/keys/{seq}", results.keys),
    ("POST", "/{id}/edit-sql/{seq}", results.edit_sql),
    ("POST", "/{id}/chart/{seq}", results.chosen_chart),
    ("POST", "/api/chart", results.chart_block),
    ("GET", "/api/uploads/check", uploads.check),
    ("POST", "/{id}/upload", uploads.upload),
    ("POST", "/{id}/import", uploads.start_import),
    ("GET", "/{id}/sharing", sharing.status),
    ("POST", "/{id}/share", sharing.change),
    ("GET", "/api/documents/{document}/sharing", sharing.status),
    ("POST", "/api/documents/{document}/share", sharing.change),
    ("GET", "/api/documents/{document}", documents.read),
    ("GET", "/api/documents/{document}/versions", documents.versions),
    ("POST", "/api/documents/{document}/save", documents.save),
    ("POST", "/api/documents/{document}/restore", documents.restore),
    ("POST", "/api/documents/{document}/rename", documents.rename),
    ("POST", "/api/documents/{document}/delete", documents.delete),
    ("POST", "/api/documents/{document}/run", documents.run),
    ("POST", "/api/documents/{document}/store", documents.store),
    ("GET", "/api/runs", runs.listing),
    ("POST", "/api/background", runs.launch),
    ("GET", "/api/background/{run}", runs.read),
    ("POST", "/api/background/{run}/cancel", runs.cancel),
    ("POST", "/api/explore", explorer.start),
    ("GET", "/api/explore/{document}", explorer.read),
    ("POST", "/api/explore/{document}/stop", explorer.stop),
    ("GET", "/api/explore/{document}/queries/{seq}", explorer.citation),
    ("POST", "/api/explore/{document}/queries/{seq}/run", explorer.run_again),
]
ROUTES = _PAGES + _API
_PARAMETERS = {
    **dict.fromkeys(("id", "document", "run"), "[0-9A-Za-z]{26}"),
    **dict.fromkeys(("request", "database", "table"), "[^/]+"),
    "seq": "[0-9]{1,15}",
    "token": "[0-9a-f]{32}",
    "format": "md|html",
}


def routes() -> list[tuple[str, Callable[..., Awaitable[Any]]]]:
    groups = {name: f"(?P<{name}>{pattern})" for name, pattern in _PARAMETERS.items()}
    return [(f"^/-/agent{path.format_map(groups)}$", _guarded(method, path, view)) for method, path, view in ROUTES]


def _needed(path: str) -> list[list[str]]:
    """The permissions of a route: one from each list."""
    if path in ("/sign-in", "/shared/{token}"):
        return []
    if path.startswith(("/explore", "/api/explore")):
        return [[EXPLORE]]
    if path.startswith(("/background", "/api/background", "/api/runs")):
        return [[CHAT], [BACKGROUND]]
    is_for_reports = path == "/api/chart" or ("{document}" in path and not path.endswith(("/run", "/store", "/csv")))
    return [[CHAT, EXPLORE] if is_for_reports else [CHAT]]


def _guarded(method: str, path: str, view: View) -> Callable[..., Awaitable[Any]]:
    needed = _needed(path)
    is_page = (method, path, view) in _PAGES

    async def route(datasette: Any, request: Any) -> Any:
        if request.method.replace("HEAD", "GET") != method:
            return Response.json({"error": f"Use {method}."}, status=405, headers={"allow": method})
        for actions in needed:
            if not any((await datasette.allowed_many(actions=actions, actor=request.actor)).values()):
                raise Forbidden(_how_to_grant(actions[0], actor_id(request.actor)))
        try:
            return await view(Visit(datasette, request))
        except (Refused, Base400, DataError, EditError, NotFound, Deleted, StorageError) as error:
            message = "There is no such document or version." if isinstance(error, NotFound) else str(error)
            status = getattr(error, "status", 404 if isinstance(error, NotFound) else 400)
            if is_page:
                raise DatasetteError(message, status=status) from None
            return Response.json({"error": message, **getattr(error, "details", {})}, status=status)

    return route


def _how_to_grant(action: str, actor: str | None) -> str:
    return (
        f"This needs the {action} permission, which {actor or 'an anonymous visitor'} does not have. "
        "Sign in with the link that `datasette agent serve` or `datasette --root` prints, or grant it in "
        f"datasette.yaml: permissions: {{{action}: {{id: {actor or 'NAME'}}}}}"
    )
