"""`nodgate backup` and `copy`, which open the store themselves."""

import asyncio
import os
import time
from contextlib import AsyncExitStack
from pathlib import Path

import click

from nodgate.cli.common import failure, print_result
from nodgate.cli.options import config_option, json_option
from nodgate.cli.verification import verified_in
from nodgate.cli.wording import say, words
from nodgate.core import times
from nodgate.errors import ConfigError
from nodgate.protocol.audit import Verified


@click.command()
@click.argument("place", default=".", help="A new file, or a folder to put one in.")
@config_option
@json_option
def backup(place: str, config: Path | None, as_json: bool) -> None:
    """Copy the database consistently, whether or not the service is running. Prints the copy's path."""
    from nodgate.config.load import load
    from nodgate.service.admin.backup import write

    target = Path(os.path.expanduser(place)).absolute()
    if target.is_dir() or place.endswith(("/", os.sep)):
        target /= time.strftime("nodgate-%Y%m%dT%H%M%SZ.db", time.gmtime())
    asyncio.run(write(load(config, need_token=False).server, target))
    print_result({"path": str(target), "bytes": target.stat().st_size}, target, as_json)


@click.command()
@config_option
@json_option
def copy(config: Path | None, as_json: bool) -> None:
    """Copy the SQLite store into the empty PostgreSQL database that server.database names."""
    rows, old_file, audit = asyncio.run(_copy(config))
    copied = words("database.copied", rows=sum(rows.values()), tables=len(rows), path=old_file)
    print_result({"rows": rows, "old_file": str(old_file), "audit": audit}, copied, as_json)
    if audit.fault:
        raise failure("invalid_request", "database.audit_fault", cause=audit.fault)
    if not as_json:
        say("database.verified", count=audit.seq, head=audit.head)


async def _copy(config: Path | None) -> tuple[dict[str, int], Path, Verified]:
    """Gives the rows in each table, the SQLite file's new name, and how the copied log verifies."""
    from nodgate.config import load, state
    from nodgate.service.admin import backup, restores, stores
    from nodgate.service.waiters import Waiters
    from nodgate.store import sqlite
    from nodgate.store.restores import RestoreCheck

    settings = load.load(config)
    url, file = settings.server.database, settings.server.state_dir / sqlite.FILE_NAME
    if url is None:
        raise ConfigError("server.database", [words("database.unset")])
    stores.require_postgres()
    from nodgate.store.postgres.copy import to_postgres

    settings.policy()  # A fault in it is reported before anything is copied.
    if not file.exists():
        raise failure("not_found", "database.no_store", path=file)
    async with AsyncExitStack() as stack:
        stack.callback(state.claim(file.parent).release)
        async with sqlite.opened(file, RestoreCheck(file.parent, restores.distrust)) as db:
            await db.write(lambda tx: None)  # Migrates it, and voids approvals if it was restored.
        rows = to_postgres(file, url)
        # Were it ever served again, it would hold approvals that have been consumed since.
        old_file = file.rename(file.with_name(f"copied-{times.now()}.db"))
        await backup.make_safe(old_file)
        db = await stack.enter_async_context(stores.opened(settings.server, Waiters()))
        return rows, old_file, await verified_in(db, settings)
