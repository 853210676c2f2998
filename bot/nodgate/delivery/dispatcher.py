"""Runs a queue for each chat with something to send, so that no chat holds up another."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Mapping

from nodgate.cards.renderer import Renderer
from nodgate.delivery.channel import Channel
from nodgate.delivery.chat_queue import ChatQueue
from nodgate.delivery.pacing import backoff
from nodgate.errors import NodgateError
from nodgate.service import waiters
from nodgate.service.context import Context
from nodgate.service.outbox import notices, routing
from nodgate.service.outbox.routing import Destination

log = logging.getLogger(__name__)

# For what becomes due by time alone: a delayed card, the end of a quiet spell.
POLL_SECONDS = 1.0
LONGEST_REST = 0.02


async def _rest(began: float) -> None:
    """Lets commits gather, since a read after each costs more than sending. Slow reads mean a longer rest."""
    await asyncio.sleep(min(LONGEST_REST, 5 * (time.monotonic() - began)))


class Dispatcher:
    def __init__(self, ctx: Context, renderer: Renderer, channels: Mapping[str, Channel]) -> None:
        self._ctx = ctx
        self._renderer = renderer
        self._channels = channels
        self._busy: set[Destination] = set()
        self._queues: dict[Destination, ChatQueue] = {}

    async def run(self) -> None:
        async with asyncio.TaskGroup() as queues:
            while True:
                with self._ctx.waiters.watch(waiters.OUTBOX) as watch:
                    began = time.monotonic()
                    try:
                        for to in await notices.destinations(self._ctx.db) - self._busy:
                            self._busy.add(to)
                            queues.create_task(self._drain(to))
                    except NodgateError as error:
                        log.warning("The outbox cannot be read: %s", error)
                    await _rest(began)
                    await watch.changed(POLL_SECONDS)

    async def _drain(self, to: Destination) -> None:
        if to not in self._queues:
            self._queues[to] = ChatQueue(self._ctx, self._renderer, self._channels.get(to[0]), to)
        queue, failures = self._queues[to], 0
        while True:
            try:
                with self._ctx.waiters.watch(waiters.OUTBOX) as watch:
                    began = time.monotonic()
                    if not await queue.step():
                        await _rest(began)
                        if not watch.future.done():
                            self._busy.remove(to)
                            is_ours = self._ctx.settings.is_our_chat(*to) or to[0] == routing.APPRISE
                            if not (is_ours or queue.is_rendering):
                                del self._queues[to]  # Or each stranger who writes would leave a queue.
                            return
                failures = 0
            except Exception as error:
                queue.warn(error)
                await asyncio.sleep(backoff(failures))
                failures += 1

    async def flush(self, seconds: float) -> None:
        """Let the cards catch up before the process ends. The rest goes out at the next start."""
        with contextlib.suppress(TimeoutError, NodgateError):
            async with asyncio.timeout(seconds):
                while await notices.destinations(self._ctx.db):
                    for queue in self._queues.values():
                        queue.quiet_until = 0
                    self._ctx.waiters.wake(waiters.OUTBOX)
                    await asyncio.sleep(0.005)
