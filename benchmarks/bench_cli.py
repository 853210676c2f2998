"""How fast a command starts."""

import asyncio
import subprocess
import sys
from functools import partial

from benchmarks.common import NODGATE, medians, scratch, serving, show, timed, write_config
from nodgate import Gate

# Typer checks every parameter with pydantic's TypeAdapter.
LIBRARIES = "import aiohttp, msgspec, platformdirs, rich.cells, typer; from pydantic import TypeAdapter"


async def submit(env, tool, count):
    async def some(gate):
        for number in range(count // 20):
            await gate.submit(tool, {"command": f"make target-{number}"})

    async with Gate.connect(env["NODGATE_URL"], env["NODGATE_TOKEN"]) as gate:
        await asyncio.gather(*(some(gate) for _ in range(20)))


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


if __name__ == "__main__":
    main()
