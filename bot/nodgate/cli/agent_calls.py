"""Shared by the commands that ask as an agent."""

import asyncio
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from nodgate.client.gate import Gate
from nodgate.config import locate

Timeout = Annotated[str | None, typer.Option(help="How long to wait for a person, such as 90s or 10m.")]
Session = Annotated[str | None, typer.Option(help="The session that this belongs to.")]
Key = Annotated[str | None, typer.Option(help="A rerun with the same key joins the same request.")]


def connect(config: Path | None) -> Gate:
    """Rides out a restart, but fails soon if the service was never there."""
    from nodgate.client.remote import Remote

    return Gate(Remote(None, None, config, locate.AGENT_TOKEN_FILE, patience=30, first_patience=2))


@contextmanager
def on_signals(react: Callable[[int], object]) -> Iterator[None]:
    """Calls `react` on the loop. A signal that is ignored, as under nohup, stays ignored."""
    loop = asyncio.get_running_loop()
    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    earlier = {
        number: signal.signal(number, lambda number, _: loop.call_soon_threadsafe(react, number))
        for number in numbers
        if signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
