"""A model that follows a script. It is a real OpenAI-compatible server, so a test sees what a provider would get."""

import itertools
import json
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from llm.plugins import pm

from ..common import CHAT, Json
from ..internals.llm import CompatibleServer
from ..runtime.outputs import parse_output

USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}


@dataclass(frozen=True)
class Reply:
    """What the model does with one request. Arguments given as text are sent as they are, valid or not."""

    text: str = ""
    calls: list[tuple[str, Json | str]] = field(default_factory=list)
    reasoning: str = ""
    status: int = 200  # any other makes `text` the message of an error
    pause: float = 0  # seconds before each word
    finish: str | None = "stop"  # "length" for a truncated reply; None to break the connection


def call(tool: str, /, **arguments: Any) -> Reply:
    return Reply(calls=[(tool, arguments)])


Script = Reply | str | Callable[[Json], Reply | str]


class ScriptedModel:
    """Gives its replies in order, then `default`. Inside `with`, llm knows it as the model "scripted"."""

    def __init__(self, *replies: Script) -> None:
        self.replies = list(replies)
        self.default: Script = "Done."
        self.requests: list[Json] = []
        self.headers: dict[str, str] = {}  # those of the last request
        self._script_errors: list[Exception] = []
        self._server = _Server(self)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        self._plugin = CompatibleServer("scripted", "scripted", self.url, None)

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        pm.register(self._plugin)
        return self

    def __exit__(self, *error: object) -> None:
        pm.unregister(self._plugin)
        self._server.shutdown()
        self._server.server_close()
        if self._script_errors:
            raise self._script_errors[0]

    @property
    def config(self) -> Json:
        """A Datasette configuration in which every signed-in actor may chat with this model."""
        return {"plugins": {"datasette-llm": {"default_model": "scripted"}}, "permissions": {CHAT: {"id": "*"}}}

    @property
    def results(self) -> list[Any]:
        """The tool results in the last request, parsed: what the model has been told."""
        return [parse_output(m["content"]) for m in self.requests[-1]["messages"] if m["role"] == "tool"]

    def will(self, *replies: Script) -> None:
        self.replies += replies

    def reply_to(self, request: Json) -> Reply:
        self.requests.append(request)
        if problem := _unpaired(request["messages"]):
            return Reply(problem, status=400)
        script = self.replies.pop(0) if self.replies else self.default
        try:
            reply = script(request) if callable(script) else script
        except Exception as error:  # a broken connection would be retried, and the test would pass on the next reply
            self._script_errors.append(error)
            return Reply(f"The script raised {error!r}", status=400)
        return Reply(reply) if isinstance(reply, str) else reply


def _unpaired(messages: list[Json]) -> str | None:
    """Providers refuse a history in which a call lacks its result."""
    open_calls: list[str] = []
    for message in [*messages, {"role": "end"}]:
        if message["role"] == "tool" and message["tool_call_id"] in open_calls:
            open_calls.remove(message["tool_call_id"])
        elif open_calls or message["role"] == "tool":
            return "Each tool call needs exactly one result, straight after it."
        else:
            open_calls = [made["id"] for made in message.get("tool_calls", ())]
    return None


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, model: ScriptedModel) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.model = model
        self.call_numbers = itertools.count(1)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def log_message(self, *_: object) -> None:
        pass

    def handle(self) -> None:
        try:
            super().handle()
        except ConnectionError, json.JSONDecodeError:  # the agent stopped listening, or died as it spoke
            self.close_connection = True

    def do_GET(self) -> None:
        self._send_json(200, {"data": [{"id": "scripted"}]})

    def do_POST(self) -> None:
        self.server.model.headers = {name.lower(): value for name, value in self.headers.items()}
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        reply = self.server.model.reply_to(request)
        if reply.status != 200:
            return self._send_json(reply.status, {"error": {"message": reply.text}})
        if not request.get("stream"):
            choice = {"index": 0, "message": self._message(reply), "finish_reason": reply.finish}
            return self._send_json(200, {"choices": [choice], "usage": USAGE})
        self._begin(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        for delta in self._deltas(reply):
            if reply.pause:
                time.sleep(reply.pause)
            self._send_event({"choices": [{"index": 0, "delta": delta}]})
        self.close_connection = reply.finish is None
        if reply.finish:
            self._send_event({"choices": [{"index": 0, "delta": {}, "finish_reason": reply.finish}]})
            self._send_event({"choices": [], "usage": USAGE})
            self.wfile.write(b"e\r\ndata: [DONE]\n\n\r\n0\r\n\r\n")
        return None

    def _deltas(self, reply: Reply) -> Iterator[Json]:
        for key, text in (("reasoning_content", reply.reasoning), ("content", reply.text)):
            yield from ({key: " " * bool(index) + word} for index, word in enumerate(text.split(" ")) if text)
        for index, made in enumerate(self._calls(reply)):
            opening = made | {"function": {"name": made["function"]["name"]}}
            rest = {"function": {"arguments": made["function"]["arguments"]}}
            yield from ({"tool_calls": [{"index": index, **piece}]} for piece in (opening, rest))

    def _message(self, reply: Reply) -> Json:
        return {"role": "assistant", "content": reply.text, "tool_calls": list(self._calls(reply)) or None}

    def _calls(self, reply: Reply) -> Iterator[Json]:
        for name, arguments in reply.calls:
            function = {"name": name, "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments)}
            yield {"id": f"call_{next(self.server.call_numbers)}", "type": "function", "function": function}

    def _begin(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def _send_event(self, data: Json) -> None:
        event = f"data: {json.dumps(data)}\n\n".encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(event), event))

    def _send_json(self, status: int, value: Json) -> None:
        body = json.dumps(value).encode()
        self._begin(status, {"content-type": "application/json", "content-length": str(len(body))})
        self.wfile.write(body)
