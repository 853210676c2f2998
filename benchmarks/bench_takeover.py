"""How soon cards flow again among three nodes under load, after each kind of fault."""

import asyncio
import sys
from pathlib import Path

from benchmarks.common import scratch, show

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.telegram import FakeTelegram
from support.three_nodes import put_through_faults

PROMISED_SECONDS = 10
FAULTS = {"freeze": "the leader freezes", "restart": "PostgreSQL is back", "kill": "the leader is killed"}


async def main():
    with scratch() as folder:
        async with FakeTelegram() as telegram:
            seconds = await put_through_faults(telegram, folder)
    for fault, took in seconds.items():
        what = f"A new card after {FAULTS[fault]}, against {PROMISED_SECONDS} s"
        show(what, took / PROMISED_SECONDS, f"{took:.1f} s", at_most=1)


if __name__ == "__main__":
    asyncio.run(main())
