"""A backup that is safe to restore, and to keep."""

import asyncio
import os
import tempfile
from pathlib import Path

from nodgate.config.settings import Server
from nodgate.core.actor import SERVICE
from nodgate.errors import NodgateError
from nodgate.service.admin import restores
from nodgate.service.audit import stored_secrets
from nodgate.service.requests import edits
from nodgate.service.trust import grants
from nodgate.store import backup, sqlite
from nodgate.store.transaction import Tx


async def make_safe(file: Path) -> None:
    """For a copy that the service goes on without. Only what still waits in it keeps its secrets."""
    backup.mark_as_copy(file)
    if backup.format_of(file) == 1:  # Nothing in it is masked, and 0.1.0 must still be able to open it.
        return
    async with sqlite.opened(file) as db:
        await db.write(_retire)
        while (await stored_secrets.mask_next(db, age=0)).more:
            pass
    await asyncio.to_thread(backup.compact, file)


def _retire(tx: Tx) -> None:
    restores.void_approvals(tx)
    edits.DRAFT.delete_all(tx)  # They spell out arguments.
    # A restore would end them, and their keys would let a masked password be guessed.
    grants.delete_expired(tx)
    for grant_id in grants.delete_allowances(tx):
        tx.log("grant_revoked", SERVICE, grant=grant_id)


async def write(settings: Server, target: Path) -> None:
    """Whole or not at all, and never over another file."""
    source = settings.state_dir / sqlite.FILE_NAME
    if settings.database:
        raise NodgateError("invalid_request", "The state is in PostgreSQL. Back it up with pg_dump.")
    try:
        if not source.exists():
            raise NodgateError("not_found", f"There is no database at {source}. Is this the right config?")
        if os.path.lexists(target):
            raise NodgateError("already_exists", f"{target} exists. Give a new name, or a folder.")
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".nodgate-") as folder:
            scratch = Path(folder, sqlite.FILE_NAME)
            await asyncio.to_thread(backup.copy, source, scratch)
            await make_safe(scratch)
            scratch.rename(target)
    except OSError as error:
        raise NodgateError(
            "unavailable", f"{source} cannot be copied to {target}: {error.strerror}."
        ) from None
