"""Turn the model options of `serve` and `chat`, or the keys that the user has, into the site's model."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

import click
import httpx2
import llm
from datasette_llm import LLM, ModelNotFoundError
from llm.plugins import pm

from ..common import PURPOSE, Actor, Json
from ..internals.llm import CompatibleServer
from ..runtime.events import Caller
from ..runtime.failures import Failure
from ..runtime.models import models_of
from . import DEFAULT_LOCAL_MODEL

PROVIDER_PLUGINS = {"ANTHROPIC_API_KEY": "llm-anthropic", "GEMINI_API_KEY": "llm-gemini"}
GOOD_DEFAULTS = re.compile(r"sonnet|flash-latest")  # plugins list their models oldest first


@dataclass(frozen=True)
class ModelChoice:
    model: str | None
    model_url: str | None
    model_key: str | None
    local: str | None

    @classmethod
    def take_from(cls, options: Json) -> Self:
        choice = cls(*(options.pop(name) for name in cls.__annotations__))
        if choice.local and (choice.model or choice.model_url):
            raise click.ClickException("--local cannot be combined with --model or --model-url.")
        if choice.local and not choice.local.lower().endswith(".gguf") and Path(choice.local).exists():
            options["files"] = (choice.local, *options["files"])  # `--local data.db` means the default model
            return replace(choice, local=DEFAULT_LOCAL_MODEL)
        return choice

    def start_server(self, datasette: Any) -> None:
        """Load the local model, or reach the model's server. It blocks, so that Ctrl-C can end a download."""
        if self.local:
            from .local import start_local_model

            local = start_local_model(self.local)
            server, name = CompatibleServer(local.name, local.name, local.url, local.key), local.name
            models_of(datasette).context_tokens[name] = local.prompt_tokens
        elif self.model_url:
            url = _base_url(self.model_url)
            name = self.model or _first_model(url, self.model_key)
            server = CompatibleServer(name, name, url, self.model_key)
        else:
            return
        pm.register(server)
        models_of(datasette).default = name

    async def settle(self, datasette: Any, actor: Actor) -> str | None:
        """The id of the model that will be used, if there is one."""
        models, library = models_of(datasette), LLM(datasette)
        named = None if models.default else self.model
        try:
            await library.model(models.default or named, PURPOSE, actor)
        except ModelNotFoundError:
            models.default = _from_keys(await library.models(actor, PURPOSE))
            if not models.default:
                return None
        except llm.UnknownModelError:
            pass  # explained below
        models.default = models.default or named
        try:
            chosen = (await models.open(Caller(actor))).id
        except Failure as failure:
            if named:
                raise click.ClickException(str(failure)) from None
            return None  # /sql still works, and any other message gets this error
        if named and chosen not in [model.model_id for model in await library.models(actor, PURPOSE)]:
            raise click.ClickException(f"The configuration of datasette-llm does not allow the model {chosen}.")
        return chosen


def missing_plugin_hint() -> str:
    for variable, plugin in PROVIDER_PLUGINS.items():
        if os.environ.get(variable) or plugin.removeprefix("llm-") in llm.load_keys():
            return f" To use the key that you have, install {plugin} and run `llm keys set {plugin[4:]}`."
    return ""


def _from_keys(usable: list[Any]) -> str | None:
    ids: list[str] = [model.model_id for model in usable if model.supports_tools]
    default = llm.get_async_model_aliases().get(llm.get_default_model())
    preferred = [default.model_id] if default and default.model_id in ids else []
    return next(iter([*preferred, *filter(GOOD_DEFAULTS.search, reversed(ids)), *ids]), None)


def _base_url(given: str) -> str:
    url = (given if "://" in given else f"http://{given}").rstrip("/").removesuffix("/chat/completions")
    return url if urlsplit(url).path else f"{url}/v1"


def _first_model(url: str, key: str | None) -> str:
    try:
        response = httpx2.get(f"{url}/models", headers={"Authorization": f"Bearer {key}"} if key else {}, timeout=10)
        names = [str(model["id"]) for model in response.raise_for_status().json()["data"]]
        return next(name for name in names if "embed" not in name)
    except httpx2.TransportError, httpx2.InvalidURL:
        raise click.ClickException("The server at --model-url could not be reached. Is it running?") from None
    except httpx2.HTTPStatusError as error:
        problem = f"answered {error.response.status_code} when asked for its models"
    except ValueError, KeyError, TypeError, StopIteration:
        problem = "lists no chat models"
    raise click.ClickException(f"The server at --model-url {problem}. Check the address and key, or name one with -m.")
