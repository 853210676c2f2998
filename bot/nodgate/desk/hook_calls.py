"""Finds the request that a coding agent's later event is about. Hosts give a prompt no call ID."""

from functools import cache, partial
from typing import Any

from nodgate.core import lifecycle
from nodgate.core.actor import Actor
from nodgate.core.request import Request, call_digest
from nodgate.desk import ledger, opening
from nodgate.desk.context import Context
from nodgate.desk.off_loop import off_loop_if_large
from nodgate.store.transaction import Tx

# A retry key that starts so marks a prompt that its host shows too. A subagent's outlives the turn.
SUBAGENT_PROMPT = "prompt:sub:"
PROMPT = "prompt:main:"

# `|| ''` keeps the database on the session's index: those by agent and by tool span all history.
_OF_TOOL = """SELECT state, idempotency_key FROM requests
    WHERE session_id = :session AND agent_id || '' = :agent AND tool || '' = :tool
    ORDER BY id DESC LIMIT 50"""
_WAITING = """SELECT state, idempotency_key FROM requests
    WHERE agent_id = :agent AND status = 'pending' AND session_id || '' = :session"""


def _marked(key: str | None, *marks: str) -> bool:
    return (key or "").startswith(tuple(opening.stored_key(None, mark) or "" for mark in marks))


async def latest(
    ctx: Context, actor: Actor, session: str, tool: str, arguments: dict[str, Any]
) -> Request | None:
    """The newest such call that is running, or whose prompt is open. It may have been edited since."""
    rows = await ctx.db.read(_OF_TOOL, session=session, agent=actor.name, tool=tool)
    if not rows:
        return None
    return await off_loop_if_large(arguments, partial(_match, rows, actor.name, tool, arguments))


def _match(rows: list[Any], agent: str, tool: str, arguments: dict[str, Any]) -> Request | None:
    # Each request's own folder, since the call may have changed the current one.
    digest = cache(partial(call_digest, agent, tool, arguments))
    newer: dict[str, Request] = {}
    for state, key in rows:
        original = ledger.decode(state)
        request = newer[original.id] = newer.get(original.replaced_by or "", original)
        running = request.stage == "started"
        prompting = request.status == "pending" and _marked(key, PROMPT, SUBAGENT_PROMPT)
        if (running or prompting) and original.digest == digest(original.cwd):
            return request
    return None


async def close_prompts(ctx: Context, actor: Actor, session: str, note: str, tool: str | None = None) -> None:
    for state, key in await ctx.db.read(_WAITING, session=session, agent=actor.name):
        request = ledger.decode(state)
        if _marked(key, PROMPT) and tool in (None, request.tool):
            await ctx.write(close_prompt, actor, request.id, note)


def close_prompt(tx: Tx, ctx: Context, actor: Actor, request_id: str, note: str) -> Request:
    return _end(tx, actor, request_id, status="cancelled", cause="agent", note=note)


def give_up(tx: Tx, ctx: Context, actor: Actor, request_id: str) -> Request:
    """The hook's time is up, a moment before the request's own."""
    return _end(tx, actor, request_id, status="expired", cause="timeout")


def _end(tx: Tx, actor: Actor, request_id: str, **ending: Any) -> Request:
    """A person's answer that came first stands."""
    request = ledger.find(tx, actor, request_id)
    if request.status != "pending":
        return request
    return ledger.conclude(tx, actor, lifecycle.decide(request, now=tx.now, **ending))
