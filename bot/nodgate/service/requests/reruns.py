"""Calls that started and never reported how they ended. To run one again may do it twice."""

from collections.abc import Iterator

from nodgate.core.actor import SERVICE
from nodgate.core.autonomy import BY_POLICY
from nodgate.core.history import masking
from nodgate.core.request import Request
from nodgate.service.requests import keys, ledger
from nodgate.store.records import Record
from nodgate.store.transaction import Tx
from nodgate.text import jsonvalue

REMEMBERED = 30 * 24 * 3600_000
# By the digest of a call, or its stand-in once it is masked: when each of its runs began, by request ID.
_STARTED = Record("started", dict[str, int])


def _started(tx: Tx, digest: str) -> dict[str, int]:
    return _STARTED.get(tx, digest) or {}


def _save(tx: Tx, digest: str, runs: dict[str, int]) -> None:
    if runs:
        _STARTED.put(tx, digest, value=runs, expires_at=tx.now + REMEMBERED)
    else:
        _STARTED.delete(tx, digest)


def _versions(tx: Tx, request: Request) -> Iterator[Request]:
    """The call, and those that it was edited from, since a rerun asks for the original."""
    if not request.will_report or request.cause in BY_POLICY:
        return
    yield request
    while request.replaces:
        request = ledger.find(tx, SERVICE, request.replaces)
        yield request


def unreported_since(tx: Tx, digest: str, masked: masking.StandIns | None) -> int | None:
    runs = _started(tx, digest) | (_started(tx, masked.digest) if masked else {})
    return max(runs.values(), default=None)


def started(tx: Tx, request: Request) -> None:
    """The approver has been warned of earlier runs, so those hold up no later call."""
    weighed = request.unreported_since or 0

    def unweighed(digest: str) -> dict[str, int]:
        return {name: at for name, at in _started(tx, digest).items() if at > weighed}

    for call in _versions(tx, request):
        _save(tx, call.digest, unweighed(call.digest) | {request.id: tx.now})
        if weighed and (old := masking.stand_ins_of(call, jsonvalue.dumps(ledger.arguments_of(tx, call)))):
            _save(tx, old.digest, unweighed(old.digest))


def reported(tx: Tx, request: Request) -> None:
    for call in _versions(tx, request):
        _take(tx, call.digest, request.id)


def move(tx: Tx, call: Request, stand_in: str) -> bool:
    """Whether a call that is being masked had an unreported run."""
    run = _take(tx, call.digest, keys.latest(tx, SERVICE, call).id) if call.will_report else {}
    if run:
        _save(tx, stand_in, _started(tx, stand_in) | run)
    return bool(run)


def _take(tx: Tx, digest: str, request_id: str) -> dict[str, int]:
    runs = _started(tx, digest)
    taken = {request_id: runs.pop(request_id)} if request_id in runs else {}
    if taken:
        _save(tx, digest, runs)
    return taken
