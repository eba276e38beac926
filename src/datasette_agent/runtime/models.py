"""Find the model for a caller, through datasette-llm."""

import asyncio
import logging
import time
from contextlib import suppress
from typing import Any

import httpx2
import llm
from datasette_llm import LLM, ModelNotFoundError

from ..common import PURPOSE, Actor, did_you_mean, per_instance
from ..internals.llm import client_identity, key_of, own_model, speaks_chat_completions, wrapped_model
from ..settings import settings_of
from .chat_completions import connect
from .events import Caller
from .failures import Failure
from .model import Model

KEPT_CLIENTS = 64
KEPT_SECONDS = 10
NOT_YOURS = "The model {:.100} is not one that you may use."
NO_MODEL = (
    "No model is set up. Start with `datasette agent serve --local` (no key needed), with `--model-url URL` for "
    "Ollama, llama.cpp or vLLM, or with `-m MODEL` after `llm keys set openai`; or set "
    "`plugins.datasette-llm.default_model`. Until then, a message that starts with /sql runs SQL."
)

logger = logging.getLogger(__name__)


class Models:
    def __init__(self, datasette: Any) -> None:
        self.default: str | None = None  # the command line's choice, which beats the configuration
        self.context_tokens: dict[str, int] = {}  # limits that are known, by model
        self._datasette = datasette
        self._loading: asyncio.Future[Any] | None = None
        self._found: dict[str, tuple[Any, float]] = {}  # each model, and until when
        self._clients: dict[str, asyncio.Future[Any]] = {}

    async def load_plugins(self) -> None:
        """Once, and off the event loop: llm's plugins are slow to import."""
        self._loading = self._loading or asyncio.get_running_loop().run_in_executor(None, llm.get_async_models)
        await asyncio.wait([self._loading])  # an error in one shows when a model is opened

    async def choices(self, actor: Actor) -> list[str]:
        """What an actor may pick: the site's default, and those that are allowed. `LLM.model` would give any."""
        await self.load_plugins()
        library, found = LLM(self._datasette), []
        try:
            with suppress(ModelNotFoundError, llm.UnknownModelError):
                found.append(own_model(await wrapped_model(self._datasette, self._look_up, self.default, actor)))
            found += await library.models(actor, PURPOSE)
        except Exception:  # a plugin's hook; the page has more to offer than models
            logger.exception("The models could not be listed")
        usable = (model.model_id for model in found if model.supports_tools)
        return list(dict.fromkeys(usable))

    async def open(self, caller: Caller) -> Model:
        await self.load_plugins()
        if caller.model not in (None, "", self.default) and caller.model not in await self.choices(caller.actor):
            raise Failure(NOT_YOURS.format(caller.model))
        try:
            wrapped = await wrapped_model(self._datasette, self._look_up, caller.model or self.default, caller.actor)
        except ModelNotFoundError:
            raise Failure(NO_MODEL) from None
        except llm.UnknownModelError as error:
            name = str(error.args[0]).rpartition(": ")[2]
            hint = did_you_mean(name, llm.get_async_model_aliases())
            raise Failure(f"Unknown model: {name}.{hint} `llm models` lists those that are installed.") from None
        except Exception as error:
            logger.exception("The model could not be opened")
            raise Failure(
                f"The model could not be opened ({type(error).__name__}). The server's log has more."
            ) from None
        model, key = own_model(wrapped), key_of(wrapped)
        if not model.supports_tools:
            raise Failure(f"The model {model.model_id} cannot call tools, which the agent needs. Choose another.")
        if model.needs_key and not key:
            variable = f", or set {model.key_env_var}" if model.key_env_var else ""
            raise Failure(
                f"The model {model.model_id} needs an API key. Run `llm keys set {model.needs_key}`{variable}."
            )
        return Model(wrapped, model, await self._client(model, key), settings_of(self._datasette).model_seconds)

    async def close(self) -> None:
        while self._clients:
            client = await self._clients.popitem()[1]
            await (client.aclose() if isinstance(client, httpx2.AsyncClient) else client.close())

    async def _look_up(self, name: str) -> Any:
        """For each look-up llm has every plugin list its models again, and some ask a server for them."""
        if name not in self._found or self._found[name][1] < time.monotonic():
            self._found[name] = await asyncio.to_thread(llm.get_async_model, name), time.monotonic() + KEPT_SECONDS
        return self._found[name][0]

    async def _client(self, model: Any, key: str | None) -> Any:
        """One client for each endpoint and key: a new one costs 30 ms for its TLS context, and a new connection."""

        def build() -> Any:
            if speaks_chat_completions(model):
                return connect(model, key)
            client = model.get_client(key, async_=True)
            client.max_retries, client.timeout = 0, None  # the loop retries, and the caller keeps the time
            return client

        if (identity := client_identity(model, key)) is None:
            return None
        if identity not in self._clients:
            if len(self._clients) >= KEPT_CLIENTS:
                del self._clients[next(iter(self._clients))]
            self._clients[identity] = asyncio.get_running_loop().run_in_executor(None, build)
        try:
            return await asyncio.shield(self._clients[identity])
        except Exception:
            self._clients.pop(identity, None)
            raise


models_of = per_instance(Models)
