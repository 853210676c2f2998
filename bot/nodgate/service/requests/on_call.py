"""What approvers' hours do to a request that waits."""

from msgspec.structs import replace

from nodgate.config.settings import Settings
from nodgate.core import lifecycle, votes
from nodgate.core.actor import SERVICE
from nodgate.core.request import Request
from nodgate.service.outbox import routing
from nodgate.service.requests import ledger
from nodgate.store.transaction import Tx


def may_be_heard(tx: Tx, settings: Settings, request: Request) -> bool:
    """Whether its card makes a sound for anyone. If not, silence is no consent."""
    if not settings.has_hours:
        return True
    return any(settings.is_on_duty(name, tx.now) for name in routing.deciders(tx, settings, request))


def review(tx: Tx, settings: Settings, request: Request) -> Request:
    """Escalates each quorum that those on duty cannot meet. Runs again when a shift or a lent vote ends."""
    if request.status != "pending" or not request.quorums or not settings.has_hours:
        return request
    lent, listed = routing.lent_votes(tx, settings), settings.approvers
    voted = {name for vote in request.votes for name in (vote.approver, *vote.seats)}
    reviewed, ends = request, []
    for index, quorum in enumerate(request.quorums):
        if (lifecycle.escalates_at(request, quorum) or 0) <= tx.now:
            continue
        awaited = [
            {name, lent.get(name, name)} - voted
            for name in set(quorum.approvers) - voted
            if name in listed and not votes.is_requester(request, name)
        ]
        able = {name for names in awaited for name in names if not votes.is_requester(request, name)}
        on_duty = {name for name in able if settings.is_on_duty(name, tx.now)}
        # Nobody fills two places, their own and a lent one.
        places = min(len(on_duty), sum(bool(names & on_duty) for names in awaited))
        if on_duty != able and places + len(votes.approvals(request, index)) < quorum.required:
            reviewed = replace(reviewed, escalated_early=(*reviewed.escalated_early, quorum.name))
            ledger.record(tx, SERVICE, reviewed, "escalated", to=quorum.escalate_to, cause="off_duty")
            routing.post_cards(tx, settings, reviewed)
        else:
            ends += [listed[name].on_duty_until(tx.now) for name in on_duty]
            ends += [routing.DELEGATE.expires_at(tx, name) for name in quorum.approvers if name in lent]
    # As its escalation is now in the past, no timer repeats it.
    alarmed_at = request.alarmed_at if reviewed is request else max(request.alarmed_at, request.created_at)
    reviewed = replace(reviewed, shift_ends_at=min(filter(None, ends), default=None), alarmed_at=alarmed_at)
    if reviewed != request:
        ledger.update(tx, reviewed)
    return reviewed
