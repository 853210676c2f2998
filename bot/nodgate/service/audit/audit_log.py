"""Reading and verifying the audit log."""

import asyncio
from typing import Any

import msgspec

from nodgate.core.actor import Actor
from nodgate.core.history import audit, masking, pruning
from nodgate.core.history.audit import Event
from nodgate.core.request import Request, call_digest
from nodgate.protocol import paging
from nodgate.protocol.audit import Events, Export, Exported, Verified, Verify
from nodgate.protocol.wire import Ref
from nodgate.service import waiters
from nodgate.service.context import Context
from nodgate.service.requests import ledger
from nodgate.store.transaction import AUDIT_HEAD, Row
from nodgate.text import jsonvalue, secrets

_SELECT = "SELECT seq, at, type, actor, request_id, data, hash FROM events"
_NEXT = "WHERE seq > :after ORDER BY seq LIMIT :limit"
BATCH_SIZE = 1000


def masking_of(request_id: str) -> str:
    """SQL for the data of the event that masked the request in that column."""
    return f"(SELECT data FROM events m WHERE m.request_id = {request_id} AND m.type = 'masked' LIMIT 1)"


async def events(ctx: Context, actor: Actor, wanted: Events) -> list[Event]:
    """The audit log after an event's number, waiting for the next if asked to."""

    async def read() -> list[Row]:
        sizes = await ctx.db.read(
            f"SELECT LENGTH(data) FROM events {_NEXT}", after=wanted.after, limit=wanted.limit
        )
        fitting = paging.fitting(size for (size,) in sizes)
        return await ctx.db.read(f"{_SELECT} {_NEXT}", after=wanted.after, limit=fitting)

    with ctx.waiters.watch(waiters.ANY_EVENT) as watch:
        rows = await read()
        if not rows and wanted.seconds and not ctx.waiters.closing:
            await watch.changed(wanted.seconds)
            rows = await read()
    return [Event(*row) for row in rows]


async def story(ctx: Context, actor: Actor, which: Ref) -> list[Event]:
    """All the events of one request."""
    request = await ledger.current(ctx.db, actor, which.id)
    return [
        Event(*row)
        for row in await ctx.db.read(_SELECT + " WHERE request_id = :id ORDER BY seq", id=request.id)
    ]


async def _next_batch(ctx: Context, after: int) -> list[Row]:
    """The next events, each `requested` one with its stored request, and only so many bytes of them."""
    joined = "FROM events e LEFT JOIN requests r ON e.type = 'requested' AND r.id = e.request_id"
    sizes = await ctx.db.read(
        f"SELECT LENGTH(data) + COALESCE(size, 0) {joined} {_NEXT}", after=after, limit=BATCH_SIZE
    )
    return await ctx.db.read(
        f"""SELECT seq, at, type, actor, e.request_id, data, hash,
        {masking_of("r.id")}, state, arguments, context {joined}
        LEFT JOIN arguments a ON a.request_id = r.id {_NEXT}""",
        after=after,
        limit=paging.fitting(size for (size,) in sizes),
    )


async def export(ctx: Context, actor: Actor, wanted: Export) -> list[Exported]:
    """The next batch of the audit log, with the masked call of each request. Empty at the end."""
    rows = await _next_batch(ctx, wanted.after)
    return await asyncio.to_thread(lambda: [_exported(*row) for row in rows])


def _exported(*row: Any) -> Exported:
    """A damaged request hides no event. `verify` reports it."""
    *event, _, state, arguments, context = row
    try:
        request = ledger.detail(ledger.decode(state or ""), arguments or "", context)
    except (msgspec.DecodeError, TypeError):
        return Exported(*event)
    call = (
        {}
        if request.pruned
        else {"arguments": secrets.mask_arguments(request.arguments, request.secret_file)}
    )
    fields = {name: getattr(request, name) for name in ("cwd", "session_id", "reason", "pruned")}
    event.append(
        call | {name: secrets.mask_value(value) for name, value in fields.items() if value is not None}
    )
    return Exported(*event)


async def verify(ctx: Context, actor: Actor, wanted: Verify) -> Verified:
    """Check the next batch of the audit log: its hashes, and the arguments of its requests."""
    [(total, _)] = await ctx.db.read(AUDIT_HEAD) or [(0, "")]
    earlier = await ctx.db.read("SELECT hash FROM events WHERE seq = :seq", seq=wanted.after)
    previous = earlier[0][0] if earlier else audit.GENESIS
    rows = await _next_batch(ctx, wanted.after)
    progress = Verified(wanted.after, previous, total, done=not rows or rows[-1][0] >= total)
    prunings = {seq: await _seals(ctx, seq) for seq in {pruning.event_of(row[-1]) for row in rows} if seq}
    return await asyncio.to_thread(_check, progress, rows, prunings, wanted.head)


class _Pruning(msgspec.Struct):
    requests: dict[str, str]


async def _seals(ctx: Context, seq: int) -> dict[str, str]:
    """Of the requests that an event says were pruned. Its own hash is checked in its turn."""
    rows = await ctx.db.read("SELECT data FROM events WHERE seq = :seq AND type = 'pruned'", seq=seq)
    try:
        return msgspec.json.decode(rows[0][0], type=_Pruning).requests if rows else {}
    except msgspec.DecodeError:
        return {}


def _check(
    progress: Verified, rows: list[Row], prunings: dict[int, dict[str, str]], earlier_head: str | None
) -> Verified:
    for seq, at, kind, actor, request_id, data, stored, masked, state, arguments, context in rows:
        seal = prunings.get(pruning.event_of(context) or 0, {}).get(request_id)
        if seq != progress.seq + 1:
            progress.fault = f"Event {progress.seq + 1} is missing."
        elif stored != audit.link(progress.head, seq, at, kind, actor, request_id, data):
            progress.fault = f"Event {seq} was changed or moved."
        elif kind == "requested" and not as_logged(data, state, arguments, context, masked, seal):
            progress.fault = (
                f"Request {request_id} is not what event {seq} recorded: it was changed or removed."
            )
        if progress.fault:
            progress.done = True
            break
        progress.seq, progress.head = seq, stored
        progress.head_found |= bool(earlier_head and stored.startswith(earlier_head))
    return progress


def decoded(state: str | None) -> Request | None:
    """None if it is damaged."""
    try:
        return ledger.decode(state or "")
    except msgspec.DecodeError:
        return None


class _Masking(msgspec.Struct):
    seal: str


def as_logged(
    data: str,
    state: str | None,
    arguments: str | None,
    context: str | None,
    masked: str | None = None,
    pruning_seal: str | None = None,
) -> bool:
    """`data` is that of the request's first event, and `masked` that of the one that masked it."""
    if not (request := decoded(state)) or arguments is None or context is None:
        return False
    if pruning.event_of(context) is not None:
        return arguments == pruning.NO_ARGUMENTS and pruning_seal == pruning.seal(request)
    try:
        logged = jsonvalue.decode(data)
        if masked is None:
            digest = call_digest(request.agent_id, request.tool, jsonvalue.decode(arguments), request.cwd)
            intact = digest == request.digest and logged.get("context_digest") == audit.context_digest(
                context
            )
        else:
            sealed = msgspec.json.decode(masked, type=_Masking).seal == masking.seal(
                request, arguments, context
            )
            intact = sealed and not request.is_live
    except msgspec.DecodeError:
        return False
    return bool(intact and request.digest == logged["digest"])
