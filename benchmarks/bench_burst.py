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
# The chat, the seconds that Telegram's limits give each message there, and the target in seconds.
CHATS = {"a private chat": (ADMIN, 1, 5), "a group": (GROUP, 3, 10)}


async def until_visible(telegram, gate, count):
    start = time.monotonic()
    calls = (gate.submit("shell.execute", {"command": f"make deploy BUILD={n}"}) for n in range(count))
    codes = [request.code for request in await asyncio.gather(*calls)]
    await telegram.until(lambda: all(any(code in m.text for m in telegram.messages) for code in codes), 200)
    return time.monotonic() - start


async def measure(folder, name, chat_id, gap, target):
    async with FakeTelegram() as telegram:
        telegram.rate_limits = True
        group = {"chat_id": chat_id} if chat_id < 0 else None
        world = await World(write_config(folder, telegram=telegram, group=group), remote=True).start()
        try:
            await telegram.until(lambda: telegram.menu)
            lone = await until_visible(telegram, world.gate, 1)
            # Right behind that card, when the chat has no turn to spare.
            burst = await until_visible(telegram, world.gate, REQUESTS)
        finally:
            messages, refused = len(telegram.messages) - 1, len(telegram.refusals)
            await world.close()
    assert not refused, telegram.refusals
    each = REQUESTS * gap
    detail = (
        f"{burst:.1f} s in {messages} messages with no 429; one card each takes {each} s at Telegram's rate; "
        f"a lone card {lone * 1000:.0f} ms"
    )
    show(f"{REQUESTS} requests visible in {name}, sooner by", each / burst, detail, at_least=each / target)


def main():
    with scratch() as folder:
        for name, chat in CHATS.items():
            asyncio.run(measure(folder / name, name, *chat))


if __name__ == "__main__":
    main()
