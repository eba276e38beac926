"""Stream a reply from an OpenAI-compatible server.

llm's own reader for this protocol drops the reasoning that llama.cpp, Ollama and vLLM send, raises on malformed
arguments, and spends most of a turn's processor time on building an object for each chunk and each past message.
"""

import json
from collections.abc import AsyncIterator, Iterator
from typing import Any

import httpx2
import llm
from llm.parts import StreamEvent

from ..common import Json, new_id
from ..internals.llm import chat_completions_body
from .failures import CUT_OFF, Failure


class StreamedError(Exception):
    """An error that the server reports after it has begun to answer."""

    def __init__(self, body: Json) -> None:
        super().__init__(body["error"])
        self.body, self.status_code = body, 200


async def stream_reply(
    model: Any, client: Any, prompt: llm.Prompt, response: llm.AsyncResponse
) -> AsyncIterator[StreamEvent]:
    body = json.dumps(chat_completions_body(model, prompt)).encode()
    reply = await client.post("/chat/completions", content=body, cast_to=httpx2.Response, stream=True)
    calls: dict[object, str] = {}
    try:
        async for line in _lines(reply):
            if line == b"[DONE]":
                response.response_json = response.response_json or {"finish_reason": "stop"}
                continue
            chunk = json.loads(line)
            if chunk.get("error"):
                raise StreamedError(chunk)
            if usage := chunk.get("usage"):
                model.set_usage(response, {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0, **usage})
            for choice in chunk.get("choices") or ():
                for event in _events(choice.get("delta") or {}, calls):
                    yield event
                if reason := choice.get("finish_reason"):
                    response.response_json = {"finish_reason": reason}
    finally:
        await reply.aclose()
    if not response.response_json:
        raise Failure(CUT_OFF, "retry")


async def _lines(reply: httpx2.Response) -> AsyncIterator[bytes]:
    """The data of each event. `aiter_lines` would also split at the Unicode line ends that JSON may hold."""
    rest = b""
    async for block in reply.aiter_bytes():
        *lines, rest = (rest + block).split(b"\n")
        for line in lines:
            if line.startswith(b"data:") and (data := line[5:].strip()):
                yield data


def _events(delta: Json, calls: dict[object, str]) -> Iterator[StreamEvent]:
    if reasoning := delta.get("reasoning_content") or delta.get("reasoning"):
        yield StreamEvent("reasoning", reasoning)
    if text := delta.get("content"):
        yield StreamEvent("text", text)
    for call in delta.get("tool_calls") or ():
        index, function, given = call.get("index"), call.get("function") or {}, call.get("id")
        # Some servers number every call 0, and some give no ids or one id for all.
        if index not in calls or (function.get("name") and given and not calls[index].startswith(given)):
            calls[index] = given if given and given not in calls.values() else f"{given or 'call'}_{new_id()[-12:]}"
            yield StreamEvent("tool_call_name", function.get("name") or "", tool_call_id=calls[index])
        if arguments := function.get("arguments"):
            text = arguments if isinstance(arguments, str) else json.dumps(arguments)
            yield StreamEvent("tool_call_args", text, tool_call_id=calls[index])
