"""What time alone does: expiry, lapsed approvals, abandoned requests, reminders, escalation."""

import asyncio

from msgspec.structs import replace

from nodgate.core import lifecycle, votes
from nodgate.core.actor import SERVICE, Actor
from nodgate.core.notice import Notice
from nodgate.core.request import Request
from nodgate.service.accounts import agents
from nodgate.service.context import Context
from nodgate.service.outbox import card_messages, routing, webhooks
from nodgate.service.requests import ledger, on_call
from nodgate.service.sessions import registry
from nodgate.service.trust import budgets, controls, grants, levels
from nodgate.store import records
from nodgate.store.transaction import Tx

_BATCH = 200
# After a start or a wake, a caller that still waits has this long to say so.
_TIME_TO_RETURN = 30_000


async def sweep(ctx: Context) -> None:
    """Run every timer that is due. Being late delays a card or a reminder, and never a decision."""
    await registry.send_due_notices(ctx)
    await controls.announce_restore(ctx)
    while True:
        now = ctx.db.now()
        due = await ledger.read_due(ctx.db, now, _BATCH)
        await asyncio.gather(*(_run(ctx, request, now) for request in due))
        if len(due) < _BATCH:
            return


async def _run(ctx: Context, request: Request, now: int) -> None:
    attended = None
    if request.status == "pending" and request.approves_on_timeout and now >= request.deadline_at:
        heard = await asyncio.gather(*(listener.attended(request) for listener in ctx.listeners.values()))
        attended = True in heard and False not in heard
    await ctx.write(_advance, SERVICE, request.id, attended)


def _advance(tx: Tx, ctx: Context, actor: Actor, request_id: str, attended: bool | None) -> None:
    request = ledger.find(tx, actor, request_id)
    if request.status != "pending":
        return
    ctx.uptime.tick(tx.now)
    if request.abandon_at is not None and tx.now >= request.abandon_at:
        if tx.now >= (returns_by := ctx.uptime.awake_since + _TIME_TO_RETURN):
            ledger.conclude(tx, actor, lifecycle.decide(request, "cancelled", "abandoned", tx.now))
            return
        request = replace(request, abandon_at=returns_by)
    if attended is not None:
        approved = attended and _silence_may_approve(tx, ctx, request)
        ledger.conclude(
            tx, actor, lifecycle.decide(request, "approved" if approved else "expired", "timeout", tx.now)
        )
        return

    def is_due(at: int | None) -> bool:
        return at is not None and request.alarmed_at < at <= tx.now

    moved_on = replace(request, alarmed_at=max(tx.now, request.alarmed_at))
    ledger.update(tx, moved_on)
    if is_due(request.remind_at):
        silent = routing.deciders(tx, ctx.settings, request) - {vote.approver for vote in request.votes}
        shown = card_messages.places_shown(tx, request)
        people = [
            name
            for name in silent
            if shown & routing.chats(ctx.settings, [name])
            and ctx.settings.is_on_duty(name, tx.now)
            and not votes.is_requester(request, name)
        ]
        routing.announce(tx, ctx.settings, Notice("reminder", request_id=request.id), people)
    for quorum in request.quorums:
        if is_due(lifecycle.escalates_at(request, quorum)):
            ledger.record(tx, actor, moved_on, "escalated", to=quorum.escalate_to)
            routing.post_cards(tx, ctx.settings, moved_on)
    if is_due(request.shift_ends_at):
        on_call.review(tx, ctx.settings, moved_on)


def _silence_may_approve(tx: Tx, ctx: Context, request: Request) -> bool:
    """Nothing that only tightens may have come into force while it waited. A tap during a sleep is lost."""
    level = levels.record_of(tx, ctx, agents.load(tx, request.agent_id)).level
    return (
        ctx.uptime.awake_since <= request.created_at
        and level > 1
        and not controls.load(tx).is_paused(tx.now)
        and request.policy_version == ctx.policy.version
    )


def tidy(tx: Tx) -> None:
    records.delete_expired(tx)
    grants.delete_expired(tx)
    budgets.delete_expired(tx)
    webhooks.delete_expired(tx)
