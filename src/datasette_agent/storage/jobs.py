"""The queue of background runs, which is Procrastinate's. A job says only which conversation to advance."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

import procrastinate
import psycopg
from procrastinate.exceptions import ConnectorException
from procrastinate.jobs import Status
from procrastinate.schema import SchemaManager
from psycopg_pool import AsyncConnectionPool

from ..common import Json
from .base import Connection
from .session import Session

QUEUE = "datasette_agent"
ADVANCE = "datasette_agent.advance"
HEARTBEAT_SECONDS = 2
STALLED_SECONDS = 10
RESTART_SECONDS = 1
POOL_SECONDS = 3

logger = logging.getLogger(__name__)
_sender = procrastinate.App(connector=procrastinate.SyncPsycopgConnector())  # never opened: it borrows a connection


def create_tables(session: Session) -> None:
    if not session.execute("select to_regclass('procrastinate_jobs')").fetchone()[0]:
        session.script(SchemaManager.get_schema())


def enqueue(session: Session, conversation: str, priority: int) -> None:
    """It takes no Procrastinate lock: the conversation's lease is the lock, and one that no lost job can keep."""
    job = _sender.configure_task(ADVANCE, queue=QUEUE, priority=priority, connection=session.raw)
    try:
        job.defer(conversation=conversation)
    except ConnectorException as error:
        raise error.__cause__ or error from None


def has_workers(connection: Connection) -> bool:
    sql = "select 1 from procrastinate_workers where last_heartbeat > now() - make_interval(secs => ?) limit 1"
    return bool(connection.execute(sql, [STALLED_SECONDS]).fetchone())


async def work(parameters: Json, advance: Callable[[str], Awaitable[None]], slots: int, grace: float) -> None:
    """Take jobs until cancelled. Those under way then get `grace` seconds, and go back to the queue."""
    logging.getLogger("procrastinate").setLevel(logging.CRITICAL)  # a traceback for each attempt during an outage
    logging.getLogger("psycopg").setLevel(logging.ERROR)
    asyncio.get_running_loop().set_exception_handler(_report)
    task = asyncio.current_task()
    assert task
    while not task.cancelling():  # a failure on the way out takes the place of the cancellation
        try:
            async with _pool(parameters) as pool, _app(advance).open_async(pool) as app:
                await app.run_worker_async(
                    queues=[QUEUE],
                    concurrency=slots,
                    delete_jobs="always",
                    install_signal_handlers=False,
                    fetch_job_polling_interval=1,  # a job that comes back to the queue is not announced
                    update_heartbeat_interval=HEARTBEAT_SECONDS,
                    shutdown_graceful_timeout=grace,
                )
        except (ConnectorException, psycopg.Error) as error:  # Procrastinate's worker ends at any failure
            logger.warning("The queue cannot be reached, and will be tried again: %s", _cause(error))
        if not task.cancelling():
            await asyncio.sleep(RESTART_SECONDS)


def _cause(error: BaseException) -> str:
    return str(error.__cause__ or error).partition("\n")[0]


def _report(loop: asyncio.AbstractEventLoop, context: Json) -> None:
    """Nobody awaits Procrastinate's note that a job has ended, which fails after a pause or in an outage."""
    if isinstance(error := context.get("exception"), ConnectorException):
        logger.warning("The end of a job was not recorded: %s", _cause(error))
    else:
        loop.default_exception_handler(context)


def _pool(parameters: Json) -> AsyncConnectionPool:
    """Procrastinate's own waits 30 s to open, and opens transactions, in which a paused worker would keep a job."""
    return AsyncConnectionPool(
        kwargs=parameters,
        min_size=1,
        max_size=2,
        open=False,
        timeout=POOL_SECONDS,
        reconnect_timeout=POOL_SECONDS,  # its pauses between attempts double
        configure=lambda connection: connection.set_autocommit(True),
        check=AsyncConnectionPool.check_connection,
    )


def _app(advance: Callable[[str], Awaitable[None]]) -> procrastinate.App:
    app = procrastinate.App(connector=procrastinate.PsycopgConnector())

    @app.task(name=ADVANCE, queue=QUEUE, retry=procrastinate.RetryStrategy(wait=RESTART_SECONDS))
    async def advance_conversation(conversation: str) -> None:
        try:
            await advance(conversation)
        except Exception:
            logger.exception("A job failed, and will be tried again")
            raise

    @app.periodic(cron="* * * * * */5")
    @app.task(name="datasette_agent.rescue", queue=QUEUE, queueing_lock="datasette_agent.rescue", priority=1)
    async def rescue(timestamp: int) -> None:
        """Put back the jobs of workers whose heartbeat has stopped."""
        manager = app.job_manager
        for job in await manager.get_stalled_jobs(queue=QUEUE, seconds_since_heartbeat=STALLED_SECONDS):
            with suppress(ConnectorException):  # another worker was first
                await (
                    manager.retry_job(job) if job.task_name == ADVANCE else manager.finish_job(job, Status.FAILED, True)
                )

    return app
