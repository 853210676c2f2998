"""Offers, finds and ends standing answers: allowances and denials."""

from collections.abc import Iterator, Sequence, Set
from functools import cache, partial

import msgspec

from nodgate.core import ids, votes
from nodgate.core.actor import SERVICE, Actor
from nodgate.core.autonomy import Ruling, Standing, asking_parts
from nodgate.core.breadth import Breadth, Offered
from nodgate.core.effects import ALARMING
from nodgate.core.grants import Grant, Keys
from nodgate.core.notice import Notice
from nodgate.core.request import Detail, Request
from nodgate.core.request_fields import Quorum
from nodgate.core.track_record import Agent
from nodgate.core.verdict import Part, Verdict
from nodgate.errors import refused
from nodgate.policy.effects import Effects
from nodgate.policy.engine import Policy
from nodgate.protocol.requests import Ask
from nodgate.protocol.wire import Nothing, Ref
from nodgate.service.context import Context
from nodgate.service.outbox import routing
from nodgate.service.requests import ledger
from nodgate.service.trust import controls
from nodgate.store.transaction import Tx
from nodgate.text import jsonvalue

_KEY_NAMES = [f"key{number}" for number in range(32)]
_LIVE = "(expires_at IS NULL OR expires_at > :now)"

_runs_code = Effects().runs_code
_decode = msgspec.json.Decoder(Grant).decode


def breadth_of(call: Ask | Detail, verdict: Verdict) -> Breadth:
    return Breadth(call.tool, call.arguments, verdict, project_of(call), _runs_code)


def project_of(call: Ask | Request) -> str:
    return call.project or call.cwd or ""


def _may_cover(policy: Policy, verdict: Verdict, asking: Sequence[Part]) -> bool:
    """An alarming effect takes `allow_grants`. At high risk the verdict has seen to that."""
    if not any(part.effect in ALARMING and part.risk != "high" for part in asking):
        return True
    matched = {verdict.entry, *verdict.overridden}
    return len(set(asking)) == 1 and any(m.entry.allow_grants for m in policy.matchers if m.name in matched)


def offers(
    policy: Policy, ask: Ask, breadth: Breadth, verdict: Verdict, standing: Standing, ruling: Ruling
) -> Offered:
    """What a person may grant from this call."""
    asking = asking_parts(verdict, standing) or verdict.parts
    one_decides = verdict.grantable and ruling.risk == verdict.risk and len(verdict.quorums) <= 1
    if not one_decides or not _may_cover(policy, verdict, asking):
        return Offered()
    return breadth.offered(asking, not ask.hides_arguments)


def for_guard(key: str, lifts: str | None) -> str:
    """A grant lifts a host's guard only if it was given on a card that lifted the same."""
    return jsonvalue.digest([key, lifts]) if lifts else key


def in_session(key: str, session_id: str | None) -> str:
    """Part of the key, so that no call reads the grants of other sessions."""
    return f"{key}:{session_id}" if session_id else key


@cache
def _lookup(count: int) -> str:
    keys = ", ".join(f":{name}" for name in _KEY_NAMES[:count])
    return f"""SELECT state FROM grants
    WHERE denies = :denies AND agent_id = :agent AND match_key IN ({keys}) AND {_LIVE}"""


def _matching(tx: Tx, agent_id: str, denies: bool, keys: Set[str] | None) -> Iterator[Grant]:
    if keys is None or len(keys) > len(_KEY_NAMES):  # A line may hold any number of commands.
        sql = f"SELECT match_key, state FROM grants WHERE denies = :denies AND agent_id = :agent AND {_LIVE}"
        rows = tx.rows(sql, denies=int(denies), agent=agent_id, now=tx.now)
        return (_decode(state) for key, state in rows if keys is None or key in keys)
    named = dict(zip(_KEY_NAMES, keys, strict=False))
    rows = tx.rows(_lookup(len(keys)), denies=int(denies), agent=agent_id, now=tx.now, **named)
    return (_decode(state) for (state,) in rows)


def has_any(tx: Tx, agent_id: str, denies: bool) -> bool:
    """An expired one counts until it is swept away."""
    memo = ("grants", agent_id, denies)
    if memo not in tx.loaded:
        tx.loaded[memo] = tx.rows(
            "SELECT 1 FROM grants WHERE denies = :denies AND agent_id = :agent LIMIT 1",
            denies=int(denies),
            agent=agent_id,
        )
    return bool(tx.loaded[memo])


def denies(tx: Tx, agent_id: str, keys: Keys) -> bool:
    if not has_any(tx, agent_id, denies=True):
        return False
    return any(map(keys.fall_under, _matching(tx, agent_id, True, None if keys.unread else keys.denials)))


def decides_alone(name: str, quorums: tuple[Quorum, ...]) -> bool:
    """In their own right: not by a lent vote, or after an escalation."""
    return all(name in quorum.approvers for quorum in quorums)


def _origin(tx: Tx, policy: Policy, grant: Grant) -> Verdict:
    """The verdict on the call that a grant came from. This is the writer, so it reads no files."""
    request = ledger.find(tx, SERVICE, grant.request_id)
    arguments = ledger.arguments_of(tx, request) if request.size <= jsonvalue.HEAVY_BYTES else {}
    return policy.judge(
        grant.tool,
        arguments,
        agent=grant.agent,
        cwd=request.cwd,
        file_facts={},
        guess=True,
        project=request.project,
    )


def covering(
    tx: Tx,
    ctx: Context,
    agent: Agent,
    ask: Ask,
    digest: str,
    verdict: Verdict,
    breadth: Breadth,
    parts: list[Part],
) -> list[str]:
    """A grant counts only while whoever gave it could approve this very call."""
    if not has_any(tx, agent.id, denies=False):
        return []
    if not _may_cover(ctx.policy, verdict, parts):
        return []
    wanted = breadth.keys if ask.hides_arguments else [*breadth.keys, digest]
    keys = {for_guard(key, ask.lifts) for key in wanted}
    found = [
        grant
        for grant in _matching(tx, agent.id, False, keys | {in_session(k, ask.session_id) for k in keys})
        if (grant.by_operator or grant.approver in ctx.settings.approvers)
        and decides_alone(grant.approver, verdict.quorums)
        and not votes.same_person(ask.on_behalf_of, grant.approver)
    ]
    found.sort(key=lambda grant: grant.scope != "call")
    origin = cache(partial(_origin, tx, ctx.policy))
    used = {part: next((g.id for g in found if breadth.covered(part, g, origin)), "") for part in set(parts)}
    breadth.granted = {part for part, grant_id in used.items() if grant_id}
    return sorted(set(used.values())) if all(used.values()) else []


def find(tx: Tx, grant_id: str) -> Grant:
    state = tx.value(
        f"SELECT state FROM grants WHERE id = :id AND {_LIVE}", id=ids.normalise(grant_id), now=tx.now
    )
    if state is None:
        raise refused("not_found.grant", "No live grant has that ID.")
    return _decode(state)


def revoke(tx: Tx, ctx: Context, actor: Actor, which: Ref) -> Grant:
    """End a grant or a standing denial."""
    grant = find(tx, which.id)
    tx.execute("DELETE FROM grants WHERE id = :id", id=grant.id)
    tx.log("grant_revoked", actor, grant.request_id, grant=grant.id)
    if grant.scope == "deny":
        routing.announce(tx, ctx.settings, Notice("denial_revoked", {"who": actor.name}, grant.request_id))
    else:
        controls.take_back(tx, actor, partial(_rests_on, tx, grant))
    return grant


def _rests_on(tx: Tx, grant: Grant, request: Request) -> bool:
    sql = "SELECT data FROM events WHERE request_id = :id AND type = 'grant_used'"
    uses = tx.rows(sql, id=request.id) if request.cause == "grant" else ()
    return any(jsonvalue.decode(data)["grant"] == grant.id for (data,) in uses)


def _allowances(tx: Tx) -> list[Grant]:
    sql = f"SELECT state FROM grants WHERE denies = 0 AND {_LIVE}"
    return [_decode(state) for (state,) in tx.rows(sql, now=tx.now)]


def revoke_given_by(tx: Tx, ctx: Context, actor: Actor, approvers: Set[str]) -> None:
    for grant in _allowances(tx):
        if grant.approver in approvers and not grant.by_operator:
            revoke(tx, ctx, actor, Ref(grant.id))


def revoke_given_on(tx: Tx, ctx: Context, actor: Actor, request_id: str) -> None:
    for grant in _allowances(tx):
        if grant.request_id == request_id:
            revoke(tx, ctx, actor, Ref(grant.id))


def delete_allowances(tx: Tx) -> list[str]:
    sql = "DELETE FROM grants WHERE denies = 0 AND expires_at > :now RETURNING id"
    return [grant_id for (grant_id,) in tx.execute(sql, now=tx.now)]


def delete_of_agent(tx: Tx, agent_id: str) -> None:
    tx.execute("DELETE FROM grants WHERE agent_id = :id", id=agent_id)


def delete_expired(tx: Tx) -> None:
    tx.execute("DELETE FROM grants WHERE expires_at <= :now", now=tx.now)


async def live(ctx: Context, actor: Actor, _: Nothing) -> list[Grant]:
    """The grants and standing denials that hold now, newest first."""
    rows = await ctx.db.read(f"SELECT state FROM grants WHERE {_LIVE}", now=ctx.db.now())
    return sorted((_decode(state) for (state,) in rows), key=lambda grant: -grant.created_at)
