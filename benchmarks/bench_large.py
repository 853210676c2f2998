"""What a large call costs the service, and those who wait behind it."""

import asyncio
import contextlib
import json
import sys
import time
from pathlib import Path

import psutil

from benchmarks.bench_hook import HOOK
from benchmarks.common import installed, measure_each, serving, show
from benchmarks.mix import Mix
from nodgate import Gate
from nodgate.policy.shell.steps import MAX_LINE

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.telegram import FakeTelegram
from support.world import write_config

POLICY = """presets = ["coding"]
timeout = "1h"
tools.read.policy = "auto_approve"
tools.wipe.risk_level = "critical"
"""
WAIT_SECONDS = 21
# So that the chat's next turn has come.
PAUSE = 1.5


def script(size, without=""):
    mix, lines = Mix(Path()), []
    while size > 0:
        if set(without).isdisjoint(line := mix.shell_line()[1]["command"]):
            lines.append(line)
            size -= len(json.dumps(line))
    return "\n".join(lines)


def rows(size):
    return {"rows": [{"order": f"A-{n:07}", "amount": n % 500, "paid": True} for n in range(size // 48)]}


@contextlib.asynccontextmanager
async def service(folder):
    """Yields its chat, a gate and its process, once a first card has been drawn."""
    async with FakeTelegram() as telegram:
        with serving(config := write_config(folder, POLICY, telegram=telegram)) as env:
            async with Gate.connect(config=config) as gate:
                await until_card(telegram, gate, "Bash", {"command": "make"})
                await asyncio.sleep(PAUSE)
                yield telegram, gate, psutil.Process(int(env["SERVICE_PID"]))


async def until_card(telegram, gate, tool, arguments):
    start = time.perf_counter()
    code = (await gate.submit(tool, arguments)).code
    await telegram.until(lambda: any(code in m.text and m.buttons for m in telegram.messages), 120)
    return time.perf_counter() - start


async def waiting_hook(folder):
    call = {"tool_name": "Bash", "tool_input": {"command": script(160_000)}}
    event = {"hook_event_name": "PreToolUse", "session_id": "s", "cwd": str(folder), **call}
    async with service(folder) as (telegram, _, process):
        command = (HOOK, "claude", "--state", folder / "state")
        hook = await asyncio.create_subprocess_exec(*command, stdin=asyncio.subprocess.PIPE, env=installed())
        try:
            hook.stdin.write(json.dumps(event).encode())
            hook.stdin.close()
            await telegram.until(lambda: sum(bool(m.buttons) for m in telegram.messages) == 2, 120)
            await asyncio.sleep(PAUSE)
            both = (process, psutil.Process(hook.pid))
            before = sum(sum(each.cpu_times()) for each in both)
            await asyncio.sleep(WAIT_SECONDS)
            percent = (sum(sum(each.cpu_times()) for each in both) - before) / WAIT_SECONDS * 100
        finally:
            hook.kill()
            await hook.wait()
    what = "A hook that waits with a 160 kB script, and its service"
    show(what, f"{percent:.1f}% of a core", percent, at_most=1, unit="%")


async def longest_parsed(folder):
    arguments = {"command": script(MAX_LINE - 2000, without="|<>")}  # With many, the parser gives up.
    async with service(folder) as (_, gate, _):
        start, waits = time.perf_counter(), []
        large = asyncio.create_task(gate.submit("Bash", arguments, cwd=folder))
        while not large.done():
            before = time.perf_counter()
            assert await gate.request("read")
            waits.append(time.perf_counter() - before)
        await large
        result = f"{time.perf_counter() - start:.1f} s; other calls wait at most {max(waits) * 1000:.0f} ms"
    show("Judging a 200 kB script, the longest that is parsed", result)


async def long_script(folder):
    arguments = {"command": script(3_600_000)}
    async with service(folder) as (telegram, gate, process):
        before = peak = process.memory_info().rss / 1e6
        card = asyncio.ensure_future(until_card(telegram, gate, "Bash", arguments))
        while not (await asyncio.wait([card], timeout=0.005))[0]:
            peak = max(peak, process.memory_info().rss / 1e6)
    show("The card of a 3.6 MB script", f"{card.result():.1f} s", card.result(), at_most=3, unit=" s")
    show("The service's memory meanwhile", f"{peak:.0f} MB, from {before:.0f}", peak, at_most=200, unit=" MB")


async def behind_a_table(folder):
    async with service(folder) as (telegram, gate, _):
        alone = await until_card(telegram, gate, "wipe", {"disk": "a"})
        await asyncio.sleep(PAUSE)
        await gate.submit("import_orders", rows(3_700_000))
        behind = await until_card(telegram, gate, "wipe", {"disk": "b"})
    result = f"{behind * 1000:.0f} ms; alone {alone * 1000:.0f} ms"
    show("A critical card behind a 3.7 MB table", result, behind / alone, at_most=1)


if __name__ == "__main__":
    measure_each(waiting_hook, longest_parsed, long_script, behind_a_table)
