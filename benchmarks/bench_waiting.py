"""What requests that only wait cost: in memory, in idle CPU, and in the time from a tap to its agent."""

import asyncio
import gc
import resource
import sys
import time
from pathlib import Path

import psutil

from benchmarks import common
from benchmarks.common import measure_each, serving, show
from nodgate import Approver, Gate

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.telegram import FakeTelegram
from support.world import write_config

MANY, OTHERS, TAPS = 10_000, 1000, 100
POLICY = '[security.approval]\ntimeout = "1h"'
# The service, with Telegram's pace of one card a second taken off, so that there are enough taps to rank.
UNPACED = (
    "from nodgate.channels.telegram.platform import RATES; RATES.chat_gap = RATES.overall_gap = 0; "
    "import nodgate.__main__"
)


async def keep_waiting(gate, approver, count):
    tasks = []
    while len(tasks) < count:
        arguments = ({"command": f"make deploy BUILD={n}"} for n in range(len(tasks), len(tasks) + 100))
        tasks += [asyncio.create_task(gate.request("shell", each, key=each["command"])) for each in arguments]
        while (await approver.status()).pending < len(tasks):
            await asyncio.sleep(0.01)
    await asyncio.sleep(1)
    return tasks


async def stop_waiting(tasks):
    for task in tasks:
        assert task.cancel()
    await asyncio.wait(tasks)


async def idle_cost(name, process, gate, approver, seconds):
    await gate.request("shell", {"command": "ls"}, timeout=0.01)
    gc.collect()
    before = process.memory_info().rss
    tasks = await keep_waiting(gate, approver, MANY)
    process.cpu_percent()
    await asyncio.sleep(seconds)
    cpu, more = process.cpu_percent(), (process.memory_info().rss - before) / 1e6
    show(
        f"{MANY:,} waiting, {name}", f"{more:.0f} MB more, {cpu:.1f}% of a core", more, at_most=25, unit=" MB"
    )
    await stop_waiting(tasks)


async def embedded(folder):
    async with Gate.embedded(common.write_config(folder, POLICY), terminal=False) as gate:
        await idle_cost("embedded, agents included", psutil.Process(), gate, gate.approver(), 10)


async def remote(folder):
    config = common.write_config(folder, POLICY)
    with serving(config) as env:
        async with Gate.connect(config=config) as gate, Approver.connect(config=config) as approver:
            # As long as a client's `wait`, so that its asking again is counted.
            await idle_cost("over HTTP", psutil.Process(int(env["SERVICE_PID"])), gate, approver, 50)


async def slowest_wakes(telegram, gate):
    times = []
    for _ in range(TAPS):
        request = await gate.submit("deploy")
        waiting = asyncio.create_task(gate.wait(request))
        card = await telegram.card(request.code)
        await asyncio.sleep(0.03)
        start = time.perf_counter()
        telegram.press(card, "Approve")
        assert await waiting
        times.append(time.perf_counter() - start)
        await telegram.until(lambda card=card: not card.buttons)
    return sorted(times)[TAPS * 95 // 100]


async def taps(folder):
    async with FakeTelegram() as telegram:
        config = write_config(folder, 'timeout = "1h"', telegram=telegram, server={"max_pending": 2 * OTHERS})
        with serving(config, (sys.executable, "-c", UNPACED)):
            async with Gate.connect(config=config) as gate, Approver.connect(config=config) as approver:
                alone = await slowest_wakes(telegram, gate)
                others = await keep_waiting(gate, approver, OTHERS)
                crowded = await slowest_wakes(telegram, gate)
                await stop_waiting(others)
    result = f"{crowded * 1000:.0f} ms; with none {alone * 1000:.0f} ms"
    show(f"From a tap to its agent, p95, with {OTHERS:,} waiting", result, crowded / alone, at_most=3)


if __name__ == "__main__":
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 2 * MANY), most))
    measure_each(embedded, remote, taps)
