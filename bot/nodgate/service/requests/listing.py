"""Reading requests."""

from nodgate.core import ids, lifecycle, votes
from nodgate.core.actor import SERVICE, Actor
from nodgate.core.request import Detail, Request, shortened
from nodgate.protocol import paging
from nodgate.protocol.panel import Excerpts
from nodgate.protocol.requests import History, Page, Since
from nodgate.protocol.wire import Ref
from nodgate.service.accounts import agents
from nodgate.service.context import Context
from nodgate.service.outbox import routing
from nodgate.service.requests import ledger
from nodgate.store.id_list import IdList

_AT_ONCE = 50
_IN_IDS = IdList(_AT_ONCE)
_AFTER_EVERY_ID = "g"
_SHORT = 16_000
_COUNTED_AT_ONCE = 20_000


async def get(ctx: Context, actor: Actor, which: Ref) -> Detail:
    """One request, with its arguments."""
    return await ledger.read_detail(ctx.db, await ledger.current(ctx.db, actor, which.id))


async def waiting(ctx: Context, actor: Actor, page: Page) -> list[Request]:
    """What waits for a person, oldest first, without the arguments."""
    await _expire_overdue(ctx)
    sql = "SELECT state FROM requests WHERE status = 'pending' AND id > :after ORDER BY id LIMIT :limit"
    return await ledger.select(ctx.db, sql, after=page.after or "", limit=page.limit)


async def pending(ctx: Context, actor: Actor, page: Page) -> list[Detail]:
    """What waits for a person, oldest first."""
    return await _details(ctx, await waiting(ctx, actor, page))


async def waiting_for(ctx: Context, actor: Actor) -> list[Request]:
    """What waits for this person, oldest first, without the arguments."""
    await _expire_overdue(ctx)
    requests = await ledger.select(ctx.db, "SELECT state FROM requests WHERE status = 'pending' ORDER BY id")
    names = {actor.name}
    for name in ctx.settings.approvers if actor.role == "approver" else ():
        if await routing.DELEGATE.read(ctx.db, name) == actor.name:
            names.add(name)
    return [r for r in requests if not r.quorums or votes.audience(r, names, ctx.db.now())]


async def history(ctx: Context, actor: Actor, wanted: History) -> list[Detail]:
    """Requests, newest first."""
    return await _details(ctx, await _search(ctx, wanted, wanted.limit))


async def browse(ctx: Context, actor: Actor, wanted: History) -> Excerpts:
    """As `history`, with only the start of long arguments."""
    found = await _search(ctx, wanted, wanted.limit + 1)
    older = found[wanted.limit - 1].id if len(found) > wanted.limit else None
    del found[wanted.limit :]
    short = await _contents(ctx, [request for request in found if request.size <= _SHORT])
    excerpts = [short.get(r.id) or shortened(await ledger.read_detail(ctx.db, r)) for r in found]
    return Excerpts(excerpts, older)


async def _search(ctx: Context, wanted: History, limit: int) -> list[Request]:
    await _expire_overdue(ctx)
    # The status and the kind are checked words of ours. A partial index is used only if they are literals.
    filters = {
        "id >= :since AND id < :before": True,
        "agent_id = :agent": wanted.agent,
        "session_id = :session": wanted.session_id,
        "tool = :tool": wanted.tool,
        f"status = '{wanted.status}'": wanted.status,
        f"kind = '{wanted.kind}'": wanted.kind,
        "kind <> 'call'": wanted.kind not in (None, "call"),
        "code IS NOT NULL": wanted.asked,
    }
    where = " AND ".join(condition for condition, applies in filters.items() if applies)
    # The IDs come first, since an index alone often yields them.
    sql = f"""SELECT state FROM requests
        WHERE id IN (SELECT id FROM requests WHERE {where} ORDER BY id DESC LIMIT :limit)"""
    span = {"since": ids.first_id_at(wanted.since or 0), "before": wanted.after or _AFTER_EVERY_ID}
    found: list[Request] = []
    for agent_id in await agents.ever_named(ctx, wanted.agent) if wanted.agent else [""]:
        found += await ledger.select(
            ctx.db, sql, agent=agent_id, session=wanted.session_id, tool=wanted.tool, limit=limit, **span
        )
    return sorted(found, key=lambda request: request.id, reverse=True)[:limit]


async def _details(ctx: Context, requests: list[Request]) -> list[Detail]:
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


async def _expire_overdue(ctx: Context) -> None:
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
