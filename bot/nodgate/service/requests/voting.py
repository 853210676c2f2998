"""People approve, reject and answer."""

from collections.abc import Callable

from msgspec.structs import replace

from nodgate.core import lifecycle, votes
from nodgate.core.actor import Actor
from nodgate.core.request import Request
from nodgate.errors import refused
from nodgate.protocol.requests import Approval, Ballot, Reply
from nodgate.service.accounts import authenticators
from nodgate.service.context import Context
from nodgate.service.identity import documents
from nodgate.service.outbox import card_messages, routing
from nodgate.service.requests import ledger, on_call
from nodgate.service.sessions import presence
from nodgate.service.trust import grants, levels, loosening
from nodgate.store.transaction import Tx
from nodgate.text import secrets

# What a person's decision does besides ending the request, in the same transaction. It may change the ending.
_EFFECTS: dict[str, Callable[[Tx, Context, Actor, Request], Request]] = {
    "promotion": levels.answer_offer,
    "identity": documents.answer_proposal,
    "control": loosening.answer,
}


def approve(tx: Tx, ctx: Context, actor: Actor, ballot: Approval) -> Request:
    """Vote for a request. It stays pending until every chain has its quorum."""
    request = find_approvable(tx, ctx, actor, ballot.id)
    if request.kind == "question":
        raise refused("wrong_kind.question", "This is a question. Answer it instead.")
    voted = cast(tx, ctx, actor, request, True, ballot.note)
    if request.second_factor:
        authenticators.require_code(tx, actor.name, ballot.otp)
    confirmed = actor.channel == "cli" if ballot.confirmed is None else ballot.confirmed
    if request.needs_confirmation and not confirmed:
        raise refused("not_confirmed", "This is critical. Read its card, and confirm that it may run.")
    if request.second_factor:
        authenticators.use_code(tx, ctx, actor, ballot.otp)
    return settle(tx, ctx, actor, voted, ballot.note)


def reject(tx: Tx, ctx: Context, actor: Actor, ballot: Ballot) -> Request:
    """Vote against a request, or withdraw an approval that is not consumed. The note reaches the agent."""
    request = ledger.find(tx, actor, ballot.id)
    if request.unconsumed:
        return _withdraw(tx, ctx, actor, request, ballot.note)
    return settle(tx, ctx, actor, cast(tx, ctx, actor, request, False, ballot.note), ballot.note)


def _withdraw(tx: Tx, ctx: Context, actor: Actor, request: Request, note: str | None) -> Request:
    note = secrets.mask((note or "").strip()) or None
    withdrawn = votes.withdraw(request, actor, note, tx.now, _lenders(tx, ctx, actor, request))
    ledger.conclude(tx, actor, withdrawn)
    levels.count_answer(tx, ctx, withdrawn)
    grants.revoke_given_on(tx, ctx, actor, request.id)
    return withdrawn


def answer(tx: Tx, ctx: Context, actor: Actor, reply: Reply) -> Request:
    """Answer a question."""
    request = find_approvable(tx, ctx, actor, reply.id)
    if request.kind != "question":
        raise refused("wrong_kind.answer", "This is not a question. Approve or reject it.")
    answered = replace(cast(tx, ctx, actor, request, True, None), cause="answered", answer=reply.text)
    presence.answered(tx, actor, request)
    return ledger.conclude(tx, actor, answered)


def find_approvable(tx: Tx, ctx: Context, actor: Actor, reference: str) -> Request:
    request = ledger.find(tx, actor, reference)
    lifecycle.require_pending(request)
    ctx.require_approving_channel(actor)
    card_messages.require_shown(tx, ctx, actor, request)
    return request


def _lenders(tx: Tx, ctx: Context, actor: Actor, request: Request) -> list[str]:
    lent = routing.lent_votes(tx, ctx.settings) if request.takes_lent_votes else {}
    return [name for name, holder in lent.items() if holder == actor.name]


def cast(tx: Tx, ctx: Context, actor: Actor, request: Request, yes: bool, note: str | None) -> Request:
    """The request as this vote would leave it. Writes nothing."""
    note, lenders = (note or "").strip() or None, _lenders(tx, ctx, actor, request)
    return votes.cast(request, actor, yes, note, tx.now, listed=ctx.settings.approvers, lenders=lenders)


def settle(tx: Tx, ctx: Context, actor: Actor, request: Request, note: str | None) -> Request:
    """Store a request on which a vote has just been cast."""
    presence.answered(tx, actor, request)
    if request.quorums or request.second_factor:
        vote = request.votes[-1]
        lenders = sorted({seat for seat in vote.seats if seat and seat != actor.name}) or None
        ledger.record(
            tx,
            actor,
            request,
            "voted",
            approve=vote.approve,
            channel=actor.channel,
            lent_by=lenders,
            by_token=vote.by_token or None,
            second_factor=(vote.approve and request.second_factor) or None,
            note=note,
        )
    if request.status == "pending":
        return on_call.review(tx, ctx.settings, request)
    if request.kind == "call":
        levels.count_answer(tx, ctx, request)
    elif effect := _EFFECTS.get(request.kind):
        request = effect(tx, ctx, actor, request)
    return ledger.conclude(tx, actor, request)
