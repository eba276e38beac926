"""What runs for as long as the server does."""

import sys
from typing import Any

from ..data.catalog import catalog_of
from ..data.connections import connections_of
from ..internals.datasette import plain_tracebacks
from ..runtime.models import models_of
from ..runtime.storage import storage_of
from ..settings import instructions_of, settings_of
from . import agent_of


async def start(datasette: Any) -> None:
    plain_tracebacks()
    settings_of(datasette), instructions_of(datasette)  # a bad setting stops start-up here
    datasette.add_background_task(_keep_catalog, name="datasette-agent-catalog")
    datasette.add_background_task(_keep_conversations, name="datasette-agent-conversations")


async def stop(datasette: Any) -> None:
    await agent_of(datasette).close()
    await models_of(datasette).close()
    connections_of(datasette).close()


async def _keep_catalog(datasette: Any) -> None:
    await catalog_of(datasette).keep_up()


async def _keep_conversations(datasette: Any) -> None:
    path = storage_of(datasette).path
    where = f"is kept in {path}" if path else "is temporary; pass --internal FILE to keep it"
    print(f"datasette-agent: chat history {where}", file=sys.stderr)
    await agent_of(datasette).sweep()
