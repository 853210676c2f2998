"""The PostgreSQL store, which several nodes share.

Each connection has a thread: psycopg's asyncio side does not run on Windows' default loop.
"""

import asyncio
import contextlib
import queue
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, Self, TypeVar

from nodgate.errors import NodgateError
from nodgate.store.postgres.session import Outage, Session, StatementError, connection_options
from nodgate.store.postgres.writer import Connection
from nodgate.store.restores import RestoreCheck
from nodgate.store.transaction import Params, Row, Tx
from nodgate.store.writer import Writer, closed

T = TypeVar("T")

RECONNECT_SECONDS = 0.5


class _Read(NamedTuple):
    sql: str
    params: Params
    future: asyncio.Future[list[Row]]


@contextlib.contextmanager
def migrated(connection: Connection) -> Iterator[None]:
    """A transaction that brings the tables up to date. A failure closes the connection."""
    try:
        connection.begin_at_length()
        yield
        connection.finish()
    except BaseException as error:
        connection.close()
        if isinstance(error, Outage | StatementError):
            raise NodgateError("unavailable", f"The database cannot be used: {error}.") from None
        raise


def _on_loop(loop: asyncio.AbstractEventLoop, callback: Callable[..., None], *args: object) -> None:
    with contextlib.suppress(RuntimeError):  # The loop is gone, and with it whoever waited.
        loop.call_soon_threadsafe(callback, *args)


class _Reader:
    """All the reads that are waiting share one round trip."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._options = options
        self._session: Session | None = None
        self._loop = asyncio.get_running_loop()
        self._batches: queue.SimpleQueue[list[_Read]] = queue.SimpleQueue()
        self._gathering: list[_Read] = []
        self._busy = False
        self._closed = False
        threading.Thread(target=self._run, name="nodgate-reader", daemon=True).start()

    def submit(self, sql: str, params: Params) -> asyncio.Future[list[Row]]:
        if self._closed:
            raise closed()
        if not self._busy:
            self._busy = True
            self._loop.call_soon(self._hand_over)
        self._gathering.append(read := _Read(sql, params, self._loop.create_future()))
        return read.future

    def close(self) -> None:
        self._closed = True
        if not self._busy:
            self._hand_over()

    def _hand_over(self) -> None:
        batch, self._gathering = self._gathering, []
        self._busy = bool(batch)
        if batch or self._closed:
            self._batches.put(batch)

    def _run(self) -> None:
        while batch := self._batches.get():
            _on_loop(self._loop, self._answer, batch, self._fetch(batch))
        self._disconnect()

    def _fetch(self, batch: list[_Read]) -> list[Any]:
        """The rows of each read, or its error."""
        used_before = self._session is not None
        try:
            self._session = self._session or Session(self._options, "SET default_transaction_read_only = on")
            for read in batch:
                self._session.send(read.sql, read.params)
            return self._session.results()
        except Outage as outage:
            self._disconnect()
            if used_before:
                return self._fetch(batch)
            return [NodgateError("unavailable", f"The database cannot be read: {outage}.") for _ in batch]
        except Exception as error:
            self._disconnect()
            return [error] if len(batch) == 1 else [self._fetch([read])[0] for read in batch]

    def _disconnect(self) -> None:
        session, self._session = self._session, None
        if session is not None:
            session.close()

    def _answer(self, batch: list[_Read], answers: list[Any]) -> None:
        for read, answer in zip(batch, answers, strict=True):
            if read.future.cancelled():
                continue
            if isinstance(answer, Exception):
                read.future.set_exception(answer)
            else:
                read.future.set_result(answer)
        self._hand_over()


class Postgres:
    def __init__(
        self,
        options: Mapping[str, Any],
        connection: Connection,
        on_commit: Callable[[Tx], None],
        on_news: Callable[[], None],
        check: RestoreCheck,
    ) -> None:
        self._connection = connection
        self._writer = Writer(connection, Outage, on_commit, check)
        self._reader = _Reader(options)
        self._closing = threading.Event()
        listening = (options, asyncio.get_running_loop(), on_news)
        threading.Thread(target=self._listen, args=listening, name="nodgate-listener", daemon=True).start()

    @classmethod
    async def open(
        cls,
        url: str,
        skew: Callable[[], int],
        on_commit: Callable[[Tx], None],
        on_news: Callable[[], None],
        check: RestoreCheck,
    ) -> Self:
        """`on_news` is called when another node has committed, though not always."""
        options = connection_options(url)
        connection = Connection(options, skew)

        def migrate() -> None:
            with migrated(connection):
                pass

        await asyncio.to_thread(migrate)
        return cls(options, connection, on_commit, on_news, check)

    def _listen(
        self, options: Mapping[str, Any], loop: asyncio.AbstractEventLoop, on_news: Callable[[], None]
    ) -> None:
        own = {self._connection.name.encode()}
        while not self._closing.is_set():
            try:
                with contextlib.closing(Session(options, f"LISTEN {self._connection.channel}")) as session:
                    _on_loop(loop, on_news)
                    while not self._closing.is_set():
                        if session.notifications() - own:
                            _on_loop(loop, on_news)
            except Outage:
                self._closing.wait(RECONNECT_SECONDS)

    def now(self) -> int:
        return self._connection.now()

    def write(self, write: Callable[[Tx], T]) -> asyncio.Future[T]:
        return self._writer.submit(write)

    async def read(self, sql: str, /, **params: Any) -> list[Row]:
        return await self._reader.submit(sql, params)

    async def lookup(self, sql: str, /, **params: Any) -> list[Row]:
        return await self.read(sql, **params)

    async def scrub(self) -> bool:
        return True  # That is up to the server's vacuum.

    async def close(self) -> None:
        self._closing.set()
        self._reader.close()
        await self._writer.close()
