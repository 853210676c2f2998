"""A backup that is safe to restore."""

import asyncio
import os
import tempfile
from pathlib import Path

from nodgate.config.settings import Server
from nodgate.core.actor import SERVICE
from nodgate.core.errors import NodgateError
from nodgate.desk import ledger, stores
from nodgate.store import backup
from nodgate.store.sqlite import FILE_NAME
from nodgate.store.transaction import Tx


def _void_approvals(tx: Tx) -> None:
    """The live service may spend them, and a restored one would then let them run a second time."""
    for request in ledger.live(tx):
        if request.unspent:
            ledger.end(tx, SERVICE, request, "restored")


async def write(settings: Server, target: Path) -> None:
    """Whole or not at all, and never over another file."""
    source = settings.state_dir / FILE_NAME
    if settings.database:
        raise NodgateError("invalid_request", "The state is in PostgreSQL. Back it up with pg_dump.")
    try:
        if not source.exists():
            raise NodgateError("not_found", f"There is no database at {source}. Is this the right config?")
        if os.path.lexists(target):
            raise NodgateError("already_exists", f"{target} exists. Give a new name, or a folder.")
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".nodgate-") as folder:
            scratch = Path(folder, FILE_NAME)
            await asyncio.to_thread(backup.copy, source, scratch)
            async with stores.file_alone(scratch) as db:
                await db.write(_void_approvals)
            scratch.rename(target)
    except OSError as error:
        raise NodgateError(
            "unavailable", f"{source} cannot be copied to {target}: {error.strerror}."
        ) from None
