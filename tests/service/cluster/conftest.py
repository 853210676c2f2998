import pytest

from nodgate.service.cluster import leadership
from support.postgres import Relay
from support.world import World, write_config


@pytest.fixture
def url(new_schema):
    return new_schema()


@pytest.fixture
async def relay(url):
    async with Relay(url) as relay:
        yield relay


@pytest.fixture
async def node(url, tmp_path, monkeypatch):
    """Start one more node on the test's database. Name `telegram` and `relay` before this fixture."""
    monkeypatch.setattr(leadership, "BEAT_SECONDS", 0.05)
    worlds = []

    async def node(policy="", *, remote=False, database=url, **settings):
        config = write_config(tmp_path / f"node{len(worlds)}", policy, database=database, **settings)
        worlds.append(world := World(config, remote))
        world.clock = worlds[0].clock
        return await world.start()

    yield node
    for world in worlds:
        await world.close()
