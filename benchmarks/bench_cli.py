"""How fast a command starts, and whether the audit commands stay in flat memory."""

import asyncio
import os
import subprocess
import sys
from functools import partial

from benchmarks.common import NODGATE, medians, scratch, serving, show, timed, write_config
from nodgate import Gate

# Typer checks every parameter with pydantic's TypeAdapter.
LIBRARIES = "import aiohttp, msgspec, platformdirs, rich.cells, typer; from pydantic import TypeAdapter"
SMALL, LARGE = 5_000, 50_000


async def submit(env, tool, count):
    async def some(gate):
        for number in range(count // 20):
            await gate.submit(tool, {"command": f"make target-{number}"})

    async with Gate.connect(env["NODGATE_URL"], env["NODGATE_TOKEN"]) as gate:
        await asyncio.gather(*(some(gate) for _ in range(20)))


def peak_memory(env, *arguments):
    child = subprocess.Popen([NODGATE, *arguments], env=env, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = status
    assert status == 0
    return usage.ru_maxrss


def main():
    with scratch() as folder, serving(write_config(folder)) as agent:
        operator = agent | {"NODGATE_TOKEN": ""}
        run = partial(timed, subprocess.run, env=operator, check=True, stdout=subprocess.DEVNULL)
        asyncio.run(submit(agent, "shell", 20))
        seconds = medians(
            15,
            imports=lambda: run([sys.executable, "-c", LIBRARIES]),
            command=lambda: run([NODGATE, "approval", "list"]),
        )
        detail = (
            f"{seconds['command'] * 1000:.0f} ms with 20 waiting, against {seconds['imports'] * 1000:.0f} ms"
        )
        show(
            "`approval list` to its libraries' import",
            seconds["command"] / seconds["imports"],
            detail,
            at_most=1.5,
        )

        asyncio.run(submit(agent, "read", SMALL))
        small = peak_memory(operator, "audit", "export")
        asyncio.run(submit(agent, "read", LARGE - SMALL))
        large = peak_memory(operator, "audit", "export")
        times = {name: run([NODGATE, "audit", name]) for name in ("export", "verify")}
        detail = f"{LARGE:,} requests export in {times['export']:.1f} s and verify in {times['verify']:.1f} s"
        show(f"Memory of `audit export`, {LARGE:,} requests to {SMALL:,}", large / small, detail, at_most=1.2)


if __name__ == "__main__":
    main()
