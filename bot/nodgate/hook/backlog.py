"""Outcomes that the service has missed. They wait in files, so that its absence slows no call."""

import os
import subprocess
import sys
import time
from contextlib import suppress

from nodgate.hook.connection import Away, Failure, Service

# The oldest are kept: later calls began during the outage, so the service knows nothing of them.
MOST_KEPT = 100
RETRY_SECONDS = 60


def keep(state: str | None, target: str, event: bytes) -> None:
    """The first of an outage starts a process that waits for a restart. After that, the next hook sends."""
    with suppress(Failure, OSError):
        folder = Service(state).backlog(state)
        for private in (os.path.dirname(os.path.dirname(folder)), folder):
            os.makedirs(private, 0o700, exist_ok=True)
        if (count := len(os.listdir(folder))) >= MOST_KEPT:
            return
        _store(folder, f"{time.time_ns()}-{os.getpid()}", target.encode() + b"\n" + event)
        if not count:
            # -P, since the current folder is the agent's, and may hold a module of any name.
            command, nowhere = [sys.executable, "-P", "-m", __name__, state or ""], subprocess.DEVNULL
            subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere, start_new_session=True)


def _store(folder: str, name: str, content: bytes) -> None:
    """Written beside the folder and then moved in, so that nobody sends half of it."""
    draft = f"{folder}-{name}"
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(content)
    os.replace(draft, os.path.join(folder, name))


def deliver(service: Service, folder: str) -> None:
    """Raises Away. The service takes no harm from one that two processes both send."""
    for name in sorted(os.listdir(folder)):
        with suppress(OSError):  # Another process has sent it.
            with open(path := os.path.join(folder, name), "rb") as file:
                target, _, event = file.read().partition(b"\n")
            try:
                service.post(target.decode(), event)
            except Away:
                raise
            except (Failure, ValueError):
                pass  # It would be refused every time.
            os.remove(path)


def _wait_for_restart(state: str | None) -> None:
    deadline = time.monotonic() + RETRY_SECONDS
    while time.monotonic() < deadline:
        time.sleep(0.5)
        with suppress(Away):
            service = Service(state)
            return deliver(service, service.backlog(state))
    return None


if __name__ == "__main__":
    _wait_for_restart(sys.argv[1] or None)
