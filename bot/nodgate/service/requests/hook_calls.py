"""Finds the request that a coding agent's later event is about. Hosts give a prompt no call ID."""

from functools import cache, partial
from typing import Any

from msgspec.structs import replace

from nodgate.core import lifecycle
from nodgate.core.actor import Actor
from nodgate.core.history import masking
from nodgate.core.notice import Notice
from nodgate.core.request import Request, call_digest
from nodgate.core.times import MAX_SECONDS
from nodgate.protocol.requests import Ask, Report
from nodgate.service.context import Context
from nodgate.service.outbox import routing
from nodgate.service.requests import execution, keys, ledger
from nodgate.service.sessions import presence
from nodgate.service.threads import off_loop_if_large
from nodgate.service.trust import dry_run
from nodgate.store.records import Record
from nodgate.store.transaction import Tx
from nodgate.text import jsonvalue

# A retry key that starts so marks a prompt that its host shows too. A subagent's outlives the turn.
SUBAGENT_PROMPT = "prompt:sub:"
PROMPT = "prompt:main:"
# These mark a call that waits for us alone, and a stop that is held.
SUBAGENT_CALL = "hook:sub:"
CALL = "hook:main:"
STOP = "stop:"
# Follows a prompt's prefix for a call that is already running, and so reports an outcome even after a no.
MIDWAY = "midway:"

_TURN_END = Record("turn_end", int)

# `|| ''` keeps the database on the session's index: those by agent and by tool span all history.
_OF_TOOL = """SELECT state, idempotency_key FROM requests
    WHERE session_id = :session AND agent_id || '' = :agent AND tool || '' = :tool
    ORDER BY id DESC LIMIT 50"""
_WAITING = """SELECT state, idempotency_key FROM requests
    WHERE agent_id = :agent AND status = 'pending' AND session_id || '' = :session"""


def _marked(key: str | None, *marks: str) -> bool:
    return (key or "").startswith(tuple(keys.stored(None, mark) or "" for mark in marks))


def _session_key(actor: Actor, session: str) -> str:
    return jsonvalue.digest([actor.name, session])


def end_turn(tx: Tx, ctx: Context, actor: Actor, session: str) -> None:
    """A call that runs after this is not the one that an earlier prompt was about."""
    _TURN_END.put(tx, _session_key(actor, session), value=tx.now, expires_at=tx.now + int(MAX_SECONDS * 1000))


async def matching(
    ctx: Context, actor: Actor, session: str, tool: str, spellings: list[dict[str, Any]]
) -> list[Request]:
    """The requests of a call that has just run with these arguments. It may have been edited since."""
    rows = await ctx.db.read(_OF_TOOL, session=session, agent=actor.name, tool=tool)
    if not rows:
        return []
    prompted = any(_marked(key, PROMPT) for _, key in rows)
    since = prompted and await _TURN_END.read(ctx.db, _session_key(actor, session))
    work = partial(_match, rows, actor.name, tool, spellings, since or 0)
    return await off_loop_if_large(spellings[0], work)


def _match(rows: list[Any], agent: str, tool: str, spellings: list[Any], since: int) -> list[Request]:
    # Each request's own folder, since the call may have changed the current one.
    digests = cache(lambda cwd: {call_digest(agent, tool, arguments, cwd) for arguments in spellings})
    found: list[Request] = []
    newer: dict[str, Request] = {}
    is_newest = True
    for state, key in rows:
        request = ledger.decode(state)
        edited = newer[request.id] = newer.get(request.replaced_by or "", request)
        if request.digest not in digests(request.cwd) and not (
            request.masked and any(masking.was_made_with(request, arguments) for arguments in spellings)
        ):
            continue
        if _marked(key, PROMPT + MIDWAY, SUBAGENT_PROMPT + MIDWAY):
            found += [request] if request.stage == "started" else []
        elif _marked(key, PROMPT, SUBAGENT_PROMPT) and request.consumed_at is None:
            this_turn = request.created_at > since or _marked(key, SUBAGENT_PROMPT)
            if request.status == "pending" or (is_newest and this_turn and not request.ran_locally):
                return [*found, request]
            is_newest = False
        elif edited.stage == "started":
            return [*found, edited]
        else:
            is_newest = False
    return found


def ran(tx: Tx, ctx: Context, actor: Actor, report: Report, note: str) -> None:
    """Unless the hook let it run, someone did at the terminal, whatever its card says by now."""
    request = ledger.find(tx, actor, report.id)
    if request.outcome:
        return
    if request.consumed_at is not None:
        execution.report(tx, ctx, actor, report)
        return
    presence.at_the_desk(tx, ctx, actor)
    request = close_prompt(tx, ctx, actor, request.id, note)
    if request.unconsumed:
        request = ledger.end(tx, actor, request, "agent")
    request = replace(
        request, ran_locally=True, outcome=report.outcome, outcome_note=report.note, reported_at=tx.now
    )
    ledger.record(tx, actor, request, "ran_locally", outcome=report.outcome, note=report.note)
    objectors = {vote.approver for vote in request.votes if not vote.approve}
    if request.status == "denied" and request.approver:
        objectors.add(request.approver)
    people = objectors & set(ctx.settings.approvers)
    routing.announce(tx, ctx.settings, Notice("ran_locally", request_id=request.id), people)


async def denial(ctx: Context, actor: Actor, ask: Ask) -> Request | None:
    """The request as it would be stored, if the call would be denied at once. Nothing is stored."""
    _, request = await dry_run.rehearse(ctx, actor, actor.name, ask)
    return request if request.status == "denied" else None


async def opened(ctx: Context, actor: Actor, retry_key: str) -> Request | None:
    """The request that an earlier exchange of the same hook opened."""
    rows = await ctx.db.lookup(ledger.BY_KEY, agent=actor.name, key=keys.stored(None, retry_key))
    return ledger.decode(rows[0][0]) if rows else None


async def close_waiting(
    ctx: Context, actor: Actor, session: str, note: str, *marks: str, tool: str | None = None
) -> None:
    for state, key in await ctx.db.read(_WAITING, session=session, agent=actor.name):
        request = ledger.decode(state)
        if _marked(key, *marks) and tool in (None, request.tool):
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
