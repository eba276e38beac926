"""A client for the chat's HTTP API."""

import json
from dataclasses import dataclass
from typing import Any, Self

from ..common import Actor, Json
from ..runtime.outputs import parse_output


@dataclass(frozen=True)
class Turn:
    """The events of one stream, as (name, data)."""

    events: list[tuple[str, Json]]

    @classmethod
    def parse(cls, stream: str) -> Self:
        frames = [frame.split("\n") for frame in stream.split("\n\n") if frame.startswith("event: ")]
        return cls([(name.removeprefix("event: "), json.loads(data.removeprefix("data: "))) for name, data in frames])

    def all(self, name: str) -> list[Json]:
        return [data for kind, data in self.events if kind == name]

    def first(self, name: str) -> Json:
        assert self.all(name), f"There is no {name} among {self.events}"
        return self.all(name)[0]

    @property
    def text(self) -> str:
        return "".join(chunk["content"] for chunk in self.all("text_chunk"))

    @property
    def results(self) -> list[Any]:
        """Whole, with the keys that the model does not see."""
        return [parse_output(result["output"]) for result in self.all("tool_result")]


class Chat:
    """One conversation, through the HTTP API of a Datasette instance."""

    def __init__(self, datasette: Any, actor: Actor, conversation_id: str) -> None:
        self.datasette, self.actor, self.id = datasette, actor, conversation_id

    @classmethod
    async def start(cls, datasette: Any, actor: Actor = None) -> Self:
        actor = actor or {"id": "tester"}
        response = await datasette.client.post("/-/agent/api/conversations", json={}, actor=actor)
        assert response.status_code == 200, response.text
        return cls(datasette, actor, response.json()["conversation_id"])

    async def get(self, path: str = "") -> Any:
        return await self.datasette.client.get(f"/-/agent/{self.id}{path}", actor=self.actor)

    async def post(self, path: str, body: object = None) -> Any:
        return await self.datasette.client.post(f"/-/agent/{self.id}{path}", json=body or {}, actor=self.actor)

    async def stream(self, path: str, body: object = None) -> Turn:
        response = await self.post(path, body)
        assert response.status_code == 200, response.text
        return Turn.parse(response.text)

    async def send(self, message: str) -> Turn:
        return await self.stream("/stream", {"message": message})

    async def answer(self, question: Json, answer: object) -> Turn:
        return await self.stream(f"/question/{question['id']}", {"answer": answer})
