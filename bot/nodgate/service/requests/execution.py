"""What an agent does once it has asked: wait, give up, consume, report."""

import asyncio
from functools import partial

from msgspec.structs import replace

from nodgate.core import autonomy, ids, lifecycle, votes
from nodgate.core.actor import Actor
from nodgate.core.autonomy import Standing
from nodgate.core.breadth import is_stronger
from nodgate.core.request import Request
from nodgate.core.verdict import Verdict
from nodgate.errors import NodgateError
from nodgate.protocol.requests import WAIT_TOGETHER, Cancel, Consume, FileFacts, Report, Wait, Withdraw
from nodgate.protocol.wire import Nothing
from nodgate.service import backlog
from nodgate.service.accounts import agents
from nodgate.service.context import Context
from nodgate.service.requests import keys, ledger, reruns, submission
from nodgate.service.threads import judged_off_loop
from nodgate.service.trust import levels
from nodgate.store.id_list import IdList
from nodgate.store.transaction import Tx
from nodgate.store.worker import closed

_IN_IDS = IdList(WAIT_TOGETHER)


async def wait(ctx: Context, actor: Actor, wanted: Wait) -> Request:
    """Wait until a request is decided, or for so many seconds. It may still be pending."""
    loop = asyncio.get_running_loop()
    until = loop.time() + wanted.seconds
    if wanted.abandon_after:
        await ctx.write(_renew, actor, wanted.id, int((wanted.seconds + wanted.abandon_after) * 1000))
    while True:
        with ctx.waiters.watch(ids.normalise(wanted.id), *wanted.others) as watch:
            request = await ledger.current(ctx.db, actor, wanted.id)
            if request.status != "pending":
                return request
            if wanted.others and (ended := await _first_ended(ctx, actor, wanted.others)):
                return ended
            if loop.time() >= until:
                return request
            if ctx.waiters.closing:
                raise closed()
            left = (lifecycle.closes_at(request) - ctx.db.now()) / 1000
            if ended := await watch.changed(min(left, until - loop.time())):
                return ended


async def _first_ended(ctx: Context, actor: Actor, request_ids: list[str]) -> Request | None:
    """Raises unless the actor may see them all."""
    sql = f"SELECT id, status, due_at, agent_id FROM requests WHERE id {_IN_IDS}"
    rows = await ctx.db.read(sql, **_IN_IDS.values(request_ids))
    now = ctx.db.now()
    waiting = {
        name for name, status, due, agent in rows if status == "pending" and due > now and agent == actor.name
    }
    for request_id in request_ids:
        if (
            request_id not in waiting
            and (request := await ledger.current(ctx.db, actor, request_id)).status != "pending"
        ):
            return request
    return None


def _renew(tx: Tx, ctx: Context, actor: Actor, reference: str, length: int) -> None:
    request = _own(tx, actor, reference)
    if request.status == "pending" and request.abandon_at:
        ledger.update(tx, replace(request, abandon_at=tx.now + length))


def _own(tx: Tx, actor: Actor, reference: str) -> Request:
    request = ledger.find(tx, actor, reference)
    if request.agent_id != actor.name:
        raise NodgateError("forbidden", "Only the agent that asked can do this.")
    return request


def cancel(tx: Tx, ctx: Context, actor: Actor, wanted: Cancel) -> Request:
    """Cancel a request that waits."""
    request = ledger.find(tx, actor, wanted.id)
    if request.status == "cancelled":
        return request
    return ledger.conclude(
        tx, actor, lifecycle.decide(request, "cancelled", "agent", tx.now, note=wanted.note)
    )


def withdraw(tx: Tx, ctx: Context, actor: Actor, wanted: Withdraw) -> Nothing:
    """Stop waiting for good: cancel the request or void its approval, unless it has a caller's key."""
    key = keys.stored(None, wanted.retry_key) or ""
    first = _own(tx, actor, wanted.id) if wanted.id else ledger.find_by_key(tx, actor.name, key)
    if first and not first.keyed:
        if (request := keys.latest(tx, actor, first)).status == "pending":
            cancel(tx, ctx, actor, Cancel(request.id))
        elif request.unconsumed:
            ledger.end(tx, actor, request, "agent")
        if wanted.release_key:
            ledger.release_key(tx, first)
    return Nothing()


async def consume(ctx: Context, actor: Actor, wanted: Consume) -> Request:
    """Consume an approval. Run the call only if this succeeds; repeat it only with the same key."""
    rejudged = None
    while True:
        try:
            request = await ctx.write(_consume, actor, wanted, rejudged)
        except backlog.Unread:
            await backlog.until_read(ctx)
            continue
        if request.consumed_at is not None:
            return request
        rejudged = await rejudge(ctx, request, file_facts=submission.file_facts_of(wanted))


async def rejudge(
    ctx: Context, request: Request, *, file_facts: FileFacts = None, guess: bool = False
) -> tuple[str, Verdict]:
    """The present policy's version, and its verdict on a call that was made under another, or earlier."""
    policy, call = ctx.policy, await ledger.read_detail(ctx.db, request)
    work = partial(
        policy.judge,
        request.tool,
        call.arguments,
        agent=request.agent,
        cwd=request.cwd,
        file_facts=file_facts,
        guess=guess,
        lifts=request.lifts,
        project=request.project,
        now=ctx.db.now(),
    )
    return policy.version, await judged_off_loop(call, work)


def survives(tx: Tx, ctx: Context, request: Request, verdict: Verdict) -> bool:
    """Whether a request made under an earlier policy meets what the present one demands."""
    if verdict.second_factor and not request.second_factor:
        return False
    if verdict.action == "deny" or not set(verdict.quorums) <= set(request.quorums):
        return False
    lasts = lifecycle.shorter_use(request, verdict.use_within) or lifecycle.CONSUME_WITHIN
    if request.decided_at and tx.now >= request.decided_at + lasts:
        return False
    if request.cause in autonomy.BY_POLICY:
        level = levels.record_of(tx, ctx, agents.load(tx, request.agent_id)).level
        standing = Standing(level, watching=not ctx.settings.approval.enabled)
        return autonomy.rule(verdict, standing).status == "approved"
    if request.cause == "grant":
        return verdict.grantable and not is_stronger(verdict.effect, request.effect or verdict.effect)
    return request.cause != "timeout" or verdict.approves_on_timeout


def _consume(
    tx: Tx, ctx: Context, actor: Actor, wanted: Consume, rejudged: tuple[str, Verdict] | None
) -> Request:
    """Gives the request back unconsumed if it must first be judged again."""
    request = _own(tx, actor, wanted.id)
    if request.unconsumed:
        backlog.require_read(tx, ctx)
        # Another node may still list an approver whom this one does not.
        holds = votes.without_unlisted(request, ctx.settings.approvers) is request
        cause = "policy_changed"
        if holds and (request.policy_version != ctx.policy.version or ctx.policy.reads_time):
            if rejudged is None or rejudged[0] != ctx.policy.version:
                return request
            holds = survives(tx, ctx, request, rejudged[1])
            cause = "outdated" if request.policy_version == ctx.policy.version else cause
        if not holds:
            with tx.regardless():
                request = ledger.end(tx, actor, request, cause)
    consumed = lifecycle.consume(request, wanted.key, tx.now)
    if consumed is not request:
        ledger.record(tx, actor, consumed, "consumed")
        levels.count_execution(tx, ctx, consumed)
        reruns.started(tx, consumed)
    return consumed


def report(tx: Tx, ctx: Context, actor: Actor, sent: Report) -> Request:
    """Report how a call that was consumed ended."""
    request = _own(tx, actor, sent.id)
    reported = lifecycle.report(request, sent.outcome, sent.note or None, sent.rollback, tx.now)
    if reported is not request:
        ledger.record(tx, actor, reported, sent.outcome, note=sent.note, rollback=sent.rollback)
        levels.count_outcome(tx, ctx, reported)
        reruns.reported(tx, reported)
    return reported
