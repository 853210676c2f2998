"""Wakes this node's waiters for what other nodes have committed, by following the audit log."""

import asyncio
from contextlib import suppress

from nodgate.errors import NodgateError
from nodgate.service import waiters
from nodgate.service.requests import ledger
from nodgate.store.database import Database
from nodgate.store.restores import HEAD
from nodgate.store.transaction import Tx

POLL_SECONDS = 1.0
_PAGE = 1000

# The event that ends a request is named after its status.
_SINCE = f"""SELECT seq, code, CASE WHEN type = status THEN state END
    FROM (SELECT seq, type, request_id FROM events WHERE seq >= :seen ORDER BY seq LIMIT {_PAGE}) AS latest
    LEFT JOIN requests ON id = request_id ORDER BY seq"""


class News:
    """A notification only says that there is something to read, so losing one costs a second."""

    def __init__(self, waiting: waiters.Waiters) -> None:
        self._waiters = waiting
        self._bell = asyncio.Event()
        self._seen = 0
        waiting.observers.append(self._committed_here)

    def ring(self) -> None:
        self._bell.set()
        self._waiters.wake(waiters.OUTBOX)

    def _committed_here(self, tx: Tx) -> None:
        if tx.events and tx.events[0].seq <= self._seen + 1:
            self._seen = tx.events[-1].seq

    async def skip_the_past(self, db: Database) -> None:
        [(self._seen,)] = await db.read(HEAD)

    async def follow(self, db: Database) -> None:
        while True:
            poll = asyncio.get_running_loop().call_later(POLL_SECONDS, self._bell.set)
            try:
                await self._bell.wait()
            finally:
                poll.cancel()
            self._bell.clear()
            with suppress(NodgateError):
                await self._catch_up(db)

    async def _catch_up(self, db: Database) -> None:
        seen = self._seen
        page = await db.read(_SINCE, seen=seen)
        if seen and not page:  # A restore has made the log shorter.
            await self.skip_the_past(db)
        rows = [row for row in page if row[0] > seen]
        for _, code, ended in rows:
            if code:
                self._waiters.card_changed(ended and ledger.decode(ended))
        if rows:
            self._seen = max(self._seen, rows[-1][0])
            self._waiters.wake(waiters.ANY_EVENT)
        if len(page) == _PAGE:
            self._bell.set()
