"""`datasette agent worker`: the site without its pages, advancing the runs that the queue gives it."""

import asyncio
import logging
import os
import signal
from typing import Any

import click

from ..builtin.services import agent_of, supervisor_of
from ..common import Json, plural
from ..runtime.models import NO_MODEL
from ..settings import settings_of
from .model_choice import ModelChoice
from .site import build_site, running
from .state_site import postgres_of

LEAVE_SECONDS = 15  # beyond the grace, if PostgreSQL hangs; the leases then run out by themselves


def run(datasette_serve: click.Command, options: Json) -> None:
    choice, root, grace = ModelChoice.take_from(options), options.pop("root"), options.pop("grace")
    datasette = build_site(datasette_serve, options)
    datasette.root_enabled = root
    parameters = postgres_of(datasette, "A worker").parameters
    logging.basicConfig(format="%(asctime)s %(message)s")
    choice.start_server(datasette)
    asyncio.run(_work(datasette, choice, parameters, grace))


async def _work(datasette: Any, choice: ModelChoice, parameters: Json, grace: float) -> None:
    from ..storage import jobs

    drivers, slots, loop = (
        agent_of(datasette).drivers,
        settings_of(datasette).concurrent_runs,
        asyncio.get_running_loop(),
    )
    drivers.is_worker = True
    async with running(datasette):
        model = await choice.settle(datasette, {"id": "root"})
        await datasette.start_background_tasks()
        working = asyncio.create_task(jobs.work(parameters, supervisor_of(datasette).work_on, slots, grace))

        def leave() -> None:
            if not drivers.is_leaving:
                click.echo("Handing over…")
                drivers.is_leaving = True
                working.cancel()
                loop.call_later(grace + LEAVE_SECONDS, os._exit, 1)

        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, leave)
        click.echo(f"Model: {model}" if model else NO_MODEL)
        click.echo(f"Working on up to {plural(slots, 'run')} at once.")
        await asyncio.wait([working])
        if not working.cancelled():
            working.result()
