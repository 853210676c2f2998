"""Notices when the service was frozen, as on a laptop that slept."""

import asyncio
import time

from nodgate.service.waiters import WOKE, Waiters
from nodgate.store.database import Database

TICK_SECONDS = 1.0
FROZEN_SECONDS = 5.0


class Uptime:
    def __init__(self) -> None:
        self.ticked_at = 0.0
        """By the wall clock, since the monotonic one stands still in a sleep."""
        self.woke_at = 0.0
        """The last start or wake, by the monotonic clock."""
        self.awake_since = 0
        """The same moment, by the database's clock."""

    def tick(self, now: int) -> None:
        """Call this before relying on the times above: your work may be the first after a wake."""
        if (wall := time.time()) - self.ticked_at > FROZEN_SECONDS:
            self.woke_at, self.awake_since = time.monotonic(), now
        self.ticked_at = wall

    async def keep_ticking(self, db: Database, waiters: Waiters) -> None:
        self.tick(db.now())
        while True:
            woke_at = self.woke_at
            await asyncio.sleep(TICK_SECONDS)
            self.tick(db.now())
            if self.woke_at != woke_at:
                waiters.wake(WOKE)
