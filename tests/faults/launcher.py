"""The service under test: `launcher.py CONFIG CONDITIONS`. Only this process's clock and disk misbehave.

CONDITIONS is a JSON file, read again and again: `skew` in milliseconds, and `room`, the size past which
no file can be written.
"""

import asyncio
import json
import logging
import os
import resource
import sys
from pathlib import Path

from nodgate import app
from nodgate.channels.telegram import platform
from nodgate.config.load import load
from nodgate.delivery import chat_queue


async def serve(config, conditions):
    held, parent = {}, os.getppid()
    _, most = resource.getrlimit(resource.RLIMIT_FSIZE)

    def follow():
        held.update(json.loads(conditions.read_text()))
        resource.setrlimit(resource.RLIMIT_FSIZE, (most if held["room"] is None else held["room"], most))

    follow()
    async with app.running(load(config), terminal=False, skew=lambda: held["skew"]) as service:
        print(service.url, flush=True)
        while os.getppid() == parent:
            await asyncio.sleep(0.05)
            follow()


if __name__ == "__main__":
    logging.basicConfig(format="%(levelname)s %(message)s")
    # At Telegram's one message a second, the long run would take days.
    platform.RATES.chat_gap = platform.RATES.overall_gap = 0
    chat_queue.FOLD_SECONDS = 1
    asyncio.run(serve(*map(Path, sys.argv[1:])))
