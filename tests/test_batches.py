import asyncio

import pytest

from datasette_agent.batches import Batches


async def test_jobs_that_arrive_together_share_a_trip_and_fail_or_are_cancelled_alone():
    trips, ran = [], []
    batches = Batches(lambda jobs: trips.append(1) or asyncio.to_thread(jobs, 12))
    tasks = [asyncio.create_task(batches.run(lambda top, n=n: ran.append(n) or top // n)) for n in (3, 0, 1, 4)]
    await asyncio.sleep(0)
    tasks[2].cancel()
    first, failed, cancelled, last = await asyncio.gather(*tasks, return_exceptions=True)
    assert (first, type(failed), type(cancelled), last) == (4, ZeroDivisionError, asyncio.CancelledError, 3)
    assert (ran, len(trips)) == ([3, 0, 4], 1)
    assert await batches.run(lambda top: top) == 12 and len(trips) == 2


async def test_a_trip_that_fails_fails_its_jobs():
    async def closed(jobs):
        raise OSError("closed")

    with pytest.raises(OSError, match="closed"):
        await Batches(closed).run(lambda: 1)


def test_a_loop_that_ends_with_a_job_waiting_does_not_hold_up_the_next():
    batches = Batches(asyncio.to_thread)

    async def leave():
        waiting = asyncio.create_task(batches.run(lambda: 1))
        await asyncio.sleep(0)
        for task in asyncio.all_tasks() - {asyncio.current_task(), waiting}:
            task.cancel()

    asyncio.run(leave())
    assert asyncio.run(asyncio.wait_for(batches.run(lambda: 2), 10)) == 2
