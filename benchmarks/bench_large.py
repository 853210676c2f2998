"""What a large call costs the service, and those who wait behind it."""

import asyncio
import contextlib
import json
import sys
import time
from pathlib import Path

import psutil

from benchmarks.bench_hook import HOOK
from benchmarks.bench_sizes import rows
from benchmarks.common import installed, scratch, serving, show
from benchmarks.mix import Mix
from nodgate import Gate

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.telegram import FakeTelegram
from support.world import write_config

POLICY = 'presets = ["coding"]\ntimeout = "1h"\n[tools.wipe]\nrisk_level = "critical"'
WAIT_SECONDS = 21
# So that the chat's next turn has come.
PAUSE = 1.5


def script(size):
    mix, lines = Mix(Path()), []
    while size > 0:
        lines.append(mix.shell_line()[1]["command"])
        size -= len(json.dumps(lines[-1]))
    return "\n".join(lines)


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
    detail = f"{percent:.2f}% of a core, hook and service"
    show("A hook that waits with a 160 kB script, against 1%", percent, detail, at_most=1)


async def long_script(folder):
    arguments = {"command": script(3_600_000)}
    async with service(folder) as (telegram, gate, process):
        before = peak = process.memory_info().rss / 1e6
        card = asyncio.ensure_future(until_card(telegram, gate, "Bash", arguments))
        while not (await asyncio.wait([card], timeout=0.005))[0]:
            peak = max(peak, process.memory_info().rss / 1e6)
    show("The card of a 3.6 MB script, against 3 s", card.result() / 3, f"{card.result():.1f} s", at_most=1)
    show("The service's memory, against 200 MB", peak / 200, f"{peak:.0f} MB, from {before:.0f}", at_most=1)


async def behind_a_table(folder):
    async with service(folder) as (telegram, gate, _):
        alone = await until_card(telegram, gate, "wipe", {"disk": "a"})
        await asyncio.sleep(PAUSE)
        await gate.submit("import_orders", rows(3_700_000))
        behind = await until_card(telegram, gate, "wipe", {"disk": "b"})
    detail = f"{behind * 1000:.0f} ms; alone {alone * 1000:.0f} ms"
    # Another message may have taken the chat's turn, which comes once a second.
    show("A critical card behind a 3.7 MB table, against one turn", behind, detail, at_most=1)


if __name__ == "__main__":
    for measure in (waiting_hook, long_script, behind_a_table):
        if measure.__name__ in (sys.argv[1:] or [measure.__name__]):
            with scratch() as folder:
                asyncio.run(measure(folder))
