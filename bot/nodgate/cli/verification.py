"""Verifies the whole audit log, for `audit verify`, `copy` and `doctor`."""

from typing import TYPE_CHECKING

from nodgate.cli.progress import progress
from nodgate.cli.wording import words
from nodgate.client.approver import Approver
from nodgate.core.actor import Actor
from nodgate.protocol.audit import Verified

if TYPE_CHECKING:
    from nodgate.config.settings import Settings
    from nodgate.store.database import Database


async def verified(approver: Approver, head: str | None = None) -> Verified:
    """Through a service, one batch of events at a time."""
    seq, found = 0, False
    with progress(words("audit.verifying")) as advance:
        while True:
            result = await approver.call("verify", Verified, after=seq, head=head)
            seq, found = result.seq, found or result.head_found
            advance(seq, result.total)
            if result.done:
                break
    result.head_found = found
    if head and not found and not result.fault:
        result.fault = f"No event has the hash {head}. The log's tail was cut, or the log was written anew."
    return result


async def verified_in(db: "Database", settings: "Settings") -> Verified:
    """Starts no timers or channels, so that verifying ends no request."""
    from nodgate.client.local import Local
    from nodgate.service.context import Context
    from nodgate.service.waiters import Waiters

    async def no_reload(actor: Actor) -> list[str]:
        return []

    return await verified(Approver(Local(Context(db, Waiters(), settings, settings.policy(), no_reload))))
