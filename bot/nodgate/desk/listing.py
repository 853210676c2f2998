"""Reading requests."""

from typing import Any

from nodgate.core import ids, lifecycle, votes
from nodgate.core.actor import SERVICE, Actor
from nodgate.core.request import Detail, Request
from nodgate.core.wire import History, Page, Ref
from nodgate.desk import facts, ledger
from nodgate.desk.context import Context

_SPAN = "id >= :since AND id < :before ORDER BY id DESC"
_AFTER_EVERY_ID = "g"
_LONGEST_STRETCH = 4000


async def get(ctx: Context, actor: Actor, which: Ref) -> Detail:
    """One request, with its arguments."""
    return await ledger.read_detail(ctx.db, await ledger.current(ctx.db, actor, which.id))


async def pending(ctx: Context, actor: Actor, page: Page) -> list[Detail]:
    """What waits for a person, oldest first."""
    await _catch_up(ctx)
    where = " WHERE status = 'pending' AND id > :after ORDER BY id LIMIT :limit"
    return await _details(ctx, where, after=page.after or "", limit=page.limit)


async def waiting_for(ctx: Context, actor: Actor) -> list[Request]:
    """What waits for this person, oldest first, without the arguments."""
    await _catch_up(ctx)
    rows = await ctx.db.read("SELECT state FROM requests WHERE status = 'pending' ORDER BY id")
    names = {actor.name}
    for name in ctx.settings.approvers if actor.role == "approver" else ():
        if await facts.read(ctx.db, f"delegation:{name}") == actor.name:
            names.add(name)
    requests = (ledger.decode(state) for (state,) in rows)
    return [r for r in requests if not r.quorums or votes.audience(r, names, ctx.db.now())]


async def oldest_waiting(ctx: Context, limit: int) -> list[Request]:
    """Without the arguments, which may be large."""
    await _catch_up(ctx)
    sql = "SELECT state FROM requests WHERE status = 'pending' ORDER BY id LIMIT :limit"
    return [ledger.decode(state) for (state,) in await ctx.db.read(sql, limit=limit)]


async def history(ctx: Context, actor: Actor, wanted: History) -> list[Detail]:
    """Requests, newest first."""
    await _catch_up(ctx)
    filters = {name: getattr(wanted, name) for name in ("session_id", "tool", "status", "kind")}
    filters = {column: value for column, value in filters.items() if value}
    if not wanted.agent:
        return await _search(ctx, wanted, filters)
    named = await ctx.db.read("SELECT id FROM agents WHERE name = :name", name=wanted.agent)
    found: list[Detail] = []
    for (agent_id,) in named or [(wanted.agent,)]:
        found += await _search(ctx, wanted, filters | {"agent_id": agent_id})
    return sorted(found, key=lambda request: request.id, reverse=True)[: wanted.limit]


async def _search(ctx: Context, wanted: History, filters: dict[str, Any]) -> list[Detail]:
    """Walks the index of whichever filter is rarest, a stretch at a time so that other reads get a turn."""
    tests = {column: f"= :{column}" for column in filters} | ({"code": "IS NOT NULL"} if wanted.asked else {})
    indexed = {column: f"{column} {test}" for column, test in tests.items()}
    if filters.get("kind", "call") != "call":
        indexed["kind"] += " AND kind <> 'call'"
    span = {"since": ids.first_id_at(wanted.since or 0), "before": wanted.after or _AFTER_EVERY_ID}
    found: list[Detail] = []
    stretch = 4 * wanted.limit
    while True:
        reach = dict.fromkeys(indexed, span["since"])
        for column, condition in indexed.items() if len(indexed) > 1 else ():
            sql = f"SELECT id FROM requests WHERE {condition} AND {_SPAN} LIMIT 1 OFFSET :stretch"
            for (last,) in await ctx.db.read(sql, **filters, **span, stretch=stretch):
                reach[column] = last
        rarest = min(reach, key=reach.__getitem__, default="")
        floor = reach.get(rarest, span["since"])
        # A planner cannot use the index of a column that stands in an expression.
        conditions = [indexed[c] if c == rarest else f"({c} || '') {test}" for c, test in tests.items()]
        where = f" WHERE {' AND '.join([*conditions, _SPAN])} LIMIT :limit"
        room = wanted.limit - len(found)
        found += await _details(ctx, where, **filters, since=floor, before=span["before"], limit=room)
        if len(found) == wanted.limit or floor == span["since"]:
            return found
        span["before"], stretch = floor, min(4 * stretch, _LONGEST_STRETCH)


async def _details(ctx: Context, where: str, **params: Any) -> list[Detail]:
    rows = await ctx.db.read(ledger.DETAILS + where, **params)
    return [ledger.detail(ledger.decode(state), arguments, context) for state, arguments, context in rows]


async def _catch_up(ctx: Context) -> None:
    """A list shows what the deadlines say, whether or not the timers have run."""
    now = ctx.db.now()
    due = [ledger.decode(state) for (state,) in await ctx.db.read(ledger.DUE, now=now)]
    if overdue := [request.id for request in due if lifecycle.aged(request, now) is not request]:
        await ctx.db.write(lambda tx: [ledger.find(tx, SERVICE, request_id) for request_id in overdue])
