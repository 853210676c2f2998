"""An approver lends their vote to another."""

from nodgate.core import votes
from nodgate.core.actor import Actor
from nodgate.core.notice import Notice
from nodgate.errors import refused
from nodgate.protocol.trust import Delegate
from nodgate.protocol.wire import Nothing, duration_ms
from nodgate.service.context import Context
from nodgate.service.outbox import routing
from nodgate.service.requests import ledger, on_call
from nodgate.service.trust import controls, loosening
from nodgate.store.transaction import Tx

_LONGEST_SECONDS = 31 * 86400


def delegate(tx: Tx, ctx: Context, actor: Actor, wanted: Delegate) -> Nothing:
    """Lend your vote to another approver for a time, or take it back. A lent vote cannot be lent on."""
    if wanted.to is None:
        routing.DELEGATE.delete(tx, actor.name)
        tx.log("delegation_ended", actor)
        controls.note_tightening(tx, actor)
        routing.announce(tx, ctx.settings, Notice("delegation_ended", {"who": actor.name}))
    else:
        ctx.require_approving_channel(actor)
        loosening.require_recent(tx, actor)
        holder = _other_approver(ctx, actor, wanted.to)
        length = duration_ms("duration", wanted.duration, _LONGEST_SECONDS)
        routing.DELEGATE.put(tx, actor.name, value=holder, expires_at=tx.now + length)
        tx.log("delegated", actor, to=holder, until=tx.now + length)
        fields: dict[str, str | int] = {"who": actor.name, "name": holder, "duration": length}
        routing.announce(tx, ctx.settings, Notice("delegated", fields))
    for request in ledger.live(tx):
        if request.status == "pending" and request.quorums and votes.audience(request, [actor.name], tx.now):
            routing.post_cards(tx, ctx.settings, on_call.review(tx, ctx.settings, request))
    return Nothing()


def _other_approver(ctx: Context, actor: Actor, typed: str) -> str:
    if not (others := [name for name in ctx.settings.approvers if name != actor.name]):
        raise refused("not_found.delegate_none", "Name another approver: there is none.")
    if not (found := next((name for name in others if votes.same_person(typed, name)), None)):
        raise refused("not_found.delegate", "Name another approver: {names}.", names=", ".join(others))
    return found
