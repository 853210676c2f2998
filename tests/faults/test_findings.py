from datetime import datetime, timedelta

from apscheduler.schedulers import base

from support.world import until


async def test_timers_go_on_after_the_machines_clock_is_set_back(start, monkeypatch):
    class AnHourAgo(datetime):
        @classmethod
        def now(cls, zone=None):
            return datetime.now(zone) - timedelta(hours=1)

    world = await start()
    monkeypatch.setattr(base, "datetime", AnHourAgo)
    await world.advance(-3600)
    await world.gate.submit("deploy", timeout=60)

    await world.advance(61, run_timers=False)

    await until(lambda: world.ctx.db.read("SELECT 1 FROM events WHERE type = 'expired'"))
