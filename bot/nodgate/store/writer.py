"""One thread runs every write that is waiting, and commits once for all of them."""

import contextlib
from collections.abc import Callable
from functools import partial
from typing import Any

from nodgate.errors import NodgateError
from nodgate.store.restores import RestoreCheck, Stamped
from nodgate.store.transaction import Tx
from nodgate.store.worker import Job, Worker

_Write = Job[Callable[[Tx], Any]]


class Retry(Exception):
    """Raised by a connection when nothing was committed, and the same writes may well succeed at once."""


class Writer(Worker[Callable[[Tx], Any]]):
    """A result comes after the commit. A write may be run twice, so it changes only its transaction."""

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
        super().__init__("nodgate-writer")

    def _disconnect(self) -> None:
        self._connection.close()
        if self._check:
            self._check.close()

    def _process(self, batch: list[_Write]) -> Callable[[], None] | None:
        jobs = list(batch)
        try:
            while True:
                with contextlib.suppress(Retry):
                    tx = Tx(self._connection)
                    if self._check:
                        self._check.begun(self._connection, tx)
                    if (failed := self._apply(tx, jobs)) is None:
                        tx.commit()
                        if self._check:
                            self._check.committed(tx)
                        return partial(self._on_commit, tx)
                    # Rare, since refusals come before writing. Starting again costs less than savepoints.
                    jobs.remove(failed)
                self._connection.rollback()
        except Exception as error:
            with contextlib.suppress(Exception):
                self._connection.rollback()
            for job in jobs:
                job.error = NodgateError("unavailable", f"The database cannot be written: {error}.")
            return None

    def _apply(self, tx: Tx, jobs: list[_Write]) -> _Write | None:
        """Run the jobs. Stops at, and returns, one that failed halfway."""
        for job in jobs:
            writes = tx.writes
            try:
                job.result, job.error = job.task(tx), None
            except self._outage:
                raise
            except Exception as error:
                job.error = error
                if tx.writes != writes or not isinstance(error, NodgateError):
                    return job
        return None
