"""After a start or a wake nothing runs until the chats have been read, since a `/stop` may wait there."""

import asyncio
import time

from nodgate.errors import NodgateError
from nodgate.service.context import Context
from nodgate.store.transaction import Tx

WAIT_SECONDS = 5.0


class Unread(NodgateError):
    """Try the write again after `until_read`. As a refusal, it restarts no other write of its batch."""

    def __init__(self) -> None:
        super().__init__("unavailable", "The chat has not been read yet.")


def is_awaited(ctx: Context) -> bool:
    return time.monotonic() < ctx.uptime.woke_at + WAIT_SECONDS


def _is_unread(ctx: Context) -> bool:
    if not is_awaited(ctx):
        return False
    listeners = map(ctx.listeners.get, ctx.settings.platforms_in_use)
    return not all(listener and listener.state.state in ("up", "failed") for listener in listeners)


def require_read(tx: Tx, ctx: Context) -> None:
    ctx.uptime.tick(tx.now)
    if _is_unread(ctx):
        raise Unread


async def until_read(ctx: Context) -> None:
    while _is_unread(ctx):
        await asyncio.sleep(0.01)
