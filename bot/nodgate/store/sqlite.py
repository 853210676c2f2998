"""The SQLite store."""

import asyncio
import contextlib
import itertools
import secrets
import sqlite3
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path
from typing import Any, cast

import aiosqlite

from nodgate.core import times
from nodgate.errors import NodgateError
from nodgate.store import schema
from nodgate.store.database import Database
from nodgate.store.restores import HEAD, STAMP, Origin, RestoreCheck
from nodgate.store.transaction import Params, Row, Tx
from nodgate.store.worker import closed
from nodgate.store.writer import Writer

FILE_NAME = "nodgate.db"
_ROWS_PER_INSERT = 100
_LOOKUPS_PER_TURN = 500
_SCRUB_TIMEOUT_MS = 50
# Every commit empties a reader's cache, so more would only take memory.
_READER_CACHE = "PRAGMA cache_size = -400"


class _Connection:
    def __init__(self, path: Path, clock: Callable[[], int]) -> None:
        self._clock = clock
        path.touch(0o600)
        self.db = sqlite3.connect(path, isolation_level=None, check_same_thread=False, cached_statements=256)
        try:
            self.begin()
            schema.migrate(self, row_number_key="INTEGER PRIMARY KEY")
            self.db.commit()
            self.db.execute("PRAGMA journal_mode = WAL")
            # With less than FULL, a power cut could bring back a consumed approval.
            self.db.execute("PRAGMA synchronous = FULL")
            self.db.execute("PRAGMA fullfsync = ON")
            # What is pruned or masked must not linger in free pages.
            self.db.execute("PRAGMA secure_delete = ON")
        except BaseException:
            self.db.close()
            raise

    def begin(self) -> int:
        self.db.execute("BEGIN IMMEDIATE")
        return self._clock()

    def origin(self, witness: RestoreCheck) -> Origin:
        [(stamp, head)] = self.run(f"SELECT (SELECT state {STAMP}), ({HEAD})", {})
        return Origin(stamp, stamp == witness.stamp and str(stamp).startswith(f'"{witness.inode}/'), head)

    def stamp(self, witness: RestoreCheck) -> str:
        stamp = f'"{witness.inode}/{secrets.token_hex(8)}"'
        self.run("INSERT OR REPLACE INTO facts VALUES ('stamp', :stamp, NULL)", {"stamp": stamp})
        return stamp

    def run(self, sql: str, params: Params) -> list[Row]:
        return self.db.execute(sql, params).fetchall()

    def insert(self, table: str, rows: Sequence[Row]) -> None:
        for start in range(0, len(rows), _ROWS_PER_INSERT):
            chunk = rows[start : start + _ROWS_PER_INSERT]
            marks = ",".join([f"({','.join('?' * len(chunk[0]))})"] * len(chunk))
            self.db.execute(f"INSERT INTO {table} VALUES {marks}", [value for row in chunk for value in row])

    def commit(self, tx: Tx) -> None:
        self.db.commit()

    def rollback(self) -> None:
        self.db.rollback()

    def close(self) -> None:
        self.db.close()


class _Sqlite:
    def __init__(
        self, path: Path, writer: Writer, reader: aiosqlite.Connection, clock: Callable[[], int]
    ) -> None:
        self.now, self.write = clock, writer.submit
        self._reader: aiosqlite.Connection | None = reader
        self._lookups = sqlite3.connect(path, isolation_level=None, timeout=0)
        with contextlib.suppress(sqlite3.OperationalError):
            self._lookups.execute(_READER_CACHE)
        self._turns = itertools.count()

    async def read(self, sql: str, /, **params: Any) -> list[Row]:
        if self._reader is None:
            raise closed()
        try:
            return cast(list[Row], await self._reader.execute_fetchall(sql, params))
        except sqlite3.OperationalError as error:
            raise NodgateError("unavailable", f"The database cannot be read: {error}.") from None

    async def lookup(self, sql: str, /, **params: Any) -> list[Row]:
        """On the loop: in WAL a reader waits for no writer, and the hop to a thread costs ten such reads."""
        if next(self._turns) % _LOOKUPS_PER_TURN == 0:
            await asyncio.sleep(0)  # So that a caller that polls lets others run.
        if self._reader is not None:
            with contextlib.suppress(sqlite3.OperationalError):
                return self._lookups.execute(sql, params).fetchall()
        return await self.read(sql, **params)

    async def scrub(self) -> bool:
        """Old pages stay in the write-ahead log, and in the file itself until the next checkpoint."""
        [(timeout,)] = await self.read("PRAGMA busy_timeout")
        # The writer stands still while this waits for a long reader, such as a backup.
        await self.read(f"PRAGMA busy_timeout = {_SCRUB_TIMEOUT_MS}")
        try:
            [(busy, _, _)] = await self.read("PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            await self.read(f"PRAGMA busy_timeout = {timeout}")
        return not busy

    def close(self) -> None:
        self._reader = None
        self._lookups.close()


@contextlib.asynccontextmanager
async def opened(
    path: Path,
    check: RestoreCheck | None = None,
    clock: Callable[[], int] = times.now,
    on_commit: Callable[[Tx], None] = lambda tx: None,
) -> AsyncIterator[Database]:
    try:
        connection = await asyncio.to_thread(_Connection, path, clock)
    except (sqlite3.Error, OSError) as error:
        raise NodgateError("unavailable", f"The database {path} cannot be opened: {error}.") from None
    async with (
        contextlib.aclosing(Writer(connection, sqlite3.OperationalError, on_commit, check)) as writer,
        aiosqlite.connect(path, isolation_level=None) as reader,
    ):
        await reader.execute_fetchall("PRAGMA query_only = ON")
        await reader.execute_fetchall(_READER_CACHE)
        await reader.execute_fetchall("PRAGMA checkpoint_fullfsync = ON")
        with contextlib.closing(_Sqlite(path, writer, reader, clock)) as db:
            yield db
