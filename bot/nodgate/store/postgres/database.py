"""The PostgreSQL store, which several nodes share.

Each connection has a thread: psycopg's asyncio side does not run on Windows' default loop.
"""

import asyncio
import contextlib
import threading
from collections.abc import Callable, Mapping
from typing import Any

from nodgate.errors import NodgateError
from nodgate.store.postgres.session import Outage, Session
from nodgate.store.postgres.writer import Connection
from nodgate.store.restores import RestoreCheck
from nodgate.store.transaction import Params, Row, Tx
from nodgate.store.worker import Job, Worker, on_loop
from nodgate.store.writer import Writer

RECONNECT_SECONDS = 0.5
VACUUM_EVERY = 60_000
# It takes no lock that a read or a write would wait for.
_VACUUM = "VACUUM (SKIP_LOCKED, TRUNCATE false) arguments, requests, facts"


class _Reader(Worker[tuple[str, Params]]):
    """All the reads that are waiting share one round trip."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._options = options
        self._session: Session | None = None
        super().__init__("nodgate-reader")

    def _process(self, batch: list[Job[tuple[str, Params]]]) -> None:
        reused = self._session is not None
        try:
            self._session = self._session or Session(self._options, "SET default_transaction_read_only = on")
            cursors = [self._session.send(*job.task) for job in batch]
            self._session.sync()
            for job, cursor in zip(batch, cursors, strict=True):
                job.result = cursor.fetchall()
        except Outage as outage:
            self._disconnect()
            if reused:  # It may have been dropped while it was idle.
                return self._process(batch)
            for job in batch:
                job.error = NodgateError("unavailable", f"The database cannot be read: {outage}.")
        except Exception as error:
            self._disconnect()
            if len(batch) == 1:
                batch[0].error = error
            else:
                for job in batch:
                    self._process([job])

    def _disconnect(self) -> None:
        if self._session is not None:
            self._session.close()
        self._session = None


class Postgres:
    def __init__(
        self,
        connection: Connection,
        on_commit: Callable[[Tx], None],
        on_notify: Callable[[], None],
        check: RestoreCheck,
    ) -> None:
        """`on_notify` is called when another node has committed, though not always."""
        self._connection = connection
        self._writer = Writer(connection, Outage, on_commit, check)
        self.now, self.write = connection.now, self._writer.submit
        self._reader = _Reader(connection.options)
        self._closing = threading.Event()
        self._vacuum_at = 0
        listening = (asyncio.get_running_loop(), on_notify)
        threading.Thread(target=self._listen, args=listening, name="nodgate-listener", daemon=True).start()

    def _listen(self, loop: asyncio.AbstractEventLoop, on_notify: Callable[[], None]) -> None:
        writer = self._connection
        while not self._closing.is_set():
            try:
                with contextlib.closing(Session(writer.options, f"LISTEN {writer.channel}")) as session:
                    on_loop(loop, on_notify)
                    while not self._closing.is_set():
                        for notification in session.notifications():
                            if notification.payload != writer.name:
                                on_loop(loop, on_notify)
            except Outage:
                self._closing.wait(RECONNECT_SECONDS)

    async def read(self, sql: str, /, **params: Any) -> list[Row]:
        rows: list[Row] = await self._reader.submit((sql, params))
        return rows

    lookup = read

    async def scrub(self) -> bool:
        """An overwritten row stays until a vacuum, which the server's own may put off for weeks."""
        if self.now() < self._vacuum_at:
            return False
        self._vacuum_at = self.now() + VACUUM_EVERY
        return await asyncio.to_thread(self._vacuum)

    def _vacuum(self) -> bool:
        with contextlib.suppress(Outage), contextlib.closing(Session(self._connection.options)) as session:
            session.run(_VACUUM, {})
            return True
        return False

    async def aclose(self) -> None:
        self._closing.set()
        await asyncio.gather(self._reader.aclose(), self._writer.aclose())
