"""What a restored store cannot vouch for, since all that came after its copy is undone."""

from msgspec.structs import replace

from nodgate.core.actor import SERVICE
from nodgate.service.accounts import handovers, sign_in
from nodgate.service.outbox import routing
from nodgate.service.requests import ledger
from nodgate.service.trust import controls, grants
from nodgate.store.transaction import Tx


def void_approvals(tx: Tx) -> int:
    """They may have been consumed since, and would then let a call run a second time."""
    unconsumed = ledger.unconsumed(tx)
    for request in unconsumed:
        ledger.end(tx, SERVICE, request, "restored")
    return len(unconsumed)


def distrust(tx: Tx) -> None:
    voided, waiting = void_approvals(tx), ledger.live(tx)
    # A grant may have been revoked since, or have covered a call that is now forgotten.
    revoked = grants.delete_allowances(tx)
    # So may a stop, a lower level or a denial have come since.
    controls.save(tx, replace(controls.load(tx), paused=True, paused_until=None, restored=True))
    sign_in.sign_everyone_out(tx)  # A link may have been used since, or a session ended.
    handovers.forget_all(tx)  # Or a consent.
    routing.DELEGATE.delete_all(tx)  # A lent vote may have been taken back.
    tx.log("restored", SERVICE, voided=voided, waiting=len(waiting), grants=revoked)
    for request in waiting:
        # Only people who see the warning can let it run: an earlier yes may have been spent, or taken back.
        noes = tuple(vote for vote in request.votes if not vote.approve)
        reopened = replace(request, restored=True, approves_on_timeout=False, votes=noes)
        ledger.record(tx, SERVICE, reopened, "reopened")  # This brings its card back too.
