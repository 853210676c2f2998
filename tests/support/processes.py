"""The real executables, as real processes."""

import asyncio
import os
import socket
import sys
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
NODGATE = str(Path(sys.executable).with_name("nodgate"))


@dataclass
class Finished:
    status: int
    out: str
    err: str


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@asynccontextmanager
async def process(*command, env=None, **options):
    """With pipes for all three streams unless others are given. It is killed at the end."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
    environment = os.environ | {name: str(value) for name, value in (env or {}).items()}
    child = await asyncio.create_subprocess_exec(*map(str, command), env=environment, **pipes | options)
    try:
        yield child
    finally:
        if child.returncode is None:
            child.kill()
            await child.communicate()


async def finish(child, stdin=b""):
    out, err = await asyncio.wait_for(child.communicate(stdin), 90)
    return Finished(child.returncode, out.decode(), err.decode())


async def run(*command, stdin=b"", **options):
    async with process(*command, **options) as child:
        return await finish(child, stdin)


async def nodgate(*arguments, config=None, env=None, **options):
    return await run(
        NODGATE, *arguments, env=({"NODGATE_CONFIG": config} if config else {}) | (env or {}), **options
    )


@asynccontextmanager
async def serving(config, *arguments, **options):
    """`nodgate serve`, once it is ready. Its log is in `child.log`, a file beside the config."""
    path = config.with_name("serve.log")
    with path.open("wb") as log:
        async with process(NODGATE, "serve", "-c", config, *arguments, stderr=log, **options) as child:
            child.log = path
            async with asyncio.timeout(60):
                while "is ready at" not in path.read_text():
                    assert child.returncode is None, path.read_text()
                    await asyncio.sleep(0.02)
            yield child
