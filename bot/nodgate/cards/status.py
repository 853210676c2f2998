"""How a request stands, in words."""

import re
from collections.abc import Callable

from nodgate.cards.card import STAGE_ICONS
from nodgate.cards.catalogue import Catalogue
from nodgate.cards.text import Text, join, quote
from nodgate.core import times, votes
from nodgate.core.request import Request
from nodgate.core.request_fields import BudgetUse

_ENTRY = re.compile(r'(rules|tools|patterns|chains)\."(.*)"', re.DOTALL)


def entry(t: Catalogue, key: str) -> Text:
    """The policy's entry that decided, from its key in the config."""
    if not key:
        return Text()
    if key in ("default_policy", "built-in"):
        return t(f"entry.{key}")
    table, name = found.groups() if (found := _ENTRY.fullmatch(key)) else ("rules", key)
    return t("entry.chain" if table == "chains" else "entry.rule", name=quote(name, 80))


def _tally(t: Catalogue, request: Request, now: int) -> Text:
    lines = []
    for index, quorum in enumerate(request.quorums):
        cast = {vote.seats[index]: vote for vote in request.votes}
        people = []
        for name in votes.members(request, quorum, now):
            vote = cast.get(name)
            voter = (
                t("status.lent", name=Text(name), who=Text(vote.approver))
                if vote and vote.approver != name
                else name
            )
            voter = t("status.by_token", who=Text(voter)) if vote and vote.by_token else voter
            if not votes.is_requester(request, name):
                people.append(f"{'○' if vote is None else '✓' if vote.approve else '✗'} {voter}")
        lines.append(
            t(
                "status.tally" if quorum.chain else "status.routed",
                name=quorum.name,
                count=len(votes.approvals(request, index)),
                required=quorum.required,
                people=Text("  ".join(people)),
            )
        )
    return join("\n", lines)


def decision(t: Catalogue, request: Request) -> Text:
    """Who or what ended the waiting."""
    if request.holds_stop and request.cause == "person":
        return t("status.let_stop_by", who=Text(request.approver or ""))
    if request.cause in ("person", "edited", "answered"):
        key = f"status.{request.status if request.cause == 'person' else request.cause}_by"
        by_token = {vote.approver for vote in request.votes if vote.by_token}
        names = map(Text, (request.approver or "").split(", "))
        return t(key, who=join(", ", (t("status.by_token", who=n) if n in by_token else n for n in names)))
    if request.status == "expired":
        return t("status.expired")
    return t(f"status.{request.status}", cause=t.cause(request.cause))


def summary(t: Catalogue, request: Request) -> Text:
    """One line, with no one else's words."""
    if request.status == "pending":
        return Text(f"{STAGE_ICONS['pending']} {t('status.pending')}")
    stage = request.stage
    if stage == "ran_locally":
        # That it ran comes first, since the card's own ending says otherwise.
        failed = t("status.failed") if request.outcome == "failed" else None
        answered = decision(t, request) if request.approver else None
        return Text(f"{STAGE_ICONS[stage]} {join(' · ', [t('status.ran_locally'), failed, answered])}")
    who = request.withdrawn_by
    cause = t("status.withdrawn_by", who=Text(who)) if who else t.cause(request.voided)
    after = t(f"status.{stage}", cause=cause) if stage not in (request.status, "answered") else None
    return Text(f"{STAGE_ICONS[stage]} {join(' · ', [decision(t, request), after])}")


def receipt(t: Catalogue, request: Request, told: Callable[[Catalogue, Request], Text] = summary) -> Text:
    """What came of a person's answer."""
    code = Text(request.code or "")
    if request.status == "pending":
        return t("reply.counted", code=code)
    return t("reply.decided", code=code, status=told(t, request))


def _time_to_use(t: Catalogue, request: Request) -> Text | None:
    """Not the time left, since a card is not redrawn as that passes."""
    if not (request.unconsumed and request.expires_at and request.use_within):
        return None
    until = times.iso(request.expires_at)[:16].replace("T", " ")
    return t("status.usable_until", time=Text(f"{until} UTC"))


def status(t: Catalogue, request: Request, now: int) -> Text:
    if request.status == "pending":
        return _tally(t, request, now)
    withdrawn = request.cause == "agent"
    notes = [request.answer, None if request.cause == "edited" or withdrawn else request.note]
    agents_notes = [request.note if withdrawn else None, request.outcome_note]
    chained = any(quorum.chain for quorum in request.quorums)
    return join(
        "\n",
        [
            summary(t, request),
            _time_to_use(t, request),
            *(quote(note, 150) for note in (*notes, request.withdrawal_note)),
            *(t("status.reported", text=quote(note, 150)) for note in agents_notes if note),
            _tally(t, request, now) if chained else None,
        ],
    )


def _budget(t: Catalogue, use: BudgetUse) -> Text:
    if use.unreadable:
        return t("budget.unreadable", name=quote(use.unreadable, 60))
    period, per = t.duration(use.period), t("budget.per", name=quote(use.per, 60)) if use.per else Text()
    numbers = {"used": Text(use.used), "limit": Text(use.limit), "amount": Text(use.amount or "")}
    return t("budget.sum" if use.amount else "budget.calls", duration=period, per=per, **numbers)


def warnings(t: Catalogue, request: Request, now: int) -> Text:
    """What a person should know before answering, whatever the template says."""
    lines = [Text(f"⚠ {quote(request.why, 150)}") if request.why else None]
    if request.replaces:
        lines.append(t("warning.edited"))
    if request.on_behalf_of:
        lines.append(t("warning.on_behalf_of", name=quote(request.on_behalf_of, 40)))
    if request.confidence is not None:
        lines.append(t("warning.confidence", percent=Text(f"{request.confidence * 100:g}")))
    if request.status == "pending":
        if request.second_factor:
            lines.insert(0, t("warning.second_factor"))
        if request.use_within:
            lines.insert(0, t("warning.use_within", duration=t.duration(request.use_within)))
        if request.approves_on_timeout:
            lines.insert(0, t("warning.silence_approves"))
        if request.rejected_before:
            lines.insert(0, t("warning.rejected_before", ago=t.duration(now - request.rejected_before)))
        if request.unreported_since:
            lines.insert(0, t("warning.unreported", ago=t.duration(now - request.unreported_since)))
        if request.restored:
            lines.insert(0, t("warning.restored"))
        if request.tightened and not (request.tightened == "budget" and request.budget):
            lines.append(t(f"tightened.{request.tightened}"))
        if request.budget:
            lines.append(_budget(t, request.budget))
        if request.has_rollback is not None:
            lines.append(t("warning.rollback" if request.has_rollback else "card.no_rollback"))
    return join("\n", lines)
