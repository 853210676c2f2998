"""The command line, in this process and at a terminal."""

import asyncio
import os
import re
import sys
import threading
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

from nodgate import app
from nodgate.app import FLUSH_SECONDS
from nodgate.cli.main import main
from nodgate.config import locate
from support import pty_process
from support.first_run import fake_program
from support.processes import NODGATE, Finished
from support.pty_process import CTRL_C, CTRL_D, spawn


def _exit_status():
    try:
        main()
    except SystemExit as ended:
        return ended.code or 0


@asynccontextmanager
async def _in_thread(arguments, env):
    """As `spawn`, but spares the imports. There is no Ctrl-C, and no hidden input."""
    master, slave = os.openpty()
    child = SimpleNamespace(returncode=None)
    terminal, loop = pty_process.Terminal(child, master), asyncio.get_running_loop()
    loop.add_reader(master, terminal._read)
    with (
        open(slave, encoding="utf-8") as keyboard,
        open(os.dup(slave), "w", encoding="utf-8") as screen,
        pytest.MonkeyPatch.context() as patch,
    ):

        def run():
            with keyboard, screen:
                child.returncode = _exit_status()

        streams = {"stdin": keyboard, "stdout": screen, "stderr": screen}
        for name, value in (streams | {"argv": ["nodgate", *map(str, arguments)]}).items():
            patch.setattr(sys, name, value)
        for name, value in (env or {}).items():
            patch.setenv(name, str(value))
        threading.Thread(target=run, daemon=True).start()
        try:
            yield terminal
        finally:
            loop.remove_reader(master)
            os.close(master)


@pytest.fixture(scope="session", autouse=True)
def no_service_manager(tmp_path_factory):
    """`init` offers to install the service, and no test may reach the machine's own manager."""
    folder = tmp_path_factory.mktemp("bin")
    for name in ("systemctl", "launchctl"):
        fake_program(folder, name, "echo no manager >&2; exit 1")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(folder), prepend=os.pathsep)
        yield


@pytest.fixture
def run_cli(monkeypatch, capsys):
    """A command in a thread of this process, which spares the imports. There is no terminal."""

    async def run_cli(*arguments, config=None):
        capsys.readouterr()
        options = ["-c", config] if config else []
        monkeypatch.setattr(sys, "argv", ["nodgate", *map(str, [*arguments, *options])])
        with monkeypatch.context() as patch:
            # A command with a service of its own sends as it ends, which `no_waits` would cut short.
            patch.setattr(app, "FLUSH_SECONDS", FLUSH_SECONDS)
            return Finished(await asyncio.to_thread(_exit_status), *capsys.readouterr())

    return run_cli


@pytest.fixture
def cli(monkeypatch, run_cli):
    """As `run_cli`, on the config of a world."""

    def cli(world, *arguments):
        monkeypatch.setenv("NODGATE_CONFIG", str(getattr(world, "config", world)))
        return run_cli(*arguments)

    return cli


@pytest.fixture
def typing(run_cli, terminal, monkeypatch):
    """As `run_cli`, with these lines typed, and then EOF. With None there is no terminal."""

    async def typing(typed, *arguments, config=None):
        import termios  # Not on Windows.

        with open(os.dup(terminal.inner), encoding="utf-8") as keyboard, monkeypatch.context() as patch:
            if typed is not None:
                patch.setattr(sys, "stdin", keyboard)
                terminal.type(typed + CTRL_D)
            done = await run_cli(*arguments, config=config)
            termios.tcflush(terminal.inner, termios.TCIFLUSH)
        return done

    return typing


@pytest.fixture
def config(home):
    """Where the config is by default."""
    return locate.default_config()


@pytest.fixture
def at_terminal(telegram):
    """Run nodgate at a terminal, whose `press_start` follows the next link as some person."""

    @asynccontextmanager
    async def at_terminal(*arguments, env=None, thread=False):
        async with _in_thread(arguments, env) if thread else spawn([NODGATE, *arguments], env) as terminal:

            async def link():
                await terminal.expect("https://t.me/gate_bot?")
                terminal.code = re.search(r"=(\w+)", await terminal.expect("\n"))[1]

            async def press_start(user_id, answer="y", **how):
                telegram.say(user_id, f"/start {terminal.code}", **how)
                shown = await terminal.expect("[y/N]")
                terminal.send(answer + "\n")
                return shown

            async def interrupt():
                """Python misses a signal that comes between printing a prompt and reading the answer."""
                terminal.send(CTRL_C)
                try:
                    await terminal.expect("Stopped.", seconds=3)
                except AssertionError:
                    terminal.send(CTRL_C)

            terminal.link, terminal.press_start, terminal.interrupt = link, press_start, interrupt
            yield terminal

    return at_terminal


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
