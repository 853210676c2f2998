"""Notifies people that a coding agent has stopped, unless someone at its terminal resumes it first."""

from contextlib import suppress
from typing import NamedTuple

from nodgate.core.actor import SERVICE, Actor
from nodgate.errors import NodgateError
from nodgate.protocol.requests import Notify
from nodgate.service.context import Context
from nodgate.service.requests import submission
from nodgate.service.trust import controls
from nodgate.store.records import Record
from nodgate.store.transaction import Tx
from nodgate.text import jsonvalue


class _Held(NamedTuple):
    due_at: int
    agent_id: str
    text: str


# Those of all sessions in one record, since the timers read it every second.
_HELD = Record("stop_notices", dict[str, _Held])
_MOST_HELD = 100


def _key(actor: Actor, session: str) -> str:
    return jsonvalue.digest([actor.name, session])


def hold(tx: Tx, ctx: Context, actor: Actor, session: str | None, text: str, seconds: float) -> None:
    held = _HELD.get(tx) or {}
    if session and seconds and len(held) < _MOST_HELD:
        held[_key(actor, session)] = _Held(tx.now + int(seconds * 1000), actor.name, text)
        _HELD.put(tx, value=held)
    elif not controls.load(tx).stopped:
        submission.notify(tx, ctx, actor, Notify(text))


async def drop(ctx: Context, actor: Actor, session: str) -> None:
    if _key(actor, session) in (await _HELD.read(ctx.db) or {}):
        await ctx.write(_drop, actor, session)


def _drop(tx: Tx, ctx: Context, actor: Actor, session: str) -> None:
    held = _HELD.get(tx) or {}
    held.pop(_key(actor, session), None)
    _HELD.put(tx, value=held)


async def send_due(ctx: Context) -> None:
    if any(due <= ctx.db.now() for due, _, _ in (await _HELD.read(ctx.db) or {}).values()):
        await ctx.write(_send_due, SERVICE)


def _send_due(tx: Tx, ctx: Context, actor: Actor) -> None:
    held = _HELD.get(tx) or {}
    for key in [key for key, (due, _, _) in held.items() if due <= tx.now]:
        _, agent, text = held.pop(key)
        with suppress(NodgateError):  # The agent has been removed or stopped, or the outbox is full.
            submission.notify(tx, ctx, Actor("agent", agent), Notify(text))
    _HELD.put(tx, value=held)
