"""Finds and ends standing answers: allowances and denials."""

from collections.abc import Iterator, Set
from functools import cache

import msgspec

from nodgate.core import ids, votes
from nodgate.core.actor import Actor
from nodgate.core.autonomy import Ruling
from nodgate.core.grants import Grant, Keys
from nodgate.core.notice import Notice
from nodgate.core.request_fields import Quorum
from nodgate.core.track_record import Agent
from nodgate.core.verdict import Part, Verdict
from nodgate.errors import refused
from nodgate.protocol.requests import Ask
from nodgate.protocol.wire import Nothing, Ref
from nodgate.service.context import Context
from nodgate.service.outbox import routing
from nodgate.service.requests import reruns
from nodgate.service.trust import controls
from nodgate.store.transaction import Tx
from nodgate.text import jsonvalue

_KEY_NAMES = [f"key{number}" for number in range(32)]
_LIVE = "(expires_at IS NULL OR expires_at > :now)"

_decode = msgspec.json.Decoder(Grant).decode


def offers(ask: Ask, keys: Keys, verdict: Verdict, ruling: Ruling) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The scopes that a person may grant from this call, and its prefix."""
    if not verdict.grantable or ruling.risk != verdict.risk or len(verdict.quorums) > 1:
        return (), ()
    prefix = keys.offered_prefix
    on_offer = {"call": not ask.hides_arguments, "prefix": prefix, "tool": keys.whole_tool}
    return tuple(scope for scope, offered in on_offer.items() if offered), prefix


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


def _matching(tx: Tx, agent_id: str, denies: bool, keys: Set[str]) -> Iterator[Grant]:
    if len(keys) > len(_KEY_NAMES):  # A line may hold any number of commands.
        sql = f"SELECT match_key, state FROM grants WHERE denies = :denies AND agent_id = :agent AND {_LIVE}"
        rows = tx.rows(sql, denies=int(denies), agent=agent_id, now=tx.now)
        return (_decode(state) for key, state in rows if key in keys)
    named = dict(zip(_KEY_NAMES, keys, strict=False))
    rows = tx.rows(_lookup(len(keys)), denies=int(denies), agent=agent_id, now=tx.now, **named)
    return (_decode(state) for (state,) in rows)


def has_any(tx: Tx, agent_id: str, denies: bool) -> bool:
    memo = ("grants", agent_id, denies)
    if memo not in tx.loaded:
        tx.loaded[memo] = tx.rows(
            "SELECT 1 FROM grants WHERE denies = :denies AND agent_id = :agent LIMIT 1",
            denies=int(denies),
            agent=agent_id,
        )
    return bool(tx.loaded[memo])


def denies(tx: Tx, agent_id: str, keys: Keys) -> bool:
    return has_any(tx, agent_id, True) and any(
        keys.denials.issuperset(denial.commands) for denial in _matching(tx, agent_id, True, keys.denials)
    )


def decides_alone(name: str, quorums: tuple[Quorum, ...]) -> bool:
    """In their own right: not by a lent vote, or after an escalation."""
    return all(name in quorum.approvers for quorum in quorums)


def covering(
    tx: Tx, ctx: Context, agent: Agent, ask: Ask, digest: str, verdict: Verdict, keys: Keys, parts: list[Part]
) -> list[str]:
    """A grant counts only while whoever gave it could approve this very call."""

    def found(key: str) -> str | None:
        key = for_guard(key, ask.lifts)
        for grant in _matching(tx, agent.id, False, {key, in_session(key, ask.session_id)}):
            if (
                (grant.by_operator or grant.approver in ctx.settings.approvers)
                and decides_alone(grant.approver, verdict.quorums)
                and not votes.same_person(ask.on_behalf_of, grant.approver)
            ):
                return grant.id
        return None

    if not has_any(tx, agent.id, False) or reruns.unreported_since(tx, digest):
        return []
    exact = None if ask.hides_arguments else found(digest)
    if whole := exact or (found(keys.tool) if keys.whole_tool else None):
        return [whole]
    used = set()
    for kind in {(part.action, part.risk) for part in parts}:
        for prefix in keys.prefixes[kind]:
            if not (grant_id := prefix and found(keys.of_prefix(prefix))):
                return []
            used.add(grant_id)
    return sorted(used)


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
        controls.take_back(
            tx, actor, lambda r: (r.cause, r.agent_id, r.tool) == ("grant", grant.agent_id, grant.tool)
        )
    return grant


def revoke_given_by(tx: Tx, ctx: Context, actor: Actor, approvers: Set[str]) -> None:
    for (state,) in tx.rows(f"SELECT state FROM grants WHERE denies = 0 AND {_LIVE}", now=tx.now):
        if (grant := _decode(state)).approver in approvers and not grant.by_operator:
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
