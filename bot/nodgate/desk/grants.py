"""Standing answers that a person gives from a request: allowances and denials."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from nodgate.core import grants as rules
from nodgate.core import ids, jsonvalue, secrets, votes
from nodgate.core.actor import Actor
from nodgate.core.autonomy import Ruling
from nodgate.core.errors import NodgateError
from nodgate.core.grants import Grant
from nodgate.core.notice import Notice
from nodgate.core.track_record import Agent
from nodgate.core.verdict import Part, Verdict
from nodgate.core.wire import Ask, Ballot, NewGrant, Nothing, Ref, duration_ms
from nodgate.desk import ledger, outbox, voting
from nodgate.desk.context import Context
from nodgate.desk.opening import Content
from nodgate.store.transaction import Tx

SESSION_LIFE = 24 * 3600_000

_LIVE = "(expires_at IS NULL OR expires_at > :now)"

_decode = msgspec.json.Decoder(Grant).decode


def offers(ask: Ask, verdict: Verdict, ruling: Ruling) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The scopes that a person may grant from this call, and its prefix."""
    if not verdict.grantable or ruling.risk != verdict.risk or len(verdict.quorums) > 1:
        return (), ()
    prefix = rules.offered_prefix(verdict)
    whole_tool = not rules.runs_anything(ask.tool, ask.arguments)
    return ("call", *["prefix"] * bool(prefix), *["tool"] * whole_tool), prefix


def _matching(tx: Tx, agent_id: str, denies: bool, keys: Iterable[str]) -> Iterable[Grant]:
    for key in keys:
        rows = tx.rows(
            f"""SELECT state FROM grants
            WHERE denies = :denies AND agent_id = :agent AND match_key = :key AND {_LIVE}""",
            denies=int(denies),
            agent=agent_id,
            key=key,
            now=tx.now,
        )
        yield from (_decode(state) for (state,) in rows)


def _has_any(tx: Tx, agent_id: str, denies: bool) -> bool:
    memo = ("grants", agent_id, denies)
    if memo not in tx.loaded:
        tx.loaded[memo] = tx.rows(
            "SELECT 1 FROM grants WHERE denies = :denies AND agent_id = :agent LIMIT 1",
            denies=int(denies),
            agent=agent_id,
        )
    return bool(tx.loaded[memo])


def denies(tx: Tx, agent_id: str, tool: str, arguments: Mapping[str, Any], verdict: Verdict) -> bool:
    return _has_any(tx, agent_id, True) and any(
        _matching(tx, agent_id, True, rules.denial_keys(tool, arguments, verdict))
    )


def covering(
    tx: Tx, ctx: Context, agent: Agent, ask: Ask, content: Content, verdict: Verdict, parts: list[Part]
) -> list[str]:
    """A grant counts only while whoever gave it could approve this very call."""

    def first(keys: Iterable[str]) -> str | None:
        for grant in _matching(tx, agent.id, False, keys):
            if (
                grant.session_id in (None, ask.session_id)
                and (grant.by_operator or grant.approver in ctx.settings.approvers)
                and all(grant.approver in quorum.approvers for quorum in verdict.quorums)
                and not votes.same_person(ask.on_behalf_of, grant.approver)
            ):
                return grant.id
        return None

    if not _has_any(tx, agent.id, False):
        return []
    whole_tool = [] if rules.runs_anything(ask.tool, ask.arguments) else [rules.tool_key(ask.tool)]
    if found := first([content.digest, *whole_tool]):
        return [found]
    used: dict[str, None] = {}
    for part in parts:
        if not (found := first(rules.prefix_keys(ask.tool, part))):
            return []
        used[found] = None
    return list(used)


def give(tx: Tx, ctx: Context, actor: Actor, new: NewGrant) -> Grant:
    """Answer a waiting request, and calls like it from now on."""
    request = ledger.find(tx, actor, new.id)
    denial = new.scope == "deny"
    if not request.subject or not (denial or new.scope in request.grant_scopes):
        possible = ", ".join([*request.grant_scopes, *["deny"] * bool(request.subject)]) or "none"
        raise NodgateError(
            "not_grantable", f"That scope cannot be granted for this request. Possible: {possible}."
        )
    for_session = not denial and new.duration is None
    if for_session and not request.session_id:
        raise NodgateError("not_grantable", "The request has no session, so give the grant a duration.")
    life = (
        SESSION_LIFE if for_session else new.duration and duration_ms("duration", new.duration, 366 * 86400)
    )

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
        expires_at=tx.now + int(life) if life else None,
        session_id=request.session_id if for_session else None,
        prefix=request.grant_prefix if new.scope == "prefix" else (),
    )
    keys = {
        "call": request.digest,
        "prefix": rules.prefix_key(request.tool, grant.prefix),
        "tool": rules.tool_key(request.tool),
        "deny": request.subject,
    }
    tx.execute(
        "INSERT INTO grants VALUES (:id, :agent, :denies, :key, :expires_at, :state)",
        id=grant.id,
        agent=grant.agent_id,
        denies=int(denial),
        key=keys[new.scope],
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
    if denial:
        for other in ledger.live(tx):
            if (other.agent_id, other.subject) == (request.agent_id, request.subject):
                ledger.end(tx, actor, other, "standing_denial")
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
    return grant


async def live(ctx: Context, actor: Actor, _: Nothing) -> list[Grant]:
    """The grants and standing denials that hold now, newest first."""
    rows = await ctx.db.read(f"SELECT state FROM grants WHERE {_LIVE}", now=ctx.db.now())
    return sorted((_decode(state) for (state,) in rows), key=lambda grant: -grant.created_at)
