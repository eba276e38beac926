"""Small jobs for another thread share a trip there, one trip at a time. Under load a trip costs more than a job."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

type _Jobs[**P] = list[tuple[Callable[P, Any], asyncio.Future[Any]]]


class Batches[**P]:
    def __init__(self, trip: Callable[[Callable[P, None]], Awaitable[object]]) -> None:
        """`trip` calls a function in the thread, with the arguments that jobs take."""
        self._trip = trip
        self._boarding: _Jobs[P] = []
        self._tasks: set[asyncio.Task[None]] = set()  # the loop keeps only weak references to tasks

    async def run[T](self, job: Callable[P, T]) -> T:
        """Jobs run in order, and fail alone. One that is cancelled before it starts is skipped."""
        if not self._boarding:
            jobs = self._boarding
            self._tasks.add(task := asyncio.create_task(self._leave(jobs, after=set(self._tasks))))
            task.add_done_callback(lambda _: self._end(task, jobs))
        result: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._boarding.append((job, result))
        return await result

    async def _leave(self, jobs: _Jobs[P], after: set[asyncio.Task[None]]) -> None:
        if after:
            await asyncio.wait(after)
        self._boarding = []
        outcomes: list[tuple[asyncio.Future[Any], Any, Exception | None]] = []

        def run_all(*arguments: P.args, **named: P.kwargs) -> None:
            for job, result in jobs:
                try:
                    outcomes.append((result, None if result.cancelled() else job(*arguments, **named), None))
                except Exception as error:
                    outcomes.append((result, None, error))

        try:
            await self._trip(run_all)
        except Exception as error:
            outcomes += [(result, None, error) for _, result in jobs]
        for result, value, failure in outcomes:
            if result.done():
                continue
            if failure is None:
                result.set_result(value)
            else:
                result.set_exception(failure)

    def _end(self, task: asyncio.Task[None], jobs: _Jobs[P]) -> None:
        """A loop that shuts down cancels the trip, perhaps before it has left."""
        self._tasks.discard(task)
        if self._boarding is jobs:
            self._boarding = []
        for _, result in jobs:
            result.cancel()
