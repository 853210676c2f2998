"""A person gives a standing answer from a request."""

import asyncio
from functools import partial

from nodgate.core import ids
from nodgate.core.actor import Actor
from nodgate.core.grants import Grant, Keys, Scope
from nodgate.core.request import Detail, Request
from nodgate.core.tool_names import for_denials
from nodgate.core.verdict import Verdict
from nodgate.errors import refused
from nodgate.protocol.requests import Approval
from nodgate.protocol.trust import NewGrant
from nodgate.protocol.wire import duration_ms
from nodgate.service.context import Context
from nodgate.service.requests import ledger, voting
from nodgate.service.trust import grants
from nodgate.store.transaction import Tx
from nodgate.text import jsonvalue, secrets

SESSION_LIFE = 24 * 3600_000


def _verdict_on(ctx: Context, call: Detail) -> Verdict:
    return ctx.policy.judge(call.tool, call.arguments, agent=call.agent, cwd=call.cwd)


def _keys_of(ctx: Context, call: Detail) -> Keys:
    return Keys(call.tool, call.arguments, _verdict_on(ctx, call))


def _to_store(ctx: Context, call: Detail, scope: Scope) -> tuple[str, ...]:
    if scope == "deny":
        return _keys_of(ctx, call).commands
    breadth = grants.breadth_of(call, _verdict_on(ctx, call))
    key = call.digest if scope == "call" else breadth.key(scope, call.grant_prefix)
    return (grants.for_guard(key, call.lifts),)


async def give(ctx: Context, actor: Actor, new: NewGrant) -> Grant:
    """Answer a waiting request, and calls like it from now on."""
    call = await ledger.read_detail(ctx.db, await ledger.read(ctx.db, actor, new.id))
    grant = await ctx.write(_give, actor, new, await asyncio.to_thread(_to_store, ctx, call, new.scope))
    if new.scope == "deny":
        await _deny_in_flight(ctx, actor, grant)
    return grant


async def _deny_in_flight(ctx: Context, actor: Actor, denial: Grant) -> None:
    """What waits, or is approved and not consumed, falls under a new denial as a later call does."""

    def falls_under(call: Detail) -> bool:
        return _keys_of(ctx, call).fall_under(denial)

    def end(tx: Tx, request_id: str) -> None:
        request = ledger.find(tx, actor, request_id)
        if request.is_live:
            ledger.end(tx, actor, request, "standing_denial")

    denied = ("call", denial.agent_id, for_denials(denial.tool))
    for other in await ledger.read_live(ctx.db):
        if (other.kind, other.agent_id, for_denials(other.tool)) == denied and (
            await asyncio.to_thread(falls_under, await ledger.read_detail(ctx.db, other))
        ):
            await ctx.db.write(partial(end, request_id=other.id))


def _life(request: Request, new: NewGrant) -> int | None:
    if new.duration is not None:
        return duration_ms("duration", new.duration, 366 * 86400)
    if new.scope != "deny" and not request.session_id:
        raise refused("not_grantable.no_session", "The request has no session, so give the grant a duration.")
    return None if new.scope == "deny" else SESSION_LIFE


def _give(tx: Tx, ctx: Context, actor: Actor, new: NewGrant, keys: tuple[str, ...]) -> Grant:
    request = ledger.find(tx, actor, new.id)
    denial = new.scope == "deny"
    possible = (*request.grant_scopes, "deny") if request.subject else request.grant_scopes
    if new.scope not in possible:
        raise refused(
            "not_grantable.scope",
            "That scope cannot be granted for this request. Possible: {scopes}.",
            scopes=", ".join(possible) or "none",
        )
    if not denial and not grants.decides_alone(actor.name, request.quorums):
        raise refused(
            "not_grantable.approver", "Only those whom its entry names in `approvers` can grant it."
        )
    life = _life(request, new)

    decided = (voting.reject if denial else voting.approve)(tx, ctx, actor, Approval(request.id))
    if decided.status == "pending":
        raise refused(
            "not_grantable.quorum",
            "Your vote alone does not decide this request, so it cannot stand for more.",
        )
    grant = Grant(
        id=ids.new_code(),
        agent_id=request.agent_id,
        agent=request.agent,
        tool=request.tool,
        scope=new.scope,
        approver=actor.name,
        by_operator=actor.role == "operator",
        request_id=request.id,
        request_code=request.code,
        created_at=tx.now,
        expires_at=life and tx.now + life,
        session_id=None if denial or new.duration else request.session_id,
        prefix=request.grant_prefix if new.scope == "prefix" else (),
        commands=keys if denial else (),
        effect=None if denial else request.effect,
        does=request.does if new.scope == "tool" else None,
        permits=request.grant_permits if new.scope not in ("call", "deny") else (),
        project=None if denial else grants.project_of(request),
    )
    tx.execute(
        "INSERT INTO grants VALUES (:id, :agent, :denies, :key, :expires_at, :state)",
        id=grant.id,
        agent=grant.agent_id,
        denies=int(denial),
        key=grants.in_session(keys[0], grant.session_id),
        expires_at=grant.expires_at,
        state=jsonvalue.dumps(grant),
    )
    tx.loaded.pop(("grants", grant.agent_id, denial), None)
    tx.log(
        "grant_given",
        actor,
        request.id,
        grant=grant.id,
        scope=grant.scope,
        prefix=grant.prefix or None,
        permits=[f"{permit.effect} {permit.shown_reach}".strip() for permit in grant.permits] or None,
        session=grant.session_id and secrets.mask(grant.session_id),
        expires_at=grant.expires_at,
    )
    return grant
