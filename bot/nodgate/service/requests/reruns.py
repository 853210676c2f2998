"""Calls that started and never reported how they ended. To run one again may do it twice."""

from collections.abc import Iterator

from nodgate.core.actor import SERVICE
from nodgate.core.autonomy import BY_POLICY
from nodgate.core.request import Request
from nodgate.service.requests import ledger
from nodgate.store.records import Record
from nodgate.store.transaction import Tx

REMEMBERED = 30 * 24 * 3600_000
# By the digest of a call: when each of its runs began, by request ID.
_STARTED = Record("started", dict[str, int])


def _started(tx: Tx, digest: str) -> dict[str, int]:
    return _STARTED.get(tx, digest) or {}


def _save(tx: Tx, digest: str, runs: dict[str, int]) -> None:
    if runs:
        _STARTED.put(tx, digest, value=runs, expires_at=tx.now + REMEMBERED)
    else:
        _STARTED.delete(tx, digest)


def _digests(tx: Tx, request: Request) -> Iterator[str]:
    """Its own, and those of the calls that it was edited from, since a rerun asks for the original."""
    if not request.will_report or request.cause in BY_POLICY:
        return
    yield request.digest
    while request.replaces:
        request = ledger.find(tx, SERVICE, request.replaces)
        yield request.digest


def unreported_since(tx: Tx, digest: str) -> int | None:
    return max(_started(tx, digest).values(), default=None)


def started(tx: Tx, request: Request) -> None:
    """The approver has been warned of earlier runs, so those hold up no later call."""
    weighed = request.unreported_since or 0
    for digest in _digests(tx, request):
        others = {name: at for name, at in _started(tx, digest).items() if at > weighed}
        _save(tx, digest, others | {request.id: tx.now})


def reported(tx: Tx, request: Request) -> None:
    for digest in _digests(tx, request):
        _save(tx, digest, {name: at for name, at in _started(tx, digest).items() if name != request.id})
