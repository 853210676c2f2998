"""From `init` through an afternoon away, on Claude Code's documented events."""

import asyncio
import sys

import pytest

from support import afternoon

pytestmark = [
    pytest.mark.programs("git"),
    pytest.mark.skipif(sys.platform != "linux", reason="Uses systemd."),
]


async def test_an_afternoon(telegram, home):
    async with afternoon.new_user(telegram, home, ".claude") as (shop, api):
        shops, apis = afternoon.ClaudeCode(home, shop), afternoon.ClaudeCode(home, api)
        turns = ("sh test.sh", "sh test.sh", "rm -rf data", afternoon.QUESTION), ("mkfifo postgres", "Done")
        sessions = shops.run(*turns), apis.run(("sh test.sh", "Done"))
        await afternoon.spend(telegram, lambda: [asyncio.ensure_future(session) for session in sessions])
    assert "Keep the orders" in shops.heard[0] and shops.heard[1].endswith("\nPostgres") and not apis.heard
    assert (shop / "runs").read_text() == "ran\n" * 2 and (shop / "data/orders").exists()
