"""Which things are shared, and under what address."""

import json
import secrets
from dataclasses import dataclass
from typing import Any

from ...common import Actor, now, per_instance
from ...storage import storage_of


@dataclass(frozen=True)
class Link:
    subject: str  # the id of a conversation or a document
    token: str
    actor: Actor  # who shared it


class Links:
    def __init__(self, datasette: Any) -> None:
        self._storage = storage_of(datasette)

    async def share(self, subject: str, actor: Actor) -> None:
        sql = "insert into datasette_agent_shares values (?, ?, ?, ?) on conflict do nothing"
        values = [subject, secrets.token_hex(16), json.dumps(actor), now()]
        await self._storage.write(lambda connection: connection.execute(sql, values))

    async def take_back(self, subject: str) -> None:
        """Sharing it again gives another address."""
        sql = "delete from datasette_agent_shares where subject = ?"
        await self._storage.write(lambda connection: connection.execute(sql, [subject]))

    async def to(self, subject: str) -> Link | None:
        return await self._find("subject", subject)

    async def at(self, token: str) -> Link | None:
        return await self._find("token", token)

    async def _find(self, column: str, value: str) -> Link | None:
        sql = f"select subject, token, actor from datasette_agent_shares where {column} = ?"
        row = await self._storage.read(lambda connection: connection.execute(sql, [value]).fetchone())
        return Link(row[0], row[1], json.loads(row[2])) if row else None


links_of = per_instance(Links)
