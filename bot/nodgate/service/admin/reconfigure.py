"""New settings, at a start or a reload: logged, announced, and applied to what is in flight."""

import asyncio
from typing import Any

from msgspec.structs import replace

from nodgate.core import lifecycle, votes
from nodgate.core.actor import Actor
from nodgate.core.notice import Notice
from nodgate.core.request import highest
from nodgate.core.verdict import Verdict
from nodgate.protocol.wire import Nothing
from nodgate.service.accounts import approvers
from nodgate.service.admin import summary
from nodgate.service.context import Context
from nodgate.service.outbox import routing
from nodgate.service.requests import execution, ledger, on_call
from nodgate.service.trust import controls, grants
from nodgate.store.records import Record
from nodgate.store.transaction import Tx
from nodgate.text import jsonvalue

_SETTINGS = Record("settings", dict[str, object])
_UNAPPLIED = Record("settings_unapplied", bool)
_DIFFERENCE_ANNOUNCED = Record("settings_differ", bool)


async def reload(ctx: Context, actor: Actor, _: Nothing) -> list[str]:
    """Read the config file again, and list what changed. A bad file changes nothing."""
    # A caller who hangs up must not leave the channels stopped, or the change half applied.
    return await asyncio.shield(ctx.reload(actor))


async def adopt(ctx: Context, actor: Actor) -> list[str]:
    """Call once `ctx` has the new settings and policy. Returns the keys that changed."""
    changed = await ctx.write(_record, actor)
    # Stored, so that the next start finishes what a crash cut short.
    if await _UNAPPLIED.read(ctx.db):
        for request in await ledger.read_live(ctx.db):
            verdict = None
            if request.kind == "call":  # A remote caller checks its files again when it consumes.
                _, verdict = await execution.rejudge(ctx, request, guess=request.caller_checks_files)
            await ctx.write(_apply, actor, request.id, verdict)
        await ctx.db.write(_UNAPPLIED.delete)
    return changed


def _summary(ctx: Context) -> dict[str, Any]:
    return summary.of(ctx.settings, ctx.policy.version)


def digest(ctx: Context) -> str:
    return jsonvalue.digest(_summary(ctx))[:16]


def announce_difference(tx: Tx, ctx: Context, actor: Actor) -> list[str]:
    """Log and announce settings that only some nodes have, once a day however often they restart."""
    changes, keys = summary.changes(old := _SETTINGS.get(tx) or {}, _summary(ctx))
    _revoke_gone(tx, ctx, actor, old, changes)  # This does not wait for the other nodes.
    if changes and not _DIFFERENCE_ANNOUNCED.get(tx, digest(ctx)):
        _DIFFERENCE_ANNOUNCED.put(tx, digest(ctx), value=True, expires_at=tx.now + 24 * 3600_000)
        tx.log("settings_differ", actor, changes=changes)
        routing.announce(tx, ctx.settings, Notice("settings_changed", {"text": ", ".join(keys)}))
    return keys


def _record(tx: Tx, ctx: Context, actor: Actor) -> list[str]:
    old, new = _SETTINGS.get(tx), _summary(ctx)
    changes, keys = summary.changes(old or {}, new)
    if not changes:
        return []
    _SETTINGS.put(tx, value=new)
    tx.log("settings_changed", actor, changes=changes)
    _UNAPPLIED.put(tx, value=True)
    if "level" in changes:
        controls.forget_level(tx)
    _revoke_gone(tx, ctx, actor, old or {}, changes)
    if old is not None:
        routing.announce(tx, ctx.settings, Notice("settings_changed", {"text": ", ".join(keys)}))
    return keys


def _revoke_gone(tx: Tx, ctx: Context, actor: Actor, old: dict[str, Any], changes: dict[str, Any]) -> None:
    """Revokes the tokens, delegations, grants and votes of people who are no longer approvers."""
    # A name that comes back, or passes to another account, may be another person.
    gone = {
        key.removeprefix("approvers.").partition("/")[0]
        for key, now in changes.items()
        if key.startswith("approvers.") and (now is None or old.get(key))
    }
    if not gone:
        return
    for name in sorted(gone):
        approvers.revoke_credentials(tx, actor, name)
    for name in {*ctx.settings.approvers, *gone}:
        if (holder := routing.DELEGATE.get(tx, name)) and gone & {name, holder}:
            routing.DELEGATE.delete(tx, name)
    grants.revoke_given_by(tx, ctx, actor, gone)
    for request in ledger.live(tx):
        counted = votes.without_unlisted(request, ctx.settings.approvers.keys() - gone)
        if counted is not request and request.status == "pending":
            ledger.record(tx, actor, counted, "revised", votes=len(counted.votes))
        elif counted is not request:
            ledger.end(tx, actor, request, "policy_changed")


def _apply(tx: Tx, ctx: Context, actor: Actor, request_id: str, verdict: Verdict | None) -> None:
    request = ledger.find(tx, actor, request_id)
    if not request.is_live:
        return
    if verdict and not execution.survives(tx, ctx, request, verdict):
        ledger.end(tx, actor, request, "policy_changed")
        return
    if request.status != "pending":
        return
    revised = replace(request, carded=request.carded or routing.has_channels(ctx.settings))
    if verdict and request.policy_version != ctx.policy.version:
        revised = replace(
            revised,
            risk_level=highest(request.risk_level, verdict.risk),
            approves_on_timeout=False,
            use_within=lifecycle.shorter_use(request, verdict.use_within),
            grant_scopes=request.grant_scopes if verdict.grantable else (),
        )
    if revised != request:
        ledger.record(tx, actor, revised, "revised", risk=revised.risk_level)
    revised = on_call.review(tx, ctx.settings, revised)
    routing.post_cards(tx, ctx.settings, revised)
    if routing.unreachable(tx, ctx.settings, revised):
        ledger.end(tx, actor, revised, "unreachable")
