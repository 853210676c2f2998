"""One process of the service, which can be killed or frozen."""

import asyncio
import contextlib
import signal
import sys
from pathlib import Path
from urllib.parse import urlsplit

LAUNCHER = Path(__file__).with_name("launcher.py")


class Node:
    def __init__(self, config, conditions, on_log):
        self.state = config.with_name("state")
        self.log = config.with_name("service.log")
        self.port = None
        """While it serves."""
        self.frozen = False
        self.wires = set()
        """The tasks that carry its connections."""
        self._arguments = (LAUNCHER, config, conditions)
        self._on_log = on_log
        self._child = self._copying = None

    async def spawn(self):
        # -B, since a full disk would cut a bytecode file short. -P keeps this folder off the path.
        pipes = dict.fromkeys(("stdout", "stderr"), asyncio.subprocess.PIPE)
        self._child = await asyncio.create_subprocess_exec(sys.executable, "-BP", *self._arguments, **pipes)
        self._copying = asyncio.create_task(self._copy_log(self._child.stderr))

    async def start(self):
        """Tries again as a supervisor would, since it cannot start while its database fails."""
        for _ in range(20):
            await self.spawn()
            if url := await asyncio.wait_for(self._child.stdout.readline(), 600):
                self.port = urlsplit(url.decode().strip()).port
                return
            await self.kill()
        raise AssertionError(f"The service does not start again. See {self.log}.")

    async def kill(self):
        self.port = None
        if self._child:
            with contextlib.suppress(ProcessLookupError):
                self._child.kill()
            await self._child.wait()
            await self._copying

    @contextlib.contextmanager
    def freeze(self):
        self._child.send_signal(signal.SIGSTOP)
        self.frozen = True
        try:
            yield
        finally:
            self._child.send_signal(signal.SIGCONT)
            self.frozen = False

    def cut_wires(self):
        for wire in self.wires:
            wire.cancel()

    async def _copy_log(self, stream):
        with self.log.open("ab", buffering=0) as file:
            while data := await stream.read(65536):
                file.write(data)
                self._on_log(data)
