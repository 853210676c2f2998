"""The example's config, on a database and a port of the test's."""

import pytest
import tomlkit

from support.processes import ROOT
from support.world import World, merge


@pytest.mark.postgres
async def test_the_config_of_the_compose_file_serves(telegram, url, tmp_path, monkeypatch):
    monkeypatch.setenv("NODGATE_TELEGRAM_TOKEN", telegram.token)
    config = tomlkit.loads((ROOT / "examples/compose.toml").read_text("utf-8")).unwrap()
    here = {"server": {"listen": "127.0.0.1:0", "database": url}, "telegram": {"api_url": telegram.url}}
    (tmp_path / "config.toml").write_text(tomlkit.dumps(merge(config, here)))
    world = await World(tmp_path / "config.toml").start()
    try:
        request = await world.gate.submit("refund")
        await telegram.tap(await telegram.card(request.code), "Approve")
        assert await world.gate.wait(request)
    finally:
        await world.close()
