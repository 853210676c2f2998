"""Work that goes on for as long as the service runs."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any
from weakref import WeakSet

from apscheduler.schedulers.asyncio import AsyncIOScheduler
from apscheduler.triggers.base import BaseTrigger

from nodgate.errors import NodgateError
from nodgate.service import timers
from nodgate.service.audit import retention, statistics
from nodgate.service.context import Context

log = logging.getLogger(__name__)


@asynccontextmanager
async def running(work: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    def report(task: asyncio.Task[None]) -> None:
        if not task.cancelled() and task.exception():
            log.critical("A part of nodgate has stopped. Restart it.", exc_info=task.exception())

    task = asyncio.create_task(work)
    task.add_done_callback(report)
    try:
        await asyncio.sleep(0)  # Once begun, it cleans up after itself when cancelled.
        yield
    finally:
        # An HTTP library may swallow a cancellation that meets one of its own.
        while task.cancel():
            await asyncio.wait([task], timeout=0.5)


class _Every(BaseTrigger):  # type: ignore[misc]
    """Counts from now. APScheduler's own trigger would first list every run that a sleep has missed."""

    def __init__(self, seconds: float) -> None:
        self._interval = timedelta(seconds=seconds)

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        return now + self._interval


async def _follow_clock(scheduler: AsyncIOScheduler) -> None:
    """APScheduler keeps wall-clock times, so a clock that is set back would hold up every job."""
    while True:
        planned = min(job.next_run_time for job in scheduler.get_jobs())
        await asyncio.sleep(2)
        if planned == min(job.next_run_time for job in scheduler.get_jobs()):
            for job in scheduler.get_jobs():
                job.reschedule(job.trigger)


@asynccontextmanager
async def timers_running(ctx: Context) -> AsyncIterator[None]:
    """What is due is in the database, so a run that is missed or fails loses nothing."""
    jobs: dict[str, tuple[int, Callable[[], Awaitable[None]]]] = {
        "Running the timers": (1, partial(timers.sweep, ctx)),
        "Counting calls": (1, partial(statistics.keep_up, ctx)),
        "Masking and pruning": (1, retention.Keeper(ctx).keep_up),
        "Deleting what has expired": (3600, partial(ctx.db.write, timers.tidy)),
    }
    tasks: WeakSet[asyncio.Task[Any]] = WeakSet()

    async def run(name: str, job: Callable[[], Awaitable[None]]) -> None:
        tasks.update(filter(None, [asyncio.current_task()]))
        try:
            with suppress(asyncio.CancelledError):  # By the shutdown, which APScheduler would log as a fault.
                await job()
        except Exception as error:
            unexpected = not isinstance(error, NodgateError)
            log.warning("%s failed, and is tried again: %s", name, error, exc_info=unexpected)

    quiet = logging.getLogger("nodgate.scheduler")
    quiet.setLevel(logging.ERROR)
    logging.getLogger("apscheduler.executors.nodgate").setLevel(logging.ERROR)
    scheduler = AsyncIOScheduler(timezone=UTC, logger=quiet, job_defaults={"misfire_grace_time": None})
    scheduler.add_executor("asyncio", "nodgate")
    for name, (seconds, job) in jobs.items():
        scheduler.add_job(
            run, _Every(seconds), (name, job), next_run_time=datetime.now(UTC), executor="nodgate"
        )
    scheduler.start()
    try:
        async with running(_follow_clock(scheduler)):
            yield
    finally:
        scheduler.pause()
        await asyncio.sleep(0)  # A job that was just submitted begins, and so is among the tasks.
        with suppress(RuntimeError):
            scheduler.shutdown(wait=False)
        await asyncio.gather(*tasks)
