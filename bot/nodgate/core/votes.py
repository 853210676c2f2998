"""Who may vote on a request, and what the votes add up to."""

import unicodedata
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from nodgate.core import lifecycle
from nodgate.core.actor import Actor
from nodgate.core.request import Request
from nodgate.core.request_fields import Quorum, Vote
from nodgate.errors import refused

Seats = tuple[str | None, ...]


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


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().lstrip("@").casefold()


def same_person(claimed: str | None, name: str) -> bool:
    return claimed is not None and _folded(claimed) == _folded(name)


def is_requester(request: Request, name: str) -> bool:
    return same_person(request.on_behalf_of, name)


def _stands_for(vote: Vote) -> str:
    return next(filter(None, vote.seats), vote.approver)


def out_of_reach(request: Request, listed: Collection[str]) -> bool:
    """Whether some quorum lacks the people that it still needs."""
    against = {_stands_for(vote) for vote in request.votes if not vote.approve}
    busy = {vote.approver for vote in request.votes if _stands_for(vote) != vote.approver}
    for index, quorum in enumerate(request.quorums):
        people = members(request, quorum, request.deadline_at - 1)
        free = (
            {name for name in people if name in listed and not is_requester(request, name)} - against - busy
        )
        if len(free | {vote.seats[index] for vote in approvals(request, index)}) < quorum.required:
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


def _missing(request: Request, seats: Seats = ()) -> int:
    """How many approvals it lacks, once these places are filled too."""
    return sum(
        max(0, quorum.required - len(approvals(request, index)) - bool(seats and seats[index]))
        for index, quorum in enumerate(request.quorums)
    )


def _most_useful_seats(request: Request, names: Sequence[str], now: int) -> Seats:
    """Those of one person, so that a lent vote never joins one's own in meeting two chains."""
    taken = set(map(_stands_for, request.votes))
    choices = (
        tuple(name if name in members(request, quorum, now) else None for quorum in request.quorums)
        for name in names
        if name not in taken and not is_requester(request, name)
    )
    nowhere = (None,) * len(request.quorums)
    return min(filter(any, choices), key=lambda seats: _missing(request, seats), default=nowhere)


def _names(request: Request, actor: Actor, lenders: Sequence[str]) -> list[str]:
    """Those for whom the actor may vote."""
    if actor.role != "approver":
        return []
    return [actor.name, *lenders] if request.takes_lent_votes else [actor.name]


def _require_fit(request: Request, actor: Actor, approve: bool) -> None:
    """Whether this kind of credential can cast the vote at all."""
    if actor.role == "auditor":
        raise refused("not_eligible.auditor", "An auditor reads, and decides nothing.")
    if approve and request.second_factor and actor.role == "operator":
        raise refused(
            "not_eligible.no_authenticator",
            "This takes an approver's authenticator code, and the operator has none. An approver gives it "
            "in their chat, in the panel, or with NODGATE_TOKEN from `nodgate approver token NAME`.",
        )
    if approve and request.is_handover and not request.second_factor and actor.by_token:
        raise refused("not_eligible.own_tap", "A token cannot approve this. Approve it in your own chat.")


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
    """One person's one vote. It fills their own places, or else those of one person who lent theirs."""
    lifecycle.require_pending(request)
    if approve and is_requester(request, actor.name):
        raise refused(
            "not_eligible.requester", "This request is made on your behalf, so others must approve it."
        )
    _require_fit(request, actor, approve)
    before, names = without_unlisted(request, listed), _names(request, actor, lenders)
    own = next((vote for vote in before.votes if vote.approver == actor.name), None)
    # A no takes back the voter's own yes, and any that a delegate gave in their name.
    taken_back = [v for v in before.votes if v.approve and not approve and actor.name in v.seats and names]
    request = replace(before, votes=tuple(v for v in before.votes if v is not own and v not in taken_back))
    seats = _most_useful_seats(request, names, now)
    if own and own.approve and not approve:
        seats = seats if any(seats) else own.seats  # The vote that it filled may no longer be lent.
    # A yes may be given again where it now does more, as after an escalation. It replaces the first.
    elif own and not (approve and own.approve and _missing(request, seats) < _missing(before)):
        raise refused("already_voted.own", "You have already voted on this request.")

    veto = not approve and _has_veto(request, actor, names, now)
    if request.quorums and not any(seats) and not veto:
        if any(actor.name in vote.seats for vote in request.votes):
            raise refused("already_voted.delegate", "Your delegate has already voted for you.")
        people = ", ".join(sorted(audience(request, listed, now)))
        if actor.role == "operator":
            raise refused(
                "not_eligible.operator",
                "Only these approvers decide this request: {people}. Each votes in their chat, in the panel "
                "(send /web to the bot), or with NODGATE_TOKEN from `nodgate approver token NAME`.",
                people=people,
            )
        raise refused(
            "not_eligible.unlisted", "Only these approvers decide this request: {people}.", people=people
        )

    vote = Vote(actor.name, approve, now, seats, actor.role == "operator", actor.by_token)
    request = replace(request, votes=(*request.votes, vote))
    if not approve:
        if veto or out_of_reach(request, listed):
            return lifecycle.decide(request, "denied", "person", now, approver=actor.name, note=note)
    elif not _missing(request):
        signers = ", ".join(vote.approver for vote in request.votes if vote.approve)
        return lifecycle.decide(
            request, "approved", "person", now, approver=signers, note=note or request.note
        )
    return replace(request, note=note) if approve and note else request


def may_withdraw(request: Request, actor: Actor, now: int, lenders: Sequence[str]) -> bool:
    """Those who said yes may, and those whose no would have denied it."""
    names = _names(request, actor, lenders)
    signers = {name for vote in request.votes if vote.approve for name in (vote.approver, *vote.seats)}
    return not signers.isdisjoint(names) or _has_veto(request, actor, names, now)


def withdraw(request: Request, actor: Actor, note: str | None, now: int, lenders: Sequence[str]) -> Request:
    """Take back an unconsumed approval."""
    if not may_withdraw(request, actor, now, lenders):
        raise refused(
            "not_eligible.withdrawal", "Only someone who approved this, or who has a veto, can withdraw it."
        )
    return replace(lifecycle.void(request, "withdrawn"), withdrawn_by=actor.name, withdrawal_note=note)


def _has_veto(request: Request, actor: Actor, names: Sequence[str], now: int) -> bool:
    if actor.role == "operator" or not request.quorums:
        return actor.role != "auditor" and not any(quorum.chain for quorum in request.quorums)
    return any(
        quorum.any_can_reject and not set(names).isdisjoint(members(request, quorum, now))
        for quorum in request.quorums
    )
