"""The service as a real process that can be killed, behind a wire that can be cut."""

import asyncio
import contextlib
import json
import sys
from collections import Counter
from pathlib import Path
from urllib.parse import urlsplit

LAUNCHER = Path(__file__).with_name("launcher.py")
# How the service logs each fault, which shows that the fault reached it.
SYMPTOMS = {"refusals as locked": b"database is locked", "refusals as full": b"disk I/O error"}


class Service:
    """`url` stays the same across restarts, and leads to whichever process runs."""

    def __init__(self, config, chance):
        self.config = config
        self.state = config.with_name("state")
        self.log = config.with_name("service.log")
        self.felt = Counter()
        self.loss = 0
        """The share of replies that are cut off on their way."""
        self.conditions = {"skew": 0, "room": None}
        self._chance = chance
        self._child = self._port = self._copying = None
        self._wires = set()

    async def __aenter__(self):
        self.change()
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0, backlog=1024)
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        await self.kill()
        self._server.close()
        for wire in self._wires:
            wire.cancel()
        await asyncio.gather(*self._wires, return_exceptions=True)

    def change(self, **conditions):
        self.conditions |= conditions
        draft = self.config.with_name("conditions.new")
        draft.write_text(json.dumps(self.conditions))
        draft.replace(draft.with_suffix(".json"))

    async def spawn(self):
        arguments = (LAUNCHER, self.config, self.config.with_name("conditions.json"))
        # -B, since a full disk would cut a bytecode file short. -P keeps this folder off the path.
        self._child = await asyncio.create_subprocess_exec(
            sys.executable, "-BP", *arguments, stdout=asyncio.subprocess.PIPE, stderr=asyncio.subprocess.PIPE
        )
        self._copying = asyncio.create_task(self._copy_log(self._child.stderr))

    async def start(self):
        """Tries again as a supervisor would, since it cannot start on a locked database or a full disk."""
        for _ in range(20):
            await self.spawn()
            if url := await asyncio.wait_for(self._child.stdout.readline(), 600):
                self._port = urlsplit(url.decode().strip()).port
                return
            await self.kill()
        raise AssertionError(f"The service does not start again. See {self.log}.")

    async def kill(self):
        self._port = None
        if self._child:
            with contextlib.suppress(ProcessLookupError):
                self._child.kill()
            await self._child.wait()
            await self._copying

    async def _copy_log(self, stream):
        with self.log.open("ab", buffering=0) as file:
            while data := await stream.read(65536):
                file.write(data)
                self._notice(data)

    def _notice(self, said):
        self.felt.update(fault for fault, symptom in SYMPTOMS.items() if symptom in said)

    def _accept(self, reader, writer):
        self._wires.add(wire := asyncio.create_task(self._connect(reader, writer)))
        wire.add_done_callback(self._wires.discard)

    async def _connect(self, reader, writer):
        with contextlib.suppress(OSError), contextlib.closing(writer):
            if self._port:
                far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._port)
                await asyncio.gather(self._carry(reader, far_writer), self._carry(far_reader, writer, True))

    async def _carry(self, reader, writer, replies=False):
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while data := await reader.read(65536):
                if replies and self.loss and self._chance.random() < self.loss:
                    self.felt["replies cut"] += 1
                    writer.write(data[: self._chance.choice([0, len(data) // 2])])
                    return
                self._notice(data)
                writer.write(data)
                await writer.drain()
