"""The service under test: `launcher.py CONFIG CONDITIONS`. Only this process's clock and disk misbehave.

CONDITIONS is a JSON file, read again and again: `skew` in milliseconds, and `room`, the size past which
no file can be written.
"""

import asyncio
import importlib
import json
import logging
import os
import resource
import sqlite3
import sys
from functools import partial
from pathlib import Path

from nodgate import app
from nodgate.config.load import load
from nodgate.delivery import chat_queue
from nodgate.delivery.pacing import Rates
from nodgate.service.outbox import webhooks


def unpace(settings):
    """At one message a second, the long run would take days."""
    chat_queue.FOLD_SECONDS = 1
    webhooks._LONGEST_PAUSE = 1000  # After a jump of the clock, a retry would wait a real hour.
    for name in settings.platforms_in_use:
        for rates in vars(importlib.import_module(f"nodgate.channels.{name}.platform")).values():
            if isinstance(rates, Rates):
                rates.chat_gap = rates.overall_gap = rates.group_gap = 0


async def serve(config, conditions):
    settings = load(config)
    unpace(settings)
    held, parent = {}, os.getppid()
    _, most = resource.getrlimit(resource.RLIMIT_FSIZE)

    def follow():
        held.update(json.loads(conditions.read_text()))
        resource.setrlimit(resource.RLIMIT_FSIZE, (most if held["room"] is None else held["room"], most))

    follow()
    async with app.running(settings, terminal=False, skew=lambda: held["skew"]) as service:
        print(service.url, flush=True)
        while os.getppid() == parent:
            await asyncio.sleep(0.05)
            follow()


if __name__ == "__main__":
    logging.basicConfig(format="%(levelname)s %(message)s")
    logging.getLogger("nodgate.service.cluster").setLevel(logging.INFO)
    sqlite3.connect = partial(sqlite3.connect, timeout=1)  # A locked database is then felt sooner.
    asyncio.run(serve(*map(Path, sys.argv[1:])))
