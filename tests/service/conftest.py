import asyncio
import json
import os
import sys
from dataclasses import dataclass

import aiohttp
import pytest

from nodgate.cli.main import main
from support.processes import Finished


@dataclass
class Reply:
    status: int
    body: bytes
    headers: object

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def refusal(self):
        return self.status, self.json["error"]["code"] if self.status >= 400 else None


@pytest.fixture
async def http():
    """One exchange with a world. `body` is bytes as they are, or a value to send as JSON."""
    async with aiohttp.ClientSession() as session:

        async def send(world, route, body=None, *, token=None, key="key", headers=None):
            method, path = route.split()
            given = {"Authorization": token and f"Bearer {token}", "Idempotency-Key": key, **(headers or {})}
            data = json.dumps(body).encode() if isinstance(body, dict | list) else body
            given = {name: value for name, value in given.items() if value}
            async with session.request(method, world.url + path, data=data, headers=given) as response:
                return Reply(response.status, await response.read(), response.headers)

        yield send


@pytest.fixture
def cli(monkeypatch, capsys):
    """The command line, in a thread of this process, which saves the imports."""

    def invoke():
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code or 0

    async def run(world, *arguments):
        monkeypatch.setenv("NODGATE_CONFIG", str(getattr(world, "config", world)))
        monkeypatch.setattr(sys, "argv", ["nodgate", *map(str, arguments)])
        capsys.readouterr()
        return Finished(await asyncio.to_thread(invoke), *capsys.readouterr())

    return run


class Terminal:
    """A real pseudo-terminal. Give `inner` to a process as its streams."""

    def __init__(self):
        self.outer, self.inner = os.openpty()
        self.streams = dict.fromkeys(("stdin", "stdout", "stderr"), self.inner)
        self._seen = b""
        asyncio.get_running_loop().add_reader(self.outer, self._read)

    def _read(self):
        self._seen += os.read(self.outer, 65536)

    @property
    def text(self):
        return self._seen.decode(errors="replace")

    def type(self, text):
        os.write(self.outer, text.encode())


@pytest.fixture
async def terminal():
    made = Terminal()
    yield made
    asyncio.get_running_loop().remove_reader(made.outer)
    os.close(made.inner)
    os.close(made.outer)
