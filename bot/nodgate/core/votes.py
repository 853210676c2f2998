"""Who may vote on a request, and what the votes add up to."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from nodgate.core import lifecycle
from nodgate.core.actor import Actor
from nodgate.core.errors import NodgateError
from nodgate.core.request import Quorum, Request, Vote


def members(request: Request, quorum: Quorum, now: int) -> tuple[str, ...]:
    escalation = lifecycle.escalates_at(request, quorum)
    escalated = escalation is not None and now >= escalation
    return tuple(dict.fromkeys(quorum.approvers + quorum.escalate_to if escalated else quorum.approvers))


def audience(request: Request, listed: Collection[str], now: int) -> set[str]:
    """The people to whom the request goes."""
    if not request.quorums:
        return set(listed)
    return {name for quorum in request.quorums for name in members(request, quorum, now) if name in listed}


def approvals(request: Request, index: int) -> list[Vote]:
    return [vote for vote in request.votes if vote.approve and vote.seats[index]]


def same_person(claimed: str | None, name: str) -> bool:
    return (claimed or "").strip().casefold() == name.casefold()


def is_requester(request: Request, name: str) -> bool:
    return same_person(request.on_behalf_of, name)


def out_of_reach(request: Request, listed: Collection[str]) -> bool:
    """Whether some quorum lacks the people that it still needs."""
    voted = {vote.approver for vote in request.votes}
    for index, quorum in enumerate(request.quorums):
        taken = voted | {vote.seats[index] for vote in request.votes}
        free = [
            name
            for name in members(request, quorum, request.deadline_at - 1)
            if name in listed and name not in taken and not is_requester(request, name)
        ]
        if len(approvals(request, index)) + len(free) < quorum.required:
            return True
    return False


def without_unlisted(request: Request, listed: Collection[str]) -> Request:
    """Votes stop counting when the voter, or whoever lent them the vote, is no longer an approver."""
    votes = tuple(
        vote
        for vote in request.votes
        if vote.by_operator or all(name in listed for name in (vote.approver, *vote.seats) if name)
    )
    return request if votes == request.votes else replace(request, votes=votes)


def _seat(request: Request, index: int, names: Sequence[str], now: int) -> str | None:
    taken = {vote.seats[index] for vote in request.votes}
    seats = members(request, request.quorums[index], now)
    free = (name for name in names if name in seats and name not in taken)
    return next((name for name in free if not is_requester(request, name)), None)


def cast(
    request: Request,
    actor: Actor,
    approve: bool,
    note: str | None,
    now: int,
    *,
    listed: Collection[str],
    lenders: Sequence[str] = (),
) -> Request:
    """One person's one vote. In each quorum it fills their own place, or else one lent to them."""
    lifecycle.require_pending(request)
    request = without_unlisted(request, listed)
    if any(vote.approver == actor.name for vote in request.votes):
        raise NodgateError("already_voted", "You have already voted on this request.")
    if approve and is_requester(request, actor.name):
        raise NodgateError("not_eligible", "This request is made on your behalf, so others must approve it.")

    names = [actor.name, *lenders] if actor.role == "approver" else []
    seats = tuple(_seat(request, index, names, now) for index in range(len(request.quorums)))
    veto = not approve and _has_veto(request, actor, names, now)
    if request.quorums and not any(seats) and not veto:
        if any(actor.name in vote.seats for vote in request.votes):
            raise NodgateError("already_voted", "Your delegate has already voted for you.")
        people = ", ".join(sorted(audience(request, listed, now)))
        raise NodgateError("not_eligible", f"Only these approvers decide this request: {people}.")

    request = replace(
        request, votes=(*request.votes, Vote(actor.name, approve, now, seats, actor.role == "operator"))
    )
    if not approve:
        if veto or out_of_reach(request, listed):
            return lifecycle.decide(request, "denied", "person", now, approver=actor.name, note=note)
    elif all(len(approvals(request, i)) >= quorum.required for i, quorum in enumerate(request.quorums)):
        signers = ", ".join(vote.approver for vote in request.votes if vote.approve)
        return lifecycle.decide(
            request, "approved", "person", now, approver=signers, note=note or request.note
        )
    return replace(request, note=note) if approve and note else request


def _has_veto(request: Request, actor: Actor, names: Sequence[str], now: int) -> bool:
    if actor.role == "operator" or not request.quorums:
        return not any(quorum.chain for quorum in request.quorums)
    return any(
        quorum.any_can_reject and not set(names).isdisjoint(members(request, quorum, now))
        for quorum in request.quorums
    )
