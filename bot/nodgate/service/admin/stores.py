"""Opens the store that the settings name, with its commits waking this process's waiters."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from importlib.util import find_spec
from pathlib import Path

from nodgate.config.settings import Server
from nodgate.core import times
from nodgate.errors import ConfigError, NodgateError
from nodgate.service import background
from nodgate.service.admin import restores
from nodgate.service.cluster.remote_commits import RemoteCommits
from nodgate.service.waiters import Waiters
from nodgate.store.database import Database
from nodgate.store.restores import RestoreCheck
from nodgate.store.sqlite import FILE_NAME, Sqlite


def opened(
    server: Server, waiters: Waiters, skew: Callable[[], int] = lambda: 0
) -> AbstractAsyncContextManager[Database]:
    file, check = server.state_dir / FILE_NAME, RestoreCheck(server.state_dir, restores.distrust)
    if server.database is None:
        return _sqlite(file, waiters, skew, check)
    require_postgres()
    if file.exists():
        raise NodgateError(
            "unavailable",
            f"server.database names PostgreSQL, and {file} holds a store that would be left behind. "
            "Bring it over with `nodgate copy`, or move it away to go on without it.",
        )
    return _postgres(server.database, waiters, skew, check)


def file_alone(file: Path, check: RestoreCheck | None = None) -> AbstractAsyncContextManager[Database]:
    """A SQLite store that no service runs on."""
    return _sqlite(file, Waiters(), lambda: 0, check)


def require_postgres() -> None:
    if not find_spec("psycopg"):
        raise ConfigError("server.database", ["it needs psycopg; install nodgate with the `postgres` extra"])


@asynccontextmanager
async def _sqlite(
    file: Path, waiters: Waiters, skew: Callable[[], int], check: RestoreCheck | None
) -> AsyncIterator[Database]:
    db = await Sqlite.open(file, lambda: times.now() + skew(), waiters.committed, check)
    try:
        yield db
    finally:
        await db.close()


@asynccontextmanager
async def _postgres(
    url: str, waiters: Waiters, skew: Callable[[], int], check: RestoreCheck
) -> AsyncIterator[Database]:
    from nodgate.store.postgres.database import Postgres
    from nodgate.store.postgres.writer import connect

    remote = RemoteCommits(waiters)
    db = Postgres(await asyncio.to_thread(connect, url, skew), waiters.committed, remote.notified, check)
    try:
        await remote.skip_to_head(db)
        async with background.running(remote.follow(db)):
            yield db
    finally:
        await db.close()
