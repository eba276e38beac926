"""Stream a reply from an OpenAI-compatible server.

llm's own reader for this protocol drops the reasoning that llama.cpp, Ollama and vLLM send, raises on malformed
arguments, and spends most of a turn's processor time on building an object for each chunk and each past message.
OpenAI's client doubles the cost of a request, and takes a third of a second to import.
"""

import json
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, field
from typing import Any

import httpx2
import llm
from llm.parts import StreamEvent

from ..common import Json, new_id
from ..internals.llm import chat_completions_address, chat_completions_body
from .failures import CUT_OFF, Failure
from .outputs import parse_output


class ServerError(Exception):
    """Shaped like the errors of providers' libraries. With the status 200, it came after the answer had begun."""

    def __init__(self, response: httpx2.Response, body: object) -> None:
        super().__init__(body or response.reason_phrase)
        self.response, self.body, self.status_code = response, body, response.status_code


def connect(model: Any, key: str | None) -> httpx2.AsyncClient:
    """It blocks: use it in a thread. The caller keeps the time."""
    url, headers = chat_completions_address(model, key)
    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=100)
    return httpx2.AsyncClient(base_url=url, headers=headers, limits=limits, timeout=None, follow_redirects=True)


@dataclass
class _Call:
    id: str
    index: object
    given_id: str | None
    name: str
    arguments: list[str] = field(default_factory=list)
    is_named_again: bool = False  # since the last piece of its arguments

    def is_ended_by(self, given_id: str | None, name: str, text: str) -> bool:
        """Whether a piece with this call's index begins another call.

        Some servers number every call 0, and give no ids or one id for all. Others repeat the name in every piece.
        """
        if name and (name != self.name or (given_id and given_id != self.given_id)):
            return True
        begins_again = bool(name or self.is_named_again) and text.lstrip().startswith("{")
        return begins_again and isinstance(parse_output("".join(self.arguments)), dict)


async def stream_reply(
    model: Any, client: httpx2.AsyncClient, prompt: llm.Prompt, response: llm.AsyncResponse
) -> AsyncIterator[StreamEvent]:
    body = json.dumps(chat_completions_body(model, prompt)).encode()
    calls: list[_Call] = []
    async with client.stream("POST", "chat/completions", content=body) as reply:
        if not reply.is_success:
            await reply.aread()
            raise ServerError(reply, parse_output(reply.text))
        async for line in _lines(reply):
            if line == b"[DONE]":
                response.response_json = response.response_json or {"finish_reason": "stop"}
                continue
            chunk = json.loads(line)
            if chunk.get("error"):
                raise ServerError(reply, chunk)
            if usage := chunk.get("usage"):
                model.set_usage(response, {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0, **usage})
            for choice in chunk.get("choices") or ():
                for event in _events(choice.get("delta") or {}, calls):
                    yield event
                if reason := choice.get("finish_reason"):
                    response.response_json = {"finish_reason": reason}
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


def _events(delta: Json, calls: list[_Call]) -> Iterator[StreamEvent]:
    if reasoning := delta.get("reasoning_content") or delta.get("reasoning"):
        yield StreamEvent("reasoning", reasoning)
    if text := delta.get("content"):
        yield StreamEvent("text", text)
    for piece in delta.get("tool_calls") or ():
        function, index, given = piece.get("function") or {}, piece.get("index"), piece.get("id")
        name, arguments = function.get("name") or "", function.get("arguments") or ""
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        call = next((call for call in reversed(calls) if call.index == index), None)
        if not call or call.is_ended_by(given, name, text):
            is_unique = given and all(other.id != given for other in calls)
            identifier = given if is_unique else f"{given or 'call'}_{new_id()[-12:]}"
            calls.append(call := _Call(identifier, index, given, name or (call.name if call else "")))
            yield StreamEvent("tool_call_name", call.name, tool_call_id=call.id)
        elif name:
            call.is_named_again = True
        if text:
            call.arguments.append(text)
            call.is_named_again = False
            yield StreamEvent("tool_call_args", text, tool_call_id=call.id)
