"""Work that goes on for as long as the service runs."""

import asyncio
import logging
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from datetime import UTC
from typing import Any

from apscheduler.schedulers.asyncio import AsyncIOScheduler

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


@asynccontextmanager
async def timers_running(ctx: Context) -> AsyncIterator[None]:
    """APScheduler only rings. What is due is in the database, so a missed ring loses nothing."""
    ring = asyncio.Event()

    async def tick() -> None:
        ring.set()

    async def run() -> None:
        tidy_at, keeper = 0, retention.Keeper(ctx)
        while True:
            try:
                await timers.sweep(ctx)
                await statistics.keep_up(ctx)
                if ctx.db.now() >= tidy_at:
                    await ctx.db.write(timers.tidy)
                    tidy_at = ctx.db.now() + 3600_000
                await keeper.keep_up()
            except Exception as error:
                log.warning(
                    "The timers failed, and are tried again: %s",
                    error,
                    exc_info=not isinstance(error, NodgateError),
                )
            # A clock that is set back silences APScheduler until it has caught up.
            with suppress(TimeoutError):
                await asyncio.wait_for(ring.wait(), 2)
            ring.clear()

    quiet = logging.getLogger("nodgate.scheduler")
    quiet.setLevel(logging.ERROR)
    logging.getLogger("apscheduler.executors.nodgate").setLevel(logging.ERROR)
    scheduler = AsyncIOScheduler(timezone=UTC, logger=quiet)
    scheduler.add_executor("asyncio", "nodgate")
    scheduler.add_job(tick, "interval", seconds=1, misfire_grace_time=None, executor="nodgate")
    scheduler.start()
    try:
        async with running(run()):
            yield
    finally:
        scheduler.pause()
        await asyncio.sleep(0)
        with suppress(RuntimeError):
            scheduler.shutdown(wait=False)
