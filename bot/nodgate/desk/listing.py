"""Reading requests."""

from typing import Any

from nodgate.core import ids, lifecycle, votes
from nodgate.core.actor import SERVICE, Actor
from nodgate.core.request import Detail, Request
from nodgate.core.wire import History, Page, Ref
from nodgate.desk import facts, ledger
from nodgate.desk.context import Context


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


async def history(ctx: Context, actor: Actor, wanted: History) -> list[Detail]:
    """Requests, newest first."""
    await _catch_up(ctx)
    filters = {
        "id < :after": wanted.after,
        "id >= :since": wanted.since and ids.first_id_at(wanted.since),
        "session_id = :session": wanted.session_id,
        "tool = :tool": wanted.tool,
        "status = :status": wanted.status,
        "kind = :kind": wanted.kind,
    }
    conditions = [condition for condition, value in filters.items() if value]
    params = {condition.partition(":")[2]: filters[condition] for condition in conditions}
    if wanted.asked:
        conditions.append("code IS NOT NULL")
    if wanted.agent:
        named = await ctx.db.read("SELECT id FROM agents WHERE name = :name", name=wanted.agent)
        agents = {f"agent{n}": agent_id for n, (agent_id,) in enumerate(named or [(wanted.agent,)])}
        conditions.append(f"agent_id IN ({', '.join(f':{name}' for name in agents)})")
        params |= agents
    where = " WHERE " + " AND ".join(conditions) if conditions else ""
    return await _details(ctx, where + " ORDER BY id DESC LIMIT :limit", **params, limit=wanted.limit)


async def _details(ctx: Context, where: str, **params: Any) -> list[Detail]:
    rows = await ctx.db.read(ledger.DETAILS + where, **params)
    return [ledger.detail(ledger.decode(state), arguments, context) for state, arguments, context in rows]


async def _catch_up(ctx: Context) -> None:
    """A list shows what the deadlines say, whether or not the timers have run."""
    now = ctx.db.now()
    due = [ledger.decode(state) for (state,) in await ctx.db.read(ledger.DUE, now=now)]
    if overdue := [request.id for request in due if lifecycle.aged(request, now) is not request]:
        await ctx.db.write(lambda tx: [ledger.find(tx, SERVICE, request_id) for request_id in overdue])
