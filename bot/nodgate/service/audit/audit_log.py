"""Reading and exporting the audit log."""

import asyncio
from functools import partial
from typing import Any

import msgspec

from nodgate.core.actor import Actor
from nodgate.core.history.audit import Event
from nodgate.protocol import paging
from nodgate.protocol.audit import Events, Export, Exported
from nodgate.protocol.wire import Ref, given
from nodgate.service import waiters
from nodgate.service.context import Context
from nodgate.service.requests import ledger
from nodgate.store.id_list import IdList
from nodgate.store.restores import HEAD
from nodgate.store.transaction import Row
from nodgate.text import secrets

_SELECT = "SELECT seq, at, type, actor, request_id, data, hash FROM events"
_NEXT = "WHERE seq > :after ORDER BY seq LIMIT :limit"
BATCH_SIZE = 1000
_SCANNED_AT_ONCE = 20_000

# Masking and pruning take on no more than this in one read or write, so neither holds up a call.
REQUESTS_AT_ONCE = 100
BYTES_AT_ONCE = 1024 * 1024
IN_IDS = IdList(REQUESTS_AT_ONCE)

STORED = """state, arguments, context,
    (SELECT data FROM events m WHERE m.request_id = r.id AND m.type = 'masked' LIMIT 1)"""
"""The columns that `verification.verified` takes after `logged`."""


async def _page(ctx: Context, select: str, select_sizes: str, after: int, limit: int) -> list[Row]:
    """The next events, and only so many bytes of them."""
    sizes = await ctx.db.read(f"{select_sizes} {_NEXT}", after=after, limit=limit)
    return await ctx.db.read(f"{select} {_NEXT}", after=after, limit=paging.fitting(n for (n,) in sizes))


async def events(ctx: Context, actor: Actor, wanted: Events) -> list[Event]:
    """The audit log after an event's number, waiting for the next if asked to."""
    read = partial(_page, ctx, _SELECT, "SELECT LENGTH(data) FROM events", wanted.after, wanted.limit)
    with ctx.waiters.watch(waiters.ANY_EVENT) as watch:
        rows = await read()
        if not rows and wanted.seconds and not ctx.waiters.closing:
            await watch.changed(wanted.seconds)
            rows = await read()
    return [Event(*row) for row in rows]


async def story(ctx: Context, actor: Actor, which: Ref) -> list[Event]:
    """All the events of one request."""
    request = await ledger.current(ctx.db, actor, which.id)
    rows = await ctx.db.read(_SELECT + " WHERE request_id = :id ORDER BY seq", id=request.id)
    return [Event(*row) for row in rows]


async def next_batch(ctx: Context, after: int) -> list[Row]:
    """The next events, each `requested` one with its stored request."""
    joined = "FROM events e LEFT JOIN requests r ON e.type = 'requested' AND r.id = e.request_id"
    select = f"""SELECT seq, at, type, actor, e.request_id, data, hash, {STORED} {joined}
        LEFT JOIN arguments a ON a.request_id = r.id"""
    return await _page(ctx, select, f"SELECT LENGTH(data) + COALESCE(size, 0) {joined}", after, BATCH_SIZE)


async def export(ctx: Context, actor: Actor, wanted: Export) -> list[Exported]:
    """The next batch of the audit log, with the masked call of each request. Empty at the end."""
    span = range(wanted.since, 2**62 if wanted.until is None else wanted.until)
    if (first := await _first_in(ctx, wanted.after, span)) is None:
        return []
    rows = await next_batch(ctx, first - 1)
    return await asyncio.to_thread(lambda: [_exported(*row) for row in rows if row[1] in span])


async def _first_in(ctx: Context, after: int, span: range) -> int | None:
    """No index holds the times, and a clock may have been set back. So it scans, in short reads."""
    sql = """SELECT seq FROM events WHERE seq > :after AND seq <= :last AND at >= :since AND at < :until
        ORDER BY seq LIMIT 1"""
    [(head,)] = await ctx.db.read(HEAD)
    for start in range(after, head, _SCANNED_AT_ONCE):
        last = start + _SCANNED_AT_ONCE
        if rows := await ctx.db.read(sql, after=start, last=last, since=span.start, until=span.stop):
            return int(rows[0][0])
    return None


def _exported(*row: Any) -> Exported:
    """A damaged request hides no event. `verify` reports it."""
    *event, state, arguments, context, _ = row
    try:
        request = ledger.detail(ledger.decode(state or ""), arguments or "", context)
    except (msgspec.DecodeError, TypeError):
        return Exported(*event)
    said = given(cwd=request.cwd, session_id=request.session_id, reason=request.reason, pruned=request.pruned)
    arguments = (
        None
        if request.pruned
        else secrets.mask_arguments(request.arguments, request.secret_file, request.tool)
    )
    event.append(given(arguments=arguments) | {name: secrets.mask_value(text) for name, text in said.items()})
    return Exported(*event)
