import asyncio
import logging

from nodgate.service import timers
from nodgate.service.audit import statistics
from support.world import until


async def test_a_job_that_fails_or_hangs_stops_no_other(start, monkeypatch, caplog):
    def fail(tx):
        raise ValueError("out of order")

    monkeypatch.setattr(timers, "tidy", fail)
    monkeypatch.setattr(statistics, "keep_up", lambda ctx: asyncio.Event().wait())
    world = await start()
    await world.gate.submit("deploy", timeout=60)
    await world.advance(61, run_timers=False)

    await until(lambda: world.ctx.db.read("SELECT 1 FROM events WHERE type = 'expired'"))
    await world.close()

    [warning] = [record for record in caplog.records if record.levelno >= logging.WARNING]
    assert warning.getMessage() == "Deleting what has expired failed, and is tried again: out of order"
