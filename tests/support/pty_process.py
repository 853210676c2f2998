"""A real process on a real pseudo-terminal, as a person would run it."""

import asyncio
import os
import re
import sys
from contextlib import asynccontextmanager

from support.world import until

CTRL_C, CTRL_D = "\x03", "\x04"

# Only a controlling terminal turns Ctrl-C into a signal, and answers to /dev/tty.
_LOGIN = "import os, sys; os.login_tty(0); os.execvp(sys.argv[1], sys.argv[1:])"
_STYLE = re.compile(r"\x1b\[[0-9;]*m")


class Terminal:
    def __init__(self, child, master):
        self.child = child
        self.raw = b""
        """All that the process wrote, and the echo of what was typed."""
        self._master = master
        self._seen = 0
        self._closed = asyncio.Event()

    def _read(self):
        try:
            data = os.read(self._master, 65536)
        except OSError:
            data = b""
        self.raw += data
        if not data:
            asyncio.get_running_loop().remove_reader(self._master)
            self._closed.set()

    @property
    def output(self):
        """Without colours, and with plain line ends. Any other control code stays."""
        return _STYLE.sub("", self.raw.decode(errors="replace")).replace("\r\n", "\n")

    async def expect(self, text, seconds=60):
        """Wait for the text after the last one that was expected. Returns the output up to its end."""
        try:
            await until(lambda: self._closed.is_set() or text in self.output[self._seen :], seconds)
        finally:
            assert text in self.output[self._seen :], f"No {text!r} in:\n{self.output}"
        start, self._seen = self._seen, self.output.index(text, self._seen) + len(text)
        return self.output[start : self._seen]

    def send(self, text):
        """Exactly these keys: end a line with a newline."""
        os.write(self._master, text.encode())

    async def wait(self, seconds=60):
        """The exit status, once all the output is in."""
        try:
            await until(lambda: self._closed.is_set() and self.child.returncode is not None, seconds)
        except AssertionError:
            raise AssertionError(f"It still runs, after:\n{self.output}") from None
        return self.child.returncode


@asynccontextmanager
async def spawn(command, env=None, **options):
    """`command` is a list, and `env` adds to the environment. The process is killed at the end."""
    master, slave = os.openpty()
    extra = {"TERM": "xterm", "COLUMNS": 120, "LINES": 50} | (env or {})
    child = await asyncio.create_subprocess_exec(
        *(sys.executable, "-IS", "-c", _LOGIN, *map(str, command)),
        env=os.environ | {name: str(value) for name, value in extra.items()},
        **dict.fromkeys(("stdin", "stdout", "stderr"), slave) | options,
    )
    os.close(slave)
    terminal, loop = Terminal(child, master), asyncio.get_running_loop()
    loop.add_reader(master, terminal._read)
    try:
        yield terminal
    finally:
        if child.returncode is None:
            child.kill()
        loop.remove_reader(master)
        os.close(master)
        await child.wait()
