"""What holds for all agents at once: pause, stop and the default level."""

from collections.abc import Callable

from msgspec.structs import replace

from nodgate.core.actor import Actor
from nodgate.core.history import audit
from nodgate.core.notice import Notice
from nodgate.core.request import Request
from nodgate.errors import refused
from nodgate.protocol.status import ServiceStatus
from nodgate.protocol.trust import Controls, Pause, Resume, is_bare_number
from nodgate.protocol.wire import Nothing, duration_ms
from nodgate.service.accounts import access_news
from nodgate.service.context import Context
from nodgate.service.outbox import routing
from nodgate.service.requests import ledger
from nodgate.store.records import Record
from nodgate.store.transaction import AUDIT_HEAD, Tx

_COMMAND_LIFE = 10 * 60_000
# A chat may give its times in whole seconds.
_CHAT_CLOCK_STEP = 1000

_CONTROLS = Record("controls", Controls)
# When trust last shrank.
_TIGHTENED = Record("tightened", int)
CONFLICT = Record("conflict", str)
"""By platform: that another program has lately taken the bot's messages."""


def load(tx: Tx) -> Controls:
    if _CONTROLS not in tx.loaded:
        tx.loaded[_CONTROLS] = _CONTROLS.get(tx) or Controls()
    controls: Controls = tx.loaded[_CONTROLS]
    return controls


def save(tx: Tx, controls: Controls) -> None:
    tx.loaded[_CONTROLS] = controls
    _CONTROLS.put(tx, value=controls)


async def read(ctx: Context) -> Controls:
    return await _CONTROLS.read(ctx.db) or Controls()


def default_level(tx: Tx, ctx: Context) -> int:
    return load(tx).default_level(ctx.settings.approval.level)


def forget_level(tx: Tx) -> None:
    """Once the config's level has changed, the one that a person set must not come back with the old."""
    save(tx, replace(load(tx), level=None, level_in_config=None))


def note_tightening(tx: Tx, actor: Actor) -> None:
    """As of when it was typed, so that commands which arrive late, but in order, all count."""
    _TIGHTENED.put(tx, value=max(_TIGHTENED.get(tx) or 0, actor.typed_at or tx.now))


def is_outdated(tx: Tx, actor: Actor) -> bool:
    """Whether a chat held the command for too long, or while trust shrank, for it to loosen anything."""
    tightened_at = min(_TIGHTENED.get(tx) or 0, tx.now)  # The clock may have been set back.
    return (actor.typed_at or tx.now) < max(tx.now - _COMMAND_LIFE, tightened_at - _CHAT_CLOCK_STEP)


def take_back(tx: Tx, actor: Actor, covers: Callable[[Request], bool]) -> None:
    """When trust shrinks, the unconsumed approvals that rested on it are voided."""
    note_tightening(tx, actor)
    for request in ledger.unconsumed(tx):
        if request.cause != "person" and covers(request):
            ledger.end(tx, actor, request, "policy_changed")


def pause(tx: Tx, ctx: Context, actor: Actor, how: Pause) -> Controls:
    """Make every call ask, grants or not, for a time or until `resume`. A pause is never shortened."""
    if isinstance(how.duration, str) and is_bare_number(how.duration):
        raise refused("invalid_request.unit", 'Give the time a unit, as in "30m" or "2h".')
    length = None if how.duration is None else duration_ms("duration", how.duration)
    if length and (held := load(tx)).is_paused(tx.now):
        length = None if held.paused_until is None else max(length, held.paused_until - tx.now)
    save(tx, replace(load(tx), paused=True, paused_until=length and tx.now + length))
    tx.log("paused", actor, until=load(tx).paused_until)
    take_back(tx, actor, lambda _: True)
    fields: dict[str, str | int] = {"who": actor.name, **({"duration": length} if length else {})}
    routing.announce(tx, ctx.settings, Notice("paused_for" if length else "paused", fields))
    return load(tx)


def stop(tx: Tx, ctx: Context, actor: Actor, _: Nothing) -> Controls:
    """Deny all that waits, void every unconsumed approval, and deny new calls until `resume`."""
    save(tx, replace(load(tx), stopped=True))
    tx.log("stopped", actor)
    note_tightening(tx, actor)
    routing.drop_agents_notices(tx)
    ended = [ledger.end(tx, actor, request, "stopped") for request in ledger.live(tx)]
    routing.announce(tx, ctx.settings, Notice("stopped", {"who": actor.name, "count": len(ended)}))
    return load(tx)


def require_same_hold(tx: Tx, which: Resume) -> None:
    if which.hold not in (None, load(tx).hold):
        raise refused(
            "stale.hold", "Someone has paused, stopped or resumed since. Look at how things stand now."
        )


def resume(tx: Tx, ctx: Context, actor: Actor, which: Resume) -> Controls:
    """End a pause or a stop."""
    require_same_hold(tx, which)
    held = load(tx)
    save(tx, Controls(resumes=held.resumes + 1, level=held.level, level_in_config=held.level_in_config))
    tx.log("resumed", actor)
    routing.announce(tx, ctx.settings, Notice("resumed", {"who": actor.name}))
    return load(tx)


async def announce_restore(ctx: Context) -> None:
    """For the timers, since a restore is noticed before any settings are at hand."""

    def announce(tx: Tx) -> None:
        if load(tx).restored:
            save(tx, replace(load(tx), restored=False))
            routing.announce(tx, ctx.settings, Notice("restored"))

    if (await read(ctx)).restored:
        await ctx.db.write(announce)


async def status(ctx: Context, actor: Actor, _: Nothing) -> ServiceStatus:
    """How the service stands, with the head of the audit log."""
    controls, now = await read(ctx), ctx.db.now()
    [(seq, head)] = await ctx.db.read(AUDIT_HEAD) or [(0, audit.GENESIS)]
    channels = {
        name: replace(listener.state, conflict=await CONFLICT.read(ctx.db, name))
        for name, listener in list(ctx.listeners.items())
    }
    return ServiceStatus(
        pending=await ledger.count_pending(ctx.db),
        level=controls.default_level(ctx.settings.approval.level),
        watching=not ctx.settings.approval.enabled,
        stopped=controls.stopped,
        paused=controls.is_paused(now),
        paused_until=controls.paused_until if controls.is_paused(now) else None,
        channels=channels,
        policy_version=ctx.policy.version,
        audit_seq=seq,
        audit_head=head,
        conflict=next((state.conflict for state in channels.values() if state.conflict), None),
        hold=controls.hold,
        access_news=await access_news.recent(ctx),
    )
