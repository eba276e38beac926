"""Server-sent events."""

import json
import time
from collections.abc import AsyncGenerator, Iterable, Iterator
from contextlib import aclosing
from typing import Any

from datasette.utils.asgi import AsgiStream

from ..common import Json
from ..runtime.conversation import Conversation, Update
from ..runtime.events import Asked, CallFinished, Chunk, Notified, Replied, TurnEnded
from ..runtime.state import State

Frame = tuple[str, object]
KEEP_ALIVE_SECONDS = 15


def event_stream(batches: AsyncGenerator[Iterable[Frame]]) -> Any:
    async def write(response: Any) -> None:
        written_at = time.monotonic()
        try:
            async with aclosing(batches):
                async for frames in batches:
                    text = "".join(map(_encoded, frames))
                    if text or time.monotonic() - written_at > KEEP_ALIVE_SECONDS:
                        await response.write(text or ": waiting\n\n")
                        written_at = time.monotonic()
        except Exception as error:  # the status has been sent
            await response.write(_encoded(("error", {"message": str(error)})))

    headers = {"cache-control": "no-cache", "x-accel-buffering": "no"}
    return AsgiStream(write, headers=headers, content_type="text/event-stream")


def _encoded(frame: Frame) -> str:
    return f"event: {frame[0]}\ndata: {json.dumps(frame[1])}\n\n"


def turn_stream(conversation: Conversation, seq: int) -> Any:
    """The public events of the turn that the event `seq` queues or resumes."""

    async def batches() -> AsyncGenerator[Iterable[Frame]]:
        turn = _TurnFrames()
        async with aclosing(conversation.follow_turn(seq)) as followed:
            async for updates in followed:
                yield [frame for update in updates for frame in turn.frames(update)]
        if not turn.ended:
            yield _waiting(conversation.state, seq, turn.announced)

    return event_stream(batches())


def _request_frame(asked: Asked) -> Frame:
    return "question" if asked.kind == "question" else "browser_task", asked.request


def _waiting(state: State, seq: int, announced: set[str]) -> Iterator[Frame]:
    # Another call of this step may have asked in an earlier stream.
    yield from (_request_frame(request.asked) for request in state.pending if request.id not in announced)
    flags = {"question": "question_pending", "task": "browser_task_pending"}
    done = {flags[request.asked.kind]: True for request in state.pending}
    yield "done", done | ({"queued": True} if seq in state.queue else {})


class _TurnFrames:
    def __init__(self) -> None:
        self.ended = False
        self.announced: set[str] = set()
        self._streamed: set[str | None] = set()  # the kinds of chunk, and the calls, that were sent for this reply

    def frames(self, update: Update) -> Iterator[Frame]:
        if isinstance(update, Chunk):
            self._streamed = set() if update.kind == "restart" else self._streamed | {update.call or update.kind}
            yield _chunk_frame(update)
            return
        match event := update.event:
            case Replied():
                for kind in ("reasoning", "text"):
                    if kind not in self._streamed and (text := event.text(kind)):
                        yield f"{kind}_chunk", {"content": text}
                for call in event.calls:
                    described = {"name": call["name"], "arguments": call["arguments"]}
                    streamed = call["tool_call_id"] in self._streamed
                    yield "tool_call", {"id": f"id:{call['tool_call_id']}", **described, "streamed": streamed}
                self._streamed = set()
            case CallFinished():
                result = {"id": f"id:{event.call}", "name": event.name, "output": event.output}
                yield "tool_result", result | {"seq": update.seq}
            case Asked():
                self.announced.add(event.request["id"])
                yield _request_frame(event)
            case Notified():
                yield "background_result", {"agent_id": event.run, "status": event.status, "message": event.text}
            case TurnEnded():
                self.ended = True
                yield _last_frame(event)


def _chunk_frame(chunk: Chunk) -> Frame:
    identifier = chunk.call and f"id:{chunk.call}"
    match chunk.kind:
        case "call":
            return "tool_call_start", {"id": identifier, "name": chunk.text}
        case "arguments":
            return "tool_call_args_chunk", {"id": identifier, "chunk": chunk.text}
        case "restart":
            return "retrying", {"message": chunk.text}
        case _:
            return f"{chunk.kind}_chunk", {"content": chunk.text}


def _last_frame(ended: TurnEnded) -> Frame:
    if ended.outcome == "failed":
        return "error", {"message": ended.message}
    details: Json = {} if ended.outcome == "answered" else {ended.outcome: True}
    return "done", details | ({"message": ended.message} if ended.message else {})
