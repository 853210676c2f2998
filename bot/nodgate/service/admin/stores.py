"""Opens the store that the settings name, with its commits waking this process's waiters."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager
from importlib.util import find_spec

from nodgate.config.settings import Server
from nodgate.core import times
from nodgate.errors import ConfigError, NodgateError, install_extra
from nodgate.service import background
from nodgate.service.admin import restores
from nodgate.service.cluster.remote_commits import RemoteCommits
from nodgate.service.waiters import Waiters
from nodgate.store import sqlite
from nodgate.store.database import Database
from nodgate.store.restores import RestoreCheck


@asynccontextmanager
async def opened(
    server: Server, waiters: Waiters, skew: Callable[[], int] = lambda: 0
) -> AsyncIterator[Database]:
    file, check = server.state_dir / sqlite.FILE_NAME, RestoreCheck(server.state_dir, restores.distrust)
    if server.database is None:
        async with sqlite.opened(file, check, lambda: times.now() + skew(), waiters.committed) as db:
            yield db
        return
    require_postgres()
    from nodgate.store.postgres.database import Postgres
    from nodgate.store.postgres.writer import connect

    if file.exists():
        raise NodgateError(
            "unavailable",
            f"server.database names PostgreSQL, and {file} holds a store that would be left behind. "
            "Bring it over with `nodgate copy`, or move it away to go on without it.",
        )
    connection, remote = await asyncio.to_thread(connect, server.database, skew), RemoteCommits(waiters)
    async with aclosing(Postgres(connection, waiters.committed, remote.notified, check)) as db:
        await remote.skip_to_head(db)
        async with background.running(remote.follow(db)):
            yield db


def require_postgres() -> None:
    if not find_spec("psycopg"):
        raise ConfigError("server.database", [f"it needs psycopg; {install_extra('postgres')}"])
