"""The private and undocumented names of llm and datasette-llm."""

import copy
import importlib
from collections.abc import Awaitable, Callable
from typing import Any

import llm
from datasette_llm import LLM, WrappedAsyncModel

from ..common import PURPOSE, Actor, Json


def _openai_models() -> Any:
    """On first use, since it takes half a second to import."""
    return importlib.import_module("llm.default_plugins.openai_models")


async def wrapped_model(
    datasette: Any, look_up: Callable[[str], Awaitable[Any]], model_id: str | None, actor: Actor
) -> Any:
    """As `LLM.model`, with its hooks for defaults and keys, but the caller may remember what `look_up` finds."""
    library = LLM(datasette)
    name = await library._resolve_model_id(model_id, PURPOSE, actor)
    key = await library.get_key_for_model(model := await look_up(name), actor, purpose=PURPOSE)
    options = library._get_options_for_model(name, PURPOSE)
    return WrappedAsyncModel(model, datasette, purpose=PURPOSE, key=key, actor=actor, options=options)


def own_model(wrapped: Any) -> Any:
    """The llm model inside datasette-llm's wrapper, as a copy whose methods we may replace."""
    wrapped._model = copy.copy(wrapped._model)
    return wrapped._model


def key_of(wrapped: Any) -> str | None:
    key: str | None = wrapped._key or wrapped._model.key
    return key


def configured_options(wrapped: Any) -> Json:
    options: Json = wrapped._options
    return options


def client_identity(model: Any, key: str | None) -> str | None:
    """Equal for models that can share an OpenAI client; None for models of other kinds."""
    if not isinstance(model, _openai_models()._Shared):
        return None
    return repr((type(model), model.can_stream, model.api_base, model.api_version, model.headers, model.key, key))


def speaks_chat_completions(model: Any) -> bool:
    return type(model) is _openai_models().AsyncChat and model.can_stream


def chat_completions_address(model: Any, key: str | None) -> tuple[str, dict[str, str]]:
    """The base URL and the headers. Only a model with no address of its own takes any from the environment."""
    if model.api_base:
        url, given = model.api_base, {"Authorization": model.needs_key and f"Bearer {model.get_key(key)}"}
        given |= model.headers or {}
    else:
        with model.get_client(key) as client:
            url, given = client.base_url, client.auth_headers | client.default_headers
    headers = {name.lower(): value for name, value in given.items() if value and isinstance(value, str)}
    return str(url), headers | {"content-type": "application/json"}


def chat_completions_body(model: Any, prompt: llm.Prompt) -> Json:
    request = {"model": model.model_name or model.model_id, "messages": model.build_messages(prompt, None)}
    return {**request, "stream": True, **model.build_kwargs(prompt, True)}


async def end_chain(response: llm.AsyncResponse) -> None:
    """Make a chain end in the ordinary way after this response, so that spending plugins settle their charge."""
    (await response.tool_calls()).clear()


class CompatibleServer:
    """An llm plugin for one model of an OpenAI-compatible server. That server never gets the user's OpenAI key."""

    def __init__(self, model_id: str, name: str, url: str, key: str | None) -> None:
        self._model_id, self._key = model_id, key
        self._options = {"model_name": name, "api_base": url, "supports_tools": True}

    @llm.hookimpl(trylast=True)  # of two models with one id, llm keeps the later
    def register_models(self, register: Callable[..., None]) -> None:
        # Where another plugin uses this model, the OpenAI client would fill these two from the environment.
        headers = dict.fromkeys(("OpenAI-Organization", "OpenAI-Project"), "")
        headers |= {"Authorization": f"Bearer {self._key}"} if self._key else {}
        kinds = _openai_models().Chat, _openai_models().AsyncChat
        pair: list[Any] = [kind(self._model_id, headers=headers, **self._options) for kind in kinds]
        for model in pair:
            model.needs_key, model.key = None, self._key
        register(*pair)
