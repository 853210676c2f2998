"""Drops the arguments of old requests, and has the rest masked. The audit log still verifies."""

import asyncio
import logging

from msgspec.structs import replace

from nodgate.core import ids
from nodgate.core.actor import SERVICE, Actor
from nodgate.core.history import masking, pruning
from nodgate.core.request import Request
from nodgate.errors import NodgateError
from nodgate.protocol import paging
from nodgate.protocol.retention import Prune, Pruned
from nodgate.protocol.wire import duration_ms
from nodgate.service.audit import stored_secrets, verification
from nodgate.service.audit.audit_log import BYTES_AT_ONCE, IN_IDS, REQUESTS_AT_ONCE, STORED
from nodgate.service.context import Context
from nodgate.service.requests import ledger, masked_calls
from nodgate.store.transaction import Row, Tx

log = logging.getLogger(__name__)

# How many requests one batch passes over, at most, in search of those that are not pruned yet.
SCAN_LIMIT = 2000
_BATCHES_PER_RUN = 10
_ROUND_EVERY = 3600_000

_WHOLE = "a.request_id > :after AND a.request_id <= :last AND a.context NOT LIKE :stub"
_STUBS = pruning.STUB_START + "%"


async def prune(ctx: Context, actor: Actor, wanted: Prune) -> Pruned:
    """Drop the arguments, reason and context of the next batch of old, finished requests."""
    age = ctx.settings.server.retention if wanted.older_than is None else wanted.older_than
    if age is None:
        raise NodgateError(
            "invalid_request", "Give an age, such as --older-than 90d, or set server.retention."
        )
    before = max(0, ctx.db.now() - duration_ms("older_than", age, most=float("inf")))
    after, end = wanted.after or "", ids.first_id_at(before)
    edge = await ctx.db.read(
        f"SELECT id FROM requests WHERE id > :after AND id < :until ORDER BY id LIMIT 1 OFFSET {SCAN_LIMIT}",
        after=after,
        until=end,
    )
    sizes = await ctx.db.read(
        f"""SELECT request_id, LENGTH(arguments) + LENGTH(context) FROM arguments a
        WHERE {_WHOLE} ORDER BY request_id LIMIT {REQUESTS_AT_ONCE}""",
        after=after,
        last=edge[0][0] if edge else end,
        stub=_STUBS,
    )
    result = Pruned(before, sizes[-1][0] if len(sizes) == REQUESTS_AT_ONCE else edge[0][0] if edge else None)
    while count := paging.fitting((size for _, size in sizes), BYTES_AT_ONCE):
        last, sizes = sizes[count - 1][0], sizes[count:]
        rows = await ctx.db.read(
            f"""SELECT a.request_id,
            (SELECT data FROM events WHERE request_id = r.id AND type = 'requested' LIMIT 1), {STORED}
            FROM arguments a LEFT JOIN requests r ON r.id = a.request_id WHERE {_WHOLE}""",
            after=after,
            last=last,
            stub=_STUBS,
        )
        chosen = await asyncio.to_thread(_choose, rows, result)
        if chosen and not wanted.dry_run:
            result.pruned += await ctx.write(_drop, actor, chosen, before)
        else:
            result.pruned += len(chosen)
        after = last
    return result


def _choose(rows: list[Row], result: Pruned) -> dict[str, Request]:
    """What is to be left of each, by its stored state. Pruning must not wipe out the trace of a forgery."""
    chosen = {}
    for request_id, logged, state, arguments, context, masked in rows:
        if not verification.verified(logged, state, arguments, context, masked):
            result.damaged.append(request_id)
        elif not _finished(request := ledger.decode(state), result.before):
            result.unfinished += 1
        elif (request.kind, request.status) != ("identity", "approved"):  # It explains why a version exists.
            if request.salt and masking.masked_content(request, arguments, context):  # Not masked yet.
                request = masking.without_secret_hashes(request, arguments)
            # An edit's note spells out arguments.
            note = None if request.cause == "edited" else request.note
            chosen[state] = replace(request, outcome_note=None, note=note)
    return chosen


def _finished(request: Request, before: int) -> bool:
    changed_at = request.reported_at or request.consumed_at or request.decided_at
    return changed_at is not None and changed_at < before and not request.unconsumed


def _drop(tx: Tx, ctx: Context, actor: Actor, chosen: dict[str, Request], before: int) -> int:
    """Another node may have pruned some meanwhile, or an agent reported on one."""
    rows = tx.rows(
        f"SELECT state FROM requests JOIN arguments ON request_id = id WHERE id {IN_IDS} "
        "AND context NOT LIKE :stub ORDER BY id",
        stub=_STUBS,
        **IN_IDS.values([request.id for request in chosen.values()]),
    )
    unchanged = {state: chosen[state] for (state,) in rows if state in chosen}
    if not unchanged:
        return 0
    seals = {request.id: pruning.seal(request) for request in unchanged.values()}
    tx.log("pruned", actor, count=len(seals), before=before, requests=seals)
    stub = pruning.stub(tx.events[-1].seq)
    for state, request in unchanged.items():
        if request != (original := ledger.decode(state)):
            masked_calls.store(tx, original, request)
        ledger.replace_content(tx, request.id, pruning.NO_ARGUMENTS, stub)
    return len(unchanged)


class Keeper:
    """Masks and prunes for the timers, a little at each run. Pruning makes a round each hour."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._scrub_at = ctx.db.now() + _ROUND_EVERY
        self._due_at = 0
        self._after: str | None = None
        self._all_done = True
        self._done_until: str | None = None
        """Nothing is left up to this ID, so the next round starts here."""

    async def keep_up(self) -> None:
        await self._mask()
        await self._prune()
        db = self._ctx.db
        if db.now() >= self._scrub_at and await db.scrub():
            self._scrub_at = db.now() + _ROUND_EVERY

    async def _mask(self) -> None:
        for _ in range(_BATCHES_PER_RUN):
            more, changed = await stored_secrets.mask_next(self._ctx.db)
            if changed:
                self._scrub_at = 0
            if not more:
                return

    async def _prune(self) -> None:
        for _ in range(_BATCHES_PER_RUN):
            if self._ctx.settings.server.retention is None or (now := self._ctx.db.now()) < self._due_at:
                return
            batch = await prune(self._ctx, SERVICE, Prune(after=self._after))
            for request_id in batch.damaged:
                log.error(
                    "Request %s is damaged, so it is not pruned. Run `nodgate audit verify`.", request_id
                )
            self._all_done &= not batch.unfinished
            if self._all_done:
                self._done_until = batch.after or ids.first_id_at(batch.before)
            self._after = batch.after
            if batch.after is None:
                self._after, self._all_done = self._done_until, True
                self._due_at = now + _ROUND_EVERY  # The clock may have jumped since.
