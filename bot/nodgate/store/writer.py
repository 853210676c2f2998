"""One thread runs every write that is waiting, and commits once for all of them."""

import asyncio
import contextlib
import queue
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from nodgate.errors import NodgateError
from nodgate.store.database import Again
from nodgate.store.restores import RestoreCheck, Stamped
from nodgate.store.transaction import Tx

T = TypeVar("T")

MAX_BATCH = 500


class _Job:
    __slots__ = ("error", "future", "result", "write")

    def __init__(self, write: Callable[[Tx], Any], future: asyncio.Future[Any]) -> None:
        self.write = write
        self.future = future
        self.result: Any = None
        self.error: Exception | None = None


def closed() -> NodgateError:
    return NodgateError("unavailable", "The service is shutting down. Nothing was cancelled; try again.")


class Writer:
    def __init__(
        self,
        connection: Stamped,
        outage: type[Exception],
        on_commit: Callable[[Tx], None],
        check: RestoreCheck | None,
    ) -> None:
        """`outage` is what the driver raises when the database is locked, full or away."""
        self._connection = connection
        self._outage = outage
        self._check = check
        self._on_commit = on_commit
        self._loop = asyncio.get_running_loop()
        self._jobs: queue.SimpleQueue[list[_Job] | None] = queue.SimpleQueue()
        self._gathering: list[_Job] = []
        self._closed = False
        self._ended: asyncio.Future[None] = self._loop.create_future()
        threading.Thread(target=self._run, name="nodgate-writer", daemon=True).start()

    def submit(self, write: Callable[[Tx], T]) -> asyncio.Future[T]:
        """The result comes after the commit. A write may be run twice, so it changes only its transaction."""
        if self._closed:
            raise closed()
        future = self._loop.create_future()
        if not self._gathering:
            # Waking the thread only after this turn of the loop keeps the two from fighting over the GIL.
            self._loop.call_soon(self._hand_over)
        self._gathering.append(_Job(write, future))
        return future

    def _hand_over(self) -> None:
        if self._gathering:
            self._jobs.put(self._gathering)
            self._gathering = []

    async def close(self) -> None:
        self._closed = True
        self._hand_over()
        self._jobs.put(None)
        await asyncio.shield(self._ended)

    def _run(self) -> None:
        while (batch := self._jobs.get()) is not None:
            while len(batch) < MAX_BATCH and not self._jobs.empty():
                if (more := self._jobs.get()) is None:
                    self._jobs.put(None)
                    break
                batch += more
            self._on_loop(self._answer, batch, self._commit(batch))
        try:
            self._connection.close()
            if self._check:
                self._check.close()
        finally:
            self._on_loop(self._ended.set_result, None)

    def _on_loop(self, callback: Callable[..., None], *args: object) -> None:
        with contextlib.suppress(RuntimeError):  # The loop is gone, and with it whoever waited.
            self._loop.call_soon_threadsafe(callback, *args)

    def _commit(self, batch: list[_Job]) -> Tx | None:
        jobs = list(batch)
        try:
            while True:
                with contextlib.suppress(Again):
                    tx = Tx(self._connection)
                    if self._check:
                        self._check.begun(self._connection, tx)
                    if (spoiler := self._apply(tx, jobs)) is None:
                        tx.commit()
                        if self._check:
                            self._check.committed(tx)
                        return tx
                    # Rare, since refusals come before writing. Starting again costs less than savepoints.
                    jobs.remove(spoiler)
                self._connection.rollback()
        except Exception as error:
            with contextlib.suppress(Exception):
                self._connection.rollback()
            for job in jobs:
                job.error = NodgateError("unavailable", f"The database cannot be written: {error}.")
            return None

    def _apply(self, tx: Tx, jobs: list[_Job]) -> _Job | None:
        """Run the jobs. Stops at, and returns, one that failed halfway."""
        for job in jobs:
            writes = tx.writes
            try:
                job.result, job.error = job.write(tx), None
            except self._outage:
                raise
            except Exception as error:
                job.error = error
                if tx.writes != writes or not isinstance(error, NodgateError):
                    return job
        return None

    def _answer(self, batch: list[_Job], tx: Tx | None) -> None:
        for job in batch:
            if job.future.cancelled():
                continue
            if job.error is None:
                job.future.set_result(job.result)
            else:
                job.future.set_exception(job.error)
        if tx is not None:
            self._on_commit(tx)
