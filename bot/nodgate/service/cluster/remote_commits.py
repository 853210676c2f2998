"""Wakes this node's waiters for what other nodes have committed, by following the audit log."""

from contextlib import suppress

from nodgate.errors import NodgateError
from nodgate.service import waiters
from nodgate.service.requests import ledger
from nodgate.store.database import Database
from nodgate.store.restores import HEAD
from nodgate.store.transaction import Tx

POLL_SECONDS = 1.0
_PAGE = 1000
_NOTIFIED = "*notified"

# The event that ends a request is named after its status.
_SINCE = f"""SELECT seq, code, CASE WHEN type = status THEN state END
    FROM (SELECT seq, type, request_id FROM events WHERE seq >= :since ORDER BY seq LIMIT {_PAGE}) AS latest
    LEFT JOIN requests ON id = request_id ORDER BY seq"""


class RemoteCommits:
    """A notification only says that there is something to read, so losing one costs a second."""

    def __init__(self, waiting: waiters.Waiters) -> None:
        self._waiters = waiting
        self._last_seq = 0
        waiting.observers.append(self._committed_here)

    def notified(self) -> None:
        self._waiters.wake(_NOTIFIED)
        self._waiters.wake(waiters.OUTBOX)

    def _committed_here(self, tx: Tx) -> None:
        if tx.events and tx.events[0].seq <= self._last_seq + 1:
            self._last_seq = tx.events[-1].seq

    async def skip_to_head(self, db: Database) -> None:
        [(self._last_seq,)] = await db.read(HEAD)

    async def follow(self, db: Database) -> None:
        while True:
            with self._waiters.watch(_NOTIFIED) as watch:
                with suppress(NodgateError):
                    await self._catch_up(db)
                await watch.changed(POLL_SECONDS)

    async def _catch_up(self, db: Database) -> None:
        last_seq = self._last_seq
        page = await db.read(_SINCE, since=last_seq)
        if last_seq and not page:  # A restore has made the log shorter.
            await self.skip_to_head(db)
        rows = [row for row in page if row[0] > last_seq]
        for _, code, ended in rows:
            if code:
                self._waiters.card_changed(ended and ledger.decode(ended))
        if rows:
            self._last_seq = max(self._last_seq, rows[-1][0])
            self._waiters.wake(waiters.ANY_EVENT)
        if len(page) == _PAGE:
            self._waiters.wake(_NOTIFIED)
