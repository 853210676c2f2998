"""Checks the chain of the audit log, and that each stored request is the one that it recorded."""

import asyncio

import msgspec

from nodgate.core.actor import Actor
from nodgate.core.history import audit, masking, pruning
from nodgate.core.request import Request, call_digest
from nodgate.protocol.audit import Verified, Verify
from nodgate.service.audit import audit_log
from nodgate.service.context import Context
from nodgate.service.requests import ledger
from nodgate.store.restores import HEAD
from nodgate.store.transaction import Row
from nodgate.text import jsonvalue


async def verify(ctx: Context, actor: Actor, wanted: Verify) -> Verified:
    """Check the next batch of the audit log: its hashes, and the arguments of its requests."""
    [(total,)] = await ctx.db.read(HEAD)
    earlier = await ctx.db.read("SELECT hash FROM events WHERE seq = :seq", seq=wanted.after)
    previous = earlier[0][0] if earlier else audit.GENESIS
    rows = await audit_log.next_batch(ctx, wanted.after)
    progress = Verified(wanted.after, previous, total, done=not rows or rows[-1][0] >= total)
    prunings = {}
    for seq in {pruning.event_of(context) for *_, context, _ in rows} - {None}:
        # That event's own hash is checked in its turn.
        sql = "SELECT data FROM events WHERE seq = :seq AND type = 'pruned'"
        for (data,) in await ctx.db.read(sql, seq=seq):
            prunings[seq] = _seals(data).requests
    return await asyncio.to_thread(_check, progress, rows, prunings, wanted.head)


class _Seals(msgspec.Struct):
    """What a `masked` event holds for its request, or a `pruned` one for each of its own."""

    seal: str | None = None
    requests: dict[str, str] = {}


def _seals(data: str) -> _Seals:
    try:
        return msgspec.json.decode(data, type=_Seals)
    except msgspec.DecodeError:
        return _Seals()


def _check(
    progress: Verified, rows: list[Row], prunings: dict[int | None, dict[str, str]], earlier_head: str | None
) -> Verified:
    for seq, at, kind, actor, request_id, data, stored, state, arguments, context, masked in rows:
        seal = prunings.get(pruning.event_of(context), {}).get(request_id)
        if seq != progress.seq + 1:
            progress.fault = f"Event {progress.seq + 1} is missing."
        elif stored != audit.link(progress.head, seq, at, kind, actor, request_id, data):
            progress.fault = f"Event {seq} was changed or moved."
        elif kind == "requested" and not verified(data, state, arguments, context, masked, seal):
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


def verified(
    logged: str | None,
    state: str | None,
    arguments: str | None,
    context: str | None,
    masked: str | None,
    pruning_seal: str | None = None,
) -> bool:
    """`logged` is the data of the request's first event, and `masked` that of the one that masked it."""
    if not (request := decoded(state)) or logged is None or arguments is None or context is None:
        return False
    if pruning.event_of(context) is not None:
        return arguments == pruning.NO_ARGUMENTS and pruning_seal == pruning.seal(request)
    if masked is not None:
        return _seals(masked).seal == masking.seal(request, arguments, context) and not request.is_live
    try:
        first = jsonvalue.decode(logged)
        digest = call_digest(request.agent_id, request.tool, jsonvalue.decode(arguments), request.cwd)
    except msgspec.DecodeError:
        return False
    stored = (request.digest, request.logged_digest, audit.context_digest(context, request.salt))
    return stored == (digest, first["digest"], first.get("context_digest"))
