"""Reading requests."""

import asyncio

from nodgate.core import ids, lifecycle, votes
from nodgate.core.actor import SERVICE, Actor
from nodgate.core.request import Detail, Request, shortened
from nodgate.protocol import paging
from nodgate.protocol.panel import Browse, Excerpts, Search, Waiting
from nodgate.protocol.requests import Since
from nodgate.protocol.wire import Ref
from nodgate.service.audit import redaction
from nodgate.service.context import Context
from nodgate.service.requests import eligibility, ledger, search
from nodgate.store.id_list import IdList

_AT_ONCE = 50
_IN_IDS = IdList(_AT_ONCE)
_SIFTED_AT_ONCE = 500
_SHORT = 16_000
_COUNTED_AT_ONCE = 20_000
_PENDING = "SELECT state FROM requests WHERE status = 'pending' AND id > :after ORDER BY id LIMIT :limit"


async def get(ctx: Context, actor: Actor, which: Ref) -> Detail:
    """One request, with its arguments."""
    return await ledger.read_detail(ctx.db, await ledger.current(ctx.db, actor, which.id))


async def waiting(ctx: Context, actor: Actor, page: Waiting) -> list[Request]:
    """What waits for a person, oldest first, without the arguments."""
    await expire_overdue(ctx)
    voter = None if page.yours is None else await eligibility.voter(ctx, actor)
    found: list[Request] = []
    after, length = page.after or "", max(page.limit, _SIFTED_AT_ONCE if voter or page.kind else 0)
    while len(found) < page.limit and (
        some := await ledger.select(ctx.db, _PENDING, after=after, limit=length)
    ):
        after = some[-1].id
        found += (
            request
            for request in some
            if page.kind in (None, request.kind) and (not voter or voter.may_approve(request) == page.yours)
        )
    return found[: page.limit]


async def pending(ctx: Context, actor: Actor, page: Waiting) -> list[Detail]:
    """What waits for a person, oldest first."""
    return await with_contents(ctx, await waiting(ctx, actor, page))


async def waiting_for(ctx: Context, actor: Actor) -> list[Request]:
    """What goes to this person, without the arguments: first what takes their yes, and the oldest first."""
    await expire_overdue(ctx)
    voter = await eligibility.voter(ctx, actor)
    names, after = {actor.name, *voter.lenders}, ""
    first: list[Request] = []
    rest: list[Request] = []
    while some := await ledger.select(ctx.db, _PENDING, after=after, limit=_SIFTED_AT_ONCE):
        after = some[-1].id
        for request in some:
            if not request.quorums or votes.audience(request, names, ctx.db.now()):
                (first if voter.may_approve(request) else rest).append(request)
    return first + rest


async def history(ctx: Context, actor: Actor, wanted: Search) -> list[Detail]:
    """Requests, newest first."""
    await expire_overdue(ctx)
    return await with_contents(
        ctx, await search.find(ctx, wanted, await search.prepare(ctx, wanted), wanted.limit)
    )


async def browse(ctx: Context, actor: Actor, wanted: Browse) -> Excerpts:
    """As `history`, with only the start of long arguments."""
    await expire_overdue(ctx)
    queries = await search.prepare(ctx, wanted)
    found = await search.find(ctx, wanted, queries, wanted.limit + 1)
    older = found[wanted.limit - 1].id if len(found) > wanted.limit else None
    del found[wanted.limit :]
    short = await _contents(ctx, [request for request in found if request.size <= _SHORT])
    excerpts = [short.get(r.id) or await _excerpt(ctx, actor, r) for r in found]
    if not wanted.count:
        return Excerpts(excerpts, older)
    has_more_pages = older or wanted.after
    return Excerpts(
        excerpts, older, await search.count(ctx, wanted, queries) if has_more_pages else len(found)
    )


async def _excerpt(ctx: Context, actor: Actor, request: Request) -> Detail:
    """A secret that is cut in two would no longer be known for one, so masking comes first."""
    whole = await ledger.read_detail(ctx.db, request)
    return shortened(
        await asyncio.to_thread(redaction.of_request, whole) if actor.role == "auditor" else whole
    )


async def with_contents(ctx: Context, requests: list[Request]) -> list[Detail]:
    requests = requests[: paging.fitting(request.size for request in requests)]
    details = await _contents(ctx, requests)
    return [details[request.id] for request in requests]


async def _contents(ctx: Context, requests: list[Request]) -> dict[str, Detail]:
    """In batches, which takes half the time of a read for each."""
    sql = f"SELECT request_id, arguments, context FROM arguments WHERE request_id {_IN_IDS}"
    details: dict[str, Detail] = {}
    for start in range(0, len(requests), _AT_ONCE):
        some = {request.id: request for request in requests[start : start + _AT_ONCE]}
        for request_id, *content in await ctx.db.read(sql, **_IN_IDS.values(list(some))):
            details[request_id] = ledger.detail(some[request_id], *content)
    return details


async def expire_overdue(ctx: Context) -> None:
    """A list shows what the deadlines say, whether or not the timers have run."""
    now = ctx.db.now()
    due = await ledger.read_due(ctx.db, now)
    if overdue := [request.id for request in due if lifecycle.aged(request, now) is not request]:
        await ctx.db.write(lambda tx: [ledger.find(tx, SERVICE, request_id) for request_id in overdue])


async def count(ctx: Context, actor: Actor, wanted: Since) -> int:
    """How many requests there are, counted in batches so that other reads get a turn."""
    total, after = 0, ids.first_id_at(wanted.since)
    asked = " AND code IS NOT NULL" * wanted.asked
    batch = f"SELECT id FROM requests WHERE id > :after {asked} ORDER BY id LIMIT {_COUNTED_AT_ONCE}"
    while after:
        [(found, after)] = await ctx.db.read(f"SELECT COUNT(*), MAX(id) FROM ({batch}) batch", after=after)
        total += found
    return total
