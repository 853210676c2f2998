"""Replies to stopped agents, until their hooks fetch them. A hook that has been killed never does."""

from msgspec import Struct

from nodgate.core.actor import SERVICE, Actor
from nodgate.core.notice import Notice
from nodgate.core.request import Request
from nodgate.service.context import Context
from nodgate.service.outbox import routing
from nodgate.store.records import Record
from nodgate.store.transaction import Tx

_TIME_TO_FETCH = 10_000


class _Reply(Struct):
    approver: str
    sent_at: int


_UNDELIVERED = Record("undelivered_replies", dict[str, _Reply])
"""By the ID of the stop's request."""


def sent(tx: Tx, actor: Actor, request: Request) -> None:
    _UNDELIVERED.put(tx, value=(_UNDELIVERED.get(tx) or {}) | {request.id: _Reply(actor.name, tx.now)})


def delivered(tx: Tx, ctx: Context, actor: Actor, request_id: str) -> None:
    waiting = _UNDELIVERED.get(tx) or {}
    waiting.pop(request_id, None)
    _UNDELIVERED.put(tx, value=waiting)


async def report_lost(ctx: Context) -> None:
    if _overdue(ctx, await _UNDELIVERED.read(ctx.db) or {}, ctx.db.now()):
        await ctx.write(_report, SERVICE)


def _overdue(ctx: Context, waiting: dict[str, _Reply], now: int) -> list[str]:
    """After a restart or a sleep, a hook gets the whole time again."""
    awake = ctx.uptime.awake_since
    return [key for key, reply in waiting.items() if now >= max(reply.sent_at, awake) + _TIME_TO_FETCH]


def _report(tx: Tx, ctx: Context, actor: Actor) -> None:
    ctx.uptime.tick(tx.now)
    waiting = _UNDELIVERED.get(tx) or {}
    for request_id in _overdue(ctx, waiting, tx.now):
        author = {waiting.pop(request_id).approver} & set(ctx.settings.approvers)
        routing.announce(tx, ctx.settings, Notice("reply_lost", request_id=request_id), author or None)
    _UNDELIVERED.put(tx, value=waiting)
