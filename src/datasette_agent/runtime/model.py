"""One call to a model. It always ends its datasette-llm chain in the ordinary way, also when it fails or is stopped:
any other end leaves a spending plugin's reservation open, which locks the user out, or rolls its charge back.
"""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Callable
from typing import Any, Literal

import llm
from llm.parts import StreamEvent

from ..common import TOO_DEEP, Json, encodable_json, is_too_deep
from ..internals.llm import configured_options, end_chain, key_of, speaks_chat_completions
from .chat_completions import stream_reply
from .events import Chunk, Replied
from .failures import Failure, explain
from .history import BYTES_PER_TOKEN
from .prices import cost_of
from .telemetry import traced
from .usage import tokens_in

LONGEST_REPLY = 1_000_000
_CHUNKS: dict[str, Literal["text", "reasoning", "call", "arguments"]] = {
    "text": "text",
    "reasoning": "reasoning",
    "tool_call_name": "call",
    "tool_call_args": "arguments",
}
_TRUNCATED = {"length", "max_tokens", "MAX_TOKENS", "model_context_window_exceeded"}
_unsettled: set[asyncio.Task[Replied]] = set()  # the loop keeps only weak references to tasks


class Model:
    def __init__(self, wrapped: Any, model: Any, client: Any, patience: float) -> None:
        self.id: str = model.model_id
        self.wrapped = wrapped
        self.patience = patience
        self.model = model
        self.execute: Callable[..., AsyncIterator[Any]] = model.execute
        if speaks_chat_completions(model):
            self.execute = lambda prompt, response, **_: stream_reply(model, client, prompt, response)
        elif client:
            model.get_client = lambda *args, **kwargs: client

    async def reply(
        self, messages: list[llm.Message], size: int, tools: list[llm.Tool], publish: Callable[[Chunk], None]
    ) -> Replied:
        """Raises `Failure`. `size` is the prompt's size in bytes, for charging a call that ends without a count."""
        with traced("chat", self.id, {"gen_ai.request.model": self.id}) as span:
            attempt = _Attempt(self, size, publish)
            task = asyncio.create_task(attempt.run(messages, tools))
            _unsettled.add(task)
            task.add_done_callback(_forget)
            try:
                await asyncio.wait([task])  # unlike a shield, it logs nothing of how a stopped call ends
            except asyncio.CancelledError:
                attempt.stop()
                await asyncio.wait([task], timeout=0.5)
                raise
            tokens = tokens_in((reply := task.result()).usage)
            span.set_attribute("gen_ai.usage.input_tokens", tokens.input)
            span.set_attribute("gen_ai.usage.cache_read.input_tokens", tokens.cache_read)
            span.set_attribute("gen_ai.usage.output_tokens", tokens.output)
            return reply


def _forget(task: asyncio.Task[Replied]) -> None:
    _unsettled.discard(task)
    if not task.cancelled():
        task.exception()  # after a Stop nobody else reads it


class _Attempt:
    def __init__(self, model: Model, size: int, publish: Callable[[Chunk], None]) -> None:
        self._model, self._size, self._publish = model, size, publish
        self._error: BaseException | None = None
        self._received = 0
        self._stopped = False
        self._timeout: asyncio.Timeout | None = None

    def stop(self) -> None:
        self._stopped = True
        if self._timeout and not self._timeout.expired():
            self._timeout.reschedule(0)

    async def run(self, messages: list[llm.Message], tools: list[llm.Tool]) -> Replied:
        model, wrapped, started = self._model.model, self._model.wrapped, time.monotonic()
        model.execute = self._execute
        prompt = ""
        if messages[-1].role == "user":  # plugins that audit prompts see only this argument
            messages, prompt = messages[:-1], "".join(getattr(part, "text", "") for part in messages[-1].parts)
        cache = "cache" in model.Options.model_fields and "cache" not in configured_options(wrapped)
        options = {"cache": True} if cache else {}
        replies: list[Json] = []
        try:
            chain = wrapped.chain(prompt, messages=messages, tools=tools, stream=model.can_stream, options=options)
            async for response in chain.responses():
                async for event in response.astream_events():
                    if event.chunk and event.type in _CHUNKS and not event.server_executed and not self._stopped:
                        self._publish(Chunk(_CHUNKS[event.type], event.chunk, event.tool_call_id))
                replies = [dict(message.to_dict()) for message in await response.messages()]
                await end_chain(response)
        except Exception as error:
            self._error = error
        # A provider's library may raise on malformed arguments. The call is there all the same, to be answered.
        malformed = any("_raw" in str(call["arguments"]) for call in Replied(replies).calls)
        if self._error and not (malformed and isinstance(self._error, json.JSONDecodeError)):
            raise explain(self._error, key_of(wrapped), streamed=self._received > 0)
        usage = {"input": response.input_tokens, "output": response.output_tokens, "details": response.token_details}
        milliseconds = round((time.monotonic() - started) * 1000)
        reply = Replied(_cleaned(replies), self._model.id, usage, milliseconds, cost=await cost_of(model, usage))
        _check_complete(reply, response.response_json or {})
        return reply

    async def _execute(self, prompt: llm.Prompt, *, response: llm.AsyncResponse, **more: Any) -> AsyncIterator[Any]:
        if self._stopped:
            return
        loop, patience = asyncio.get_running_loop(), self._model.patience
        try:
            async with asyncio.timeout(patience) as self._timeout:
                heard = loop.time()
                async for event in self._model.execute(prompt, response=response, **more):
                    self._received += len(event.chunk if isinstance(event, StreamEvent) else event)
                    if self._received > LONGEST_REPLY:
                        raise Failure(f"The model's reply ran past the limit of {LONGEST_REPLY:,} characters.")
                    if loop.time() - heard > patience / 100 and not self._stopped:
                        heard = loop.time()
                        self._timeout.reschedule(heard + patience)
                    yield event
        except TimeoutError:
            self._error = Failure(f"The model said nothing for {patience:g} s (the model_seconds setting).")
        except Exception as error:
            self._error = error
        finally:
            self._timeout = None
        if self._error and response.input_tokens is None:
            # The provider bills for work that was begun, and a Stop must not be a way around spending limits.
            sizes = (self._size, self._received) if self._received or self._stopped else (0, 0)
            response.set_usage(input=round(sizes[0] / BYTES_PER_TOKEN), output=round(sizes[1] / BYTES_PER_TOKEN))


def _cleaned(messages: list[Json]) -> list[Json]:
    for part in (part for message in messages for part in message["parts"]):
        if part["type"] == "tool_call" and is_too_deep(part["arguments"]):
            part["arguments"] = {"_raw": f"They are {TOO_DEEP}."}
        elif part["type"] == "tool_call" and not isinstance(part["arguments"], dict):
            part["arguments"] = {} if part["arguments"] is None else {"_raw": json.dumps(part["arguments"])}
    return encodable_json(messages)


def _check_complete(reply: Replied, raw: Json) -> None:
    choices = raw.get("choices") or raw.get("candidates") or [raw]
    if _TRUNCATED & {choices[0].get(key) for key in ("finish_reason", "stop_reason", "finishReason")}:
        raise Failure("The model reached its limit of output before it had finished.")
    if not reply.calls and not reply.text().strip():
        raise Failure("The model gave an empty reply.", "retry")
