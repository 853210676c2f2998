import pytest

from support.chats.discord import FakeDiscord


@pytest.fixture
async def discord(no_waits):
    async with FakeDiscord() as fake:
        yield fake


@pytest.fixture
def connected(discord, start):
    async def connected(policy="", **settings):
        world = await start(policy, chats=[discord], **settings)
        await world.channel_is(discord, "up")
        return world

    return connected
