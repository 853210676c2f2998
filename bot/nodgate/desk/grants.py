"""Standing answers that a person gives from a request: allowances and denials."""

import asyncio
from collections.abc import Iterator, Set
from functools import cache, partial

import msgspec

from nodgate.core import ids, jsonvalue, secrets, votes
from nodgate.core.actor import Actor
from nodgate.core.autonomy import Ruling
from nodgate.core.errors import NodgateError
from nodgate.core.grants import Grant, Keys, Scope
from nodgate.core.notice import Notice
from nodgate.core.request import Detail, Quorum, Request
from nodgate.core.track_record import Agent
from nodgate.core.verdict import Part, Verdict
from nodgate.core.wire import Ask, Ballot, NewGrant, Nothing, Ref, duration_ms
from nodgate.desk import controls, ledger, outbox, voting
from nodgate.desk.context import Context
from nodgate.store.transaction import Tx

SESSION_LIFE = 24 * 3600_000

_KEY_NAMES = [f"key{number}" for number in range(32)]
_LIVE = "(expires_at IS NULL OR expires_at > :now)"

_decode = msgspec.json.Decoder(Grant).decode


def offers(keys: Keys, verdict: Verdict, ruling: Ruling) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The scopes that a person may grant from this call, and its prefix."""
    if not verdict.grantable or ruling.risk != verdict.risk or len(verdict.quorums) > 1:
        return (), ()
    prefix = keys.offered_prefix
    return ("call", *["prefix"] * bool(prefix), *["tool"] * keys.whole_tool), prefix


def _in_session(key: str, session_id: str | None) -> str:
    """Part of the key, so that no call reads the grants of other sessions."""
    return f"{key}:{session_id}" if session_id else key


@cache
def _lookup(count: int) -> str:
    keys = ", ".join(f":{name}" for name in _KEY_NAMES[:count])
    return f"""SELECT state FROM grants
    WHERE denies = :denies AND agent_id = :agent AND match_key IN ({keys}) AND {_LIVE}"""


def _matching(tx: Tx, agent_id: str, denies: bool, keys: Set[str]) -> Iterator[Grant]:
    if len(keys) > len(_KEY_NAMES):  # A line may hold any number of commands.
        sql = f"SELECT match_key, state FROM grants WHERE denies = :denies AND agent_id = :agent AND {_LIVE}"
        rows = tx.rows(sql, denies=int(denies), agent=agent_id, now=tx.now)
        return (_decode(state) for key, state in rows if key in keys)
    named = dict(zip(_KEY_NAMES, keys, strict=False))
    rows = tx.rows(_lookup(len(keys)), denies=int(denies), agent=agent_id, now=tx.now, **named)
    return (_decode(state) for (state,) in rows)


def _has_any(tx: Tx, agent_id: str, denies: bool) -> bool:
    memo = ("grants", agent_id, denies)
    if memo not in tx.loaded:
        tx.loaded[memo] = tx.rows(
            "SELECT 1 FROM grants WHERE denies = :denies AND agent_id = :agent LIMIT 1",
            denies=int(denies),
            agent=agent_id,
        )
    return bool(tx.loaded[memo])


def denies(tx: Tx, agent_id: str, keys: Keys) -> bool:
    return _has_any(tx, agent_id, True) and any(
        keys.denials.issuperset(denial.commands) for denial in _matching(tx, agent_id, True, keys.denials)
    )


def _decides_alone(name: str, quorums: tuple[Quorum, ...]) -> bool:
    """In their own right: not by a lent vote, or after an escalation."""
    return all(name in quorum.approvers for quorum in quorums)


def covering(
    tx: Tx, ctx: Context, agent: Agent, ask: Ask, digest: str, verdict: Verdict, keys: Keys, parts: list[Part]
) -> list[str]:
    """A grant counts only while whoever gave it could approve this very call."""

    def found(key: str) -> str | None:
        for grant in _matching(tx, agent.id, False, {key, _in_session(key, ask.session_id)}):
            if (
                (grant.by_operator or grant.approver in ctx.settings.approvers)
                and _decides_alone(grant.approver, verdict.quorums)
                and not votes.same_person(ask.on_behalf_of, grant.approver)
            ):
                return grant.id
        return None

    if not _has_any(tx, agent.id, False):
        return []
    if whole := found(digest) or (found(keys.tool) if keys.whole_tool else None):
        return [whole]
    used = set()
    for kind in {(part.action, part.risk) for part in parts}:
        for prefix in keys.prefixes[kind]:
            if not (grant_id := prefix and found(keys.of_prefix(prefix))):
                return []
            used.add(grant_id)
    return sorted(used)


def _keys_of(ctx: Context, call: Detail) -> Keys:
    return Keys(
        call.tool, call.arguments, ctx.policy.judge(call.tool, call.arguments, agent=call.agent, cwd=call.cwd)
    )


def _to_store(ctx: Context, call: Detail, scope: Scope) -> tuple[str, ...]:
    keys = _keys_of(ctx, call)
    if scope == "deny":
        return keys.commands
    return ({"call": call.digest, "prefix": keys.of_prefix(call.grant_prefix), "tool": keys.tool}[scope],)


async def give(ctx: Context, actor: Actor, new: NewGrant) -> Grant:
    """Answer a waiting request, and calls like it from now on."""
    call = await ledger.read_detail(ctx.db, await ledger.read(ctx.db, actor, new.id))
    grant = await ctx.write(_give, actor, new, await asyncio.to_thread(_to_store, ctx, call, new.scope))
    if new.scope == "deny":
        await _deny_in_flight(ctx, actor, grant)
    return grant


async def _deny_in_flight(ctx: Context, actor: Actor, denial: Grant) -> None:
    """What waits, or is approved and not spent, falls under a new denial as a later call does."""

    def falls_under(call: Detail) -> bool:
        return _keys_of(ctx, call).denials.issuperset(denial.commands)

    def end(tx: Tx, request_id: str) -> None:
        request = ledger.find(tx, actor, request_id)
        if request.status == "pending" or request.unspent:
            ledger.end(tx, actor, request, "standing_denial")

    for (state,) in await ctx.db.read("SELECT state FROM requests WHERE due_at IS NOT NULL"):
        other = ledger.decode(state)
        if (other.kind, other.agent_id, other.tool) == ("call", denial.agent_id, denial.tool) and (
            await asyncio.to_thread(falls_under, await ledger.read_detail(ctx.db, other))
        ):
            await ctx.db.write(partial(end, request_id=other.id))


def _life(request: Request, new: NewGrant) -> int | None:
    if new.duration is not None:
        return duration_ms("duration", new.duration, 366 * 86400)
    if new.scope != "deny" and not request.session_id:
        raise NodgateError("not_grantable", "The request has no session, so give the grant a duration.")
    return None if new.scope == "deny" else SESSION_LIFE


def _give(tx: Tx, ctx: Context, actor: Actor, new: NewGrant, keys: tuple[str, ...]) -> Grant:
    request = ledger.find(tx, actor, new.id)
    denial = new.scope == "deny"
    possible = [*request.grant_scopes, *["deny"] * bool(request.subject)]
    if new.scope not in possible:
        raise NodgateError(
            "not_grantable",
            f"That scope cannot be granted for this request. Possible: {', '.join(possible) or 'none'}.",
        )
    if not denial and not _decides_alone(actor.name, request.quorums):
        raise NodgateError("not_grantable", "Only those whom its entry names in `approvers` can grant it.")
    life = _life(request, new)

    decided = (voting.reject if denial else voting.approve)(tx, ctx, actor, Ballot(request.id))
    if decided.status == "pending":
        raise NodgateError(
            "not_grantable", "Your vote alone does not decide this request, so it cannot stand for more."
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
    )
    tx.execute(
        "INSERT INTO grants VALUES (:id, :agent, :denies, :key, :expires_at, :state)",
        id=grant.id,
        agent=grant.agent_id,
        denies=int(denial),
        key=_in_session(keys[0], grant.session_id),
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
        session=grant.session_id and secrets.mask(grant.session_id),
        expires_at=grant.expires_at,
    )
    return grant


def revoke(tx: Tx, ctx: Context, actor: Actor, which: Ref) -> Grant:
    """End a grant or a standing denial."""
    state = tx.value(
        f"SELECT state FROM grants WHERE id = :id AND {_LIVE}", id=ids.normalise(which.id), now=tx.now
    )
    if state is None:
        raise NodgateError("not_found", "No live grant has that ID.")
    grant = _decode(state)
    tx.execute("DELETE FROM grants WHERE id = :id", id=grant.id)
    tx.log("grant_revoked", actor, grant.request_id, grant=grant.id)
    if grant.scope == "deny":
        outbox.tell(tx, ctx.settings, Notice("denial_revoked", {"who": actor.name}, grant.request_id))
    else:
        controls.take_back(
            tx, actor, lambda r: (r.cause, r.agent_id, r.tool) == ("grant", grant.agent_id, grant.tool)
        )
    return grant


async def live(ctx: Context, actor: Actor, _: Nothing) -> list[Grant]:
    """The grants and standing denials that hold now, newest first."""
    rows = await ctx.db.read(f"SELECT state FROM grants WHERE {_LIVE}", now=ctx.db.now())
    return sorted((_decode(state) for (state,) in rows), key=lambda grant: -grant.created_at)
