"""Fifty requests at once, against the Telegram stand-in with its rate limits on."""

import asyncio
import sys
import time
from pathlib import Path

from benchmarks.common import scratch, show

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.telegram import FakeTelegram
from support.world import ADMIN, GROUP, World, write_config

REQUESTS = 50
CHATS = {"a private chat": (ADMIN, 5), "a group": (GROUP, 10)}
"""Each with its target in seconds."""


async def until_visible(telegram, gate, count):
    start = time.monotonic()
    calls = (gate.submit("shell.execute", {"command": f"make deploy BUILD={n}"}) for n in range(count))
    codes = [request.code for request in await asyncio.gather(*calls)]
    await telegram.until(lambda: all(any(code in m.text for m in telegram.messages) for code in codes), 200)
    return time.monotonic() - start


async def measure(folder, name, chat_id, target):
    async with FakeTelegram() as telegram:
        telegram.rate_limits = True
        group = {"chat_id": chat_id} if chat_id < 0 else None
        world = await World(write_config(folder, telegram=telegram, group=group), remote=True).start()
        try:
            await telegram.until(lambda: telegram.menu)
            await until_visible(telegram, world.gate, 1)
            # Right behind that card, when the chat has no turn to spare.
            burst = await until_visible(telegram, world.gate, REQUESTS)
        finally:
            await world.close()
    assert not telegram.refusals, telegram.refusals
    show(
        f"{REQUESTS} requests at once, all visible in {name}",
        f"{burst:.1f} s",
        burst,
        at_most=target,
        unit=" s",
    )


def main():
    with scratch() as folder:
        for name, chat in CHATS.items():
            asyncio.run(measure(folder / name, name, *chat))


if __name__ == "__main__":
    main()
