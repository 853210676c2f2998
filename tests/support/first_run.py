"""`nodgate init` as a new user runs it, and a service manager that is not the machine's."""

import asyncio
import os
import re
import shlex
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from support.processes import NODGATE, process
from support.pty_process import spawn
from support.telegram import TOKEN
from support.world import ADMIN, until

_ASKED = re.compile(r"(\]:|\]：|\[Y/n\]|\[y/N\]|\):|）：) $")


def fake_program(folder, name, script=""):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)


async def _systemd(calls, home, env, stack):
    """Once the unit is enabled, runs its command."""
    await until(lambda: calls.exists() and "enable --now" in calls.read_text(), 600)
    unit = (home / ".config/systemd/user/nodgate.service").read_text()
    command = shlex.split(re.search(r"^ExecStart=(.*)", unit, re.MULTILINE)[1])
    log = stack.enter_context((home / "serve.log").open("wb"))
    await stack.enter_async_context(process(*command, env=env, stderr=log))


async def _answer_with_enter(terminal, telegram):
    """Only the token, the ID check and the test card take more than Enter."""
    answered, started, tapped = 0, False, False
    while terminal.child.returncode is None:
        new = terminal.output[answered:]
        if not started and (link := re.search(r"\?start=(\w+)\n", new)):
            started = telegram.say(ADMIN, f"/start {link[1]}") or True
        if not tapped and "Ctrl-C" in new:
            tapped = await telegram.tap(await telegram.card(chat_id=ADMIN), "✅") or True
        if asked := _ASKED.search(new):
            answered += len(new)
            terminal.send({"[y/N]": "y", "):": TOKEN, "）：": TOKEN}.get(asked[1], "") + "\n")
        await asyncio.sleep(0.02)


@asynccontextmanager
async def init_with_enter(telegram, cwd, *arguments, env=None):
    """Runs `init` in that folder, on Linux, and yields its terminal while the service that it installed runs.

    The config is the default one in HOME. `env` adds to the environment, and may give another HOME or PATH.
    ADMIN is the approver `admin`, and the phone then holds the approved test card.
    """
    env = dict(env or {})
    home = Path(env.get("HOME") or Path.home())
    programs, calls = home / "fake-bin", home / "systemctl.log"
    fake_program(programs, "systemctl", f'echo "$@" >> {shlex.quote(str(calls))}')
    env["PATH"] = f"{programs}{os.pathsep}{env.get('PATH') or os.environ['PATH']}"
    command = [NODGATE, "init", "--api-url", telegram.url, "--listen", "127.0.0.1:0", *arguments]
    async with AsyncExitStack() as stack:
        manager = asyncio.create_task(_systemd(calls, home, env, stack))
        stack.callback(manager.cancel)
        terminal = await stack.enter_async_context(spawn(command, env, cwd=cwd))
        try:
            await asyncio.wait_for(_answer_with_enter(terminal, telegram), 120)
        except TimeoutError:
            raise AssertionError(f"It still runs, after:\n{terminal.output}") from None
        assert await terminal.wait() == 0, terminal.output
        yield terminal
