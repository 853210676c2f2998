import asyncio
from contextlib import suppress

import pytest

from support.world import ADMIN


@pytest.fixture
async def world(telegram, start, home, monkeypatch):
    """A service that commands and programs find as they would a user's, from a scratch folder."""
    world = await start(telegram=telegram)
    world.config.with_name("bot.token").chmod(0o600)
    monkeypatch.setenv("NODGATE_CONFIG", str(world.config))
    monkeypatch.chdir(home)
    return world


@pytest.fixture
async def approving(world, telegram):
    """Someone taps the first button of each card, but for those of the tools in this set."""
    spared, tapped = set(), set()

    async def tap_all():
        while True:
            for request in await world.operator.pending():
                if request.id not in tapped and request.tool not in spared:
                    tapped.add(request.id)
                    await telegram.tap(await telegram.card(request.code, ADMIN), "")
            await asyncio.sleep(0.05)

    task = asyncio.create_task(tap_all())
    yield spared
    task.cancel()
    with suppress(asyncio.CancelledError):
        await task
