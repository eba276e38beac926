"""`datasette agent serve`: Datasette with a model, lasting state and a signed-in user."""

import asyncio
import secrets
import shutil
import socket
import tempfile
import threading
import webbrowser
from contextlib import suppress
from importlib import resources
from pathlib import Path
from typing import Any

import click
import uvicorn

from ..common import PLUGIN, Json
from ..internals.datasette import set_secret
from ..runtime.models import NO_MODEL
from ..storage import SqliteStorage, StorageError, Unreachable, data_folder, state_file, storage_of
from ..web.pages import sign_in_tokens
from .model_choice import ModelChoice, missing_plugin_hint
from .site import build_site, running
from .state_site import has_state_url

SUGGESTIONS = [
    "Which five countries bring in the most revenue?",
    "Who are the ten best-selling artists?",
    "How have sales changed from year to year?",
    "How many customers are in Brazil?",
]


def run(datasette_serve: click.Command, options: Json) -> None:
    choice, open_browser = ModelChoice.take_from(options), options.pop("open_browser")
    is_demo = not options["files"] and not options["immutable"]
    if is_demo:
        options["files"] = (str(_demo_database()),)
    first = [*options["files"], *options["immutable"]][0]
    if not has_state_url(options) and (state := options["internal"] or state_file(first)):
        options["internal"] = str(state)
        options["secret"] = options["secret"] or _lasting_secret(Path(state))
    if options["get"]:
        click.get_current_context().invoke(datasette_serve, **options)
        return
    datasette = build_site(datasette_serve, options)
    datasette.root_enabled = True
    if is_demo:
        datasette.config.setdefault("plugins", {}).setdefault(PLUGIN, {}).setdefault("suggestions", SUGGESTIONS)
    choice.start_server(datasette)
    with suppress(KeyboardInterrupt):
        asyncio.run(_serve(datasette, choice, options, open_browser))


def _demo_database() -> Path:
    """A copy of Chinook that the user is free to change."""
    copy = (data_folder() if state_file("chinook.db") else Path(tempfile.mkdtemp())) / "chinook.db"
    if not copy.exists():
        with resources.as_file(resources.files("datasette_agent") / "demo/chinook.db") as original:
            shutil.copyfile(original, copy.with_suffix(".part")).replace(copy)
    return copy


def _lasting_secret(state: Path) -> str:
    """So that the user stays signed in across restarts."""

    async def read() -> str:
        storage = SqliteStorage(state)
        try:
            return await storage.secret("datasette")
        finally:
            await storage.close()

    try:
        return asyncio.run(read())
    except StorageError as error:
        raise click.ClickException(f"{error} ({state})") from None


async def _share_secret(datasette: Any) -> bool:
    """So that whoever signs in on one replica is signed in on all."""
    with suppress(Unreachable):
        set_secret(datasette, await storage_of(datasette).secret("datasette"))
        return True
    return False


async def _share_secret_later(datasette: Any) -> None:
    while not await _share_secret(datasette):  # noqa: ASYNC110
        await asyncio.sleep(0.5)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    is_default = click.get_current_context().get_parameter_source("port") is click.core.ParameterSource.DEFAULT
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        if is_default and port:
            return _listen(host, 0)
        raise click.ClickException(f"Cannot listen on {host}:{port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # asyncio sets this only on sockets that it made
    return listener


async def _serve(datasette: Any, choice: ModelChoice, options: Json, open_browser: bool) -> None:
    async with running(datasette):
        if storage_of(datasette).shared and not options["secret"] and not await _share_secret(datasette):
            datasette.add_background_task(_share_secret_later, name="datasette-agent-secret")
        model = await choice.settle(datasette, {"id": "root"})
        click.echo(f"Model: {model}" if model else NO_MODEL + missing_plugin_hint())
        sign_in_tokens(datasette).append(token := secrets.token_hex(24))
        link, sockets = datasette.urls.path(f"/-/agent/sign-in?token={token}"), None
        if not options["uds"]:
            sockets = [_listen(options["host"], options["port"])]
            host: str = options["host"]
            host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
            address = f"{f'[{host}]' if ':' in host else host}:{sockets[0].getsockname()[1]}"
            link = f"{'https' if options['ssl_certfile'] else 'http'}://{address}{link}"
            if open_browser:
                threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
        click.echo(f"Sign in and chat (this link works once; Ctrl-C stops the server):\n{link}")
        passed = {name: options[name] for name in ("uds", "ssl_keyfile", "ssl_certfile")}
        # A running turn need not finish before we stop: it goes on at the next start.
        config = uvicorn.Config(
            datasette.app(), lifespan="on", log_level="warning", timeout_graceful_shutdown=1, **passed
        )
        await uvicorn.Server(config).serve(sockets)
