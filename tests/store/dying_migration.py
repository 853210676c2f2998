"""`dying_migration.py FILE_OR_URL`: a migration for each number read, killed after so many statements.

It prints how each ended. Forking spares each one the imports.
"""

import asyncio
import itertools
import os
import signal
import sys
from pathlib import Path
from types import SimpleNamespace

from nodgate.store import schema, sqlite

[store] = sys.argv[1:]
if on_postgres := store.startswith("postgres"):
    from nodgate.store.postgres.writer import migrated


def die_after(statements):
    migrate, counter = schema.migrate, itertools.count(1)

    def dying(connection, *arguments, **options):
        def run(sql, params):
            rows = connection.run(sql, params)
            if next(counter) == statements:
                connection.run("SELECT 1", {})  # PostgreSQL's writes are sent with the next read.
                os.kill(os.getpid(), signal.SIGKILL)
            return rows

        if not on_postgres:  # As in a large store, pages reach the disk before the commit.
            connection.run("PRAGMA cache_size = 1", {})
        migrate(SimpleNamespace(run=run), *arguments, **options)

    schema.migrate = dying


async def open_store():
    if on_postgres:
        with migrated(store):
            return
    async with sqlite.opened(Path(store)):
        return


for line in sys.stdin:
    if not (child := os.fork()):
        die_after(int(line))
        asyncio.run(open_store())
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
