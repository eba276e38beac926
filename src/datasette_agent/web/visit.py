"""One request: who makes it, what it says, and which conversation it may touch."""

import hashlib
import json
import secrets
from typing import Any, NoReturn

from itsdangerous import BadSignature, Signer

from ..builtin.runs.records import Run
from ..builtin.services import agent_of, supervisor_of
from ..common import TOO_DEEP, Actor, Json, actor_id, encodable, is_too_deep
from ..runtime.conversation import Conversation
from ..runtime.events import Caller
from ..runtime.log import Record, owner_of
from ..runtime.models import NOT_YOURS, models_of
from ..runtime.refused import Refused

COOKIE_SECONDS = 400 * 24 * 3600  # the longest that browsers allow

_JSON_TYPES = {str: "text", int: "a whole number", dict: "an object", bool: "true or false"}


class Visit:
    def __init__(self, datasette: Any, request: Any) -> None:
        self.datasette, self.request = datasette, request
        self.agent = agent_of(datasette)
        self.actor: Actor = request.actor
        self.caller = Caller(self.actor)
        self.path: dict[str, str] = request.url_vars

    async def owner(self) -> str | None:
        """The actor or, for an anonymous visitor, their browser. None: a browser that has no conversations yet."""
        if (identifier := actor_id(self.actor)) is not None:
            return owner_of(identifier)
        name, signer = await self._cookie()
        try:
            return f"browser:{signer.unsign(self.request.cookies.get(name, '')).decode()}"
        except BadSignature:
            return None

    async def owner_for(self, response: Any) -> str:
        """For making something. A browser that is no owner yet becomes one, by a cookie on the response."""
        if owner := await self.owner():
            return owner
        (name, signer), token = await self._cookie(), secrets.token_hex(16)
        secure = self.request.scheme == "https"
        response.set_cookie(name, signer.sign(token).decode(), max_age=COOKIE_SECONDS, httponly=True, secure=secure)
        return f"browser:{token}"

    async def record(self) -> Record:
        if not (record := await self.agent.log.record(self.path["id"])):
            raise Refused("There is no such conversation.", 404)
        if record.owner != await self.owner():
            raise Refused("This conversation belongs to someone else.", 403)
        return record

    async def conversation(self) -> Conversation:
        return await self.agent.open(await self.record())

    async def run(self) -> Run | None:
        """The background run that this conversation belongs to."""
        return await supervisor_of(self.datasette).runs.of_conversation(self.path["id"])

    async def chat(self) -> Conversation:
        """A conversation that takes messages."""
        if (record := await self.record()).is_run:
            raise Refused("A background run takes no messages.", 409)
        return await self.agent.open(record)

    async def own_or_new(self, conversation: str, owner: str) -> Conversation:
        record = await self.agent.log.record(encodable(conversation))
        is_own = record and record.owner == owner and not record.is_run
        return await self.agent.open(record if record and is_own else await self.agent.log.create(owner))

    async def caller_with(self, body: Json) -> Caller:
        """With the model that the body names, if any."""
        model = optional(body, "model")
        if model and model not in await models_of(self.datasette).choices(self.actor):
            raise Refused(NOT_YOURS.format(model), 403)
        return Caller(self.actor, model or None)

    async def body(self, largest: int | None = None) -> Json:
        return json_object(await self.request.post_body(largest), "The body")

    async def fields(self, largest: int | None = None, **types: type) -> Json:
        """The body, which must have these."""
        body = await self.body(largest)
        for name, kind in types.items():
            if type(body.get(name)) is not kind:
                raise Refused(f'The body must have "{name}", as {_JSON_TYPES[kind]}.')
        return body

    async def form(self) -> dict[str, str]:
        try:
            return dict(await self.request.post_vars())
        except UnicodeDecodeError:
            raise Refused("The form is not valid UTF-8.") from None

    def number(self, name: str) -> int:
        text = self.request.args.get(name) or "0"
        if not (text.isdecimal() and len(text) <= 15):
            raise Refused(f"{name} must be a whole number.")
        return int(text)

    async def _cookie(self) -> tuple[str, Signer]:
        key = await self.agent.storage.secret("cookie")
        # Sites on one host share cookies whatever their ports, so each has a name of its own.
        return f"ds_agent_{hashlib.sha256(key.encode()).hexdigest()[:8]}", Signer(key)


def json_object(text: str | bytes | None, what: str) -> Json:
    try:
        value = json.loads(text or "{}", parse_constant=_not_json)
    except ValueError, RecursionError:
        raise Refused(f"{what} is not valid JSON.") from None
    if not isinstance(value, dict):
        raise Refused(f"{what} must be a JSON object.")
    if is_too_deep(value):
        raise Refused(f"{what} is {TOO_DEEP}.")
    return value


def optional(body: Json, name: str) -> str | None:
    if not isinstance(value := body.get(name), str | None):
        raise Refused(f'"{name}" must be text.')
    return value and encodable(value)


def _not_json(constant: str) -> NoReturn:
    raise ValueError(constant)
