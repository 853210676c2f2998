"""An agent submits a call or a question, or sends a notice."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from nodgate import disk
from nodgate.core import autonomy, lifecycle
from nodgate.core.actor import Actor
from nodgate.core.autonomy import Ruling, Standing
from nodgate.core.breadth import Breadth
from nodgate.core.grants import Keys
from nodgate.core.notice import Notice
from nodgate.core.request import RISK_NAMES, STOP_QUESTION, Request
from nodgate.core.request_fields import Risk
from nodgate.core.track_record import Agent
from nodgate.core.verdict import Part, Verdict
from nodgate.errors import FileFactsNeeded, NodgateError
from nodgate.policy.engine import Policy
from nodgate.protocol.requests import Ask, Consume, FileFacts, Notify, Question
from nodgate.protocol.wire import Nothing, duration_ms
from nodgate.service import backlog
from nodgate.service.accounts import agents, newcomers, tokens
from nodgate.service.context import Context
from nodgate.service.outbox import routing
from nodgate.service.requests import creation, keys, ledger, masked_calls, reruns
from nodgate.service.requests.creation import Content
from nodgate.service.threads import judged_off_loop
from nodgate.service.trust import budgets, controls, grants, levels
from nodgate.store.transaction import Tx
from nodgate.text import jsonvalue, secrets

FORWARDED_TIMEOUT = 3600
# As a policy's version, it has the call judged again when the approval is consumed.
GUESSED = "guessed"
# A rerun with the same key joins its request whatever these are. The digest stands for the arguments.
_NOT_COMPARED: dict[str, Any] = {
    **dict.fromkeys(("key", "retry_key", "consume_key", "view", "seen", "origin")),
    **dict.fromkeys(("again", "hides_arguments", "will_report"), False),
    "arguments": {},
}


class Judged(Struct, frozen=True, gc=False):
    """A call with all the work done that needs no transaction."""

    ask: Ask
    content: Content
    fingerprint: str
    verdict: Verdict
    keys: Keys
    breadth: Breadth
    policy: Policy
    policy_version: str
    caller_checks_files: bool
    agent_name: str
    claimed_risk: Risk | None
    timeout: int | None
    charges: Sequence[budgets.Charge]


class _Renamed(Exception):
    """The call was judged under a name that the agent no longer has."""


class Submitted(NamedTuple):
    request: Request
    created: bool


def file_facts_of(caller: Ask | Consume) -> FileFacts:
    """None if the service is to check the files itself."""
    return caller.seen or ({} if caller.view and not disk.is_own_filesystem(caller.view) else None)


def judge(
    policy: Policy,
    agent_id: str,
    agent_name: str,
    ask: Ask,
    guess: bool = False,
    now: int | None = None,
    quick: bool = False,
    brief: bool = False,
) -> Judged:
    claimed_risk = RISK_NAMES.get(ask.risk_level.strip().lower()) if ask.risk_level else None
    if ask.risk_level and not claimed_risk:
        raise NodgateError("invalid_request", "`risk_level` must be low, medium, high or critical.")
    content = creation.content(
        agent_id,
        ask.tool,
        ask.arguments,
        ask.cwd,
        reason=ask.reason,
        context_summary=ask.context_summary,
        context=ask.context,
        echo=ask.echo,
        origin=ask.origin,
    )
    file_facts = file_facts_of(ask)
    verdict = policy.judge(
        ask.tool,
        ask.arguments,
        agent=agent_name,
        cwd=ask.cwd,
        file_facts=file_facts,
        guess=guess,
        lifts=ask.lifts,
        project=ask.project,
        quick=quick,
        brief=brief,
        now=now,
    )
    call_keys, breadth = Keys(ask.tool, ask.arguments, verdict), grants.breadth_of(ask, verdict)
    if len(content.arguments) > jsonvalue.HEAVY_BYTES:
        call_keys.precompute()
        breadth.precompute()
    submission = replace(ask, **_NOT_COMPARED)
    return Judged(
        ask,
        content,
        jsonvalue.digest((content.digest, submission))[:32] if ask.key or ask.retry_key else "",
        verdict,
        call_keys,
        breadth,
        policy,
        GUESSED if guess else policy.version,
        guess or file_facts is not None,
        agent_name,
        claimed_risk,
        None if ask.timeout is None else duration_ms("timeout", ask.timeout),
        budgets.charges(verdict.budgets, {"args": ask.arguments, "agent": agent_id, "tool": ask.tool})
        if verdict.budgets
        else (),
    )


async def submit(ctx: Context, actor: Actor, ask: Ask) -> Request:
    """Ask to run a call. Returns at once: approved, denied or pending."""
    return (await submit_or_join(ctx, actor, ask)).request


async def submit_or_join(ctx: Context, actor: Actor, ask: Ask) -> Submitted:
    brief = True
    while True:
        if actor.name not in ctx.agent_names:
            ctx.agent_names[actor.name] = await agents.name_of(ctx, actor.name)
        now = ctx.db.now() if ctx.policy.reads_time else None
        work = partial(judge, ctx.policy, actor.name, ctx.agent_names[actor.name], ask, now=now, brief=brief)
        try:
            if submitted := await ctx.write(_submit, actor, await judged_off_loop(ask, work)):
                return submitted
            brief = False
        except FileFactsNeeded:
            await tokens.require_valid(ctx, actor)  # The questions reveal something of the policy.
            raise
        except _Renamed:
            ctx.agent_names.pop(actor.name, None)
        except backlog.Unread:
            await backlog.until_read(ctx)


def _submit(tx: Tx, ctx: Context, actor: Actor, call: Judged) -> Submitted | None:
    """None if the call was judged briefly, and something else than its entries decides, such as a pause."""
    ask, verdict = call.ask, call.verdict
    agent = agents.load_active(tx, actor.name)
    if agent.name != call.agent_name:
        raise _Renamed
    key = keys.stored(ask.key, ask.retry_key)
    # In this process no reply is lost, so the key of `Gate.request` only withdraws what is still open.
    may_recur = ask.key or actor.token_hash or ask.retry_key != ask.consume_key
    if may_recur and (earlier := keys.joined(tx, actor, key, call.fingerprint, ask)):
        return Submitted(earlier, False)

    standing, ruling = rule(tx, ctx, agent, call)
    if not verdict.assessed and ruling.cause != "rule":
        return None
    request = draft(tx, ctx, agent, call, ruling)
    if ruling.status == "pending":
        request = with_terms(tx, request, call, standing, ruling)
        request = creation.ask_people(
            tx, ctx, actor, request, call.content, key, delay=ask.delay, abandon_after=ask.abandon_after
        )
        return Submitted(request, True)

    if ruling.status == "approved":
        backlog.require_read(tx, ctx)
    request = lifecycle.decide(request, ruling.status, ruling.cause or "", tx.now)
    if ruling.status == "approved" and ask.consume_key:
        request = lifecycle.consume(request, ask.consume_key, tx.now)
        levels.count_execution(tx, ctx, request)
        reruns.started(tx, request)
        key = key if may_recur else None
    ledger.insert(tx, actor, request, key, call.content.arguments, call.content.context)
    if ruling.status == "approved":
        budgets.use(tx, call.charges)
    for grant_id in ruling.grants:
        tx.log("grant_used", actor, request.id, grant=grant_id, approver=grants.find(tx, grant_id).approver)
    if ruling.cause == "handed_over":
        routing.announce(tx, ctx.settings, Notice("handed_over", request_id=request.id))
    elif ruling.status == "denied" or verdict.notify:
        routing.announce(
            tx, ctx.settings, Notice("denied" if ruling.status == "denied" else "ran", {}, request.id)
        )
    return Submitted(request, True)


def rule(tx: Tx, ctx: Context, agent: Agent, call: Judged) -> tuple[Standing, Ruling]:
    standing = standing_of(tx, ctx, agent, call)

    def covering(parts: list[Part]) -> list[str]:
        found = grants.covering(
            tx, ctx, agent, call.ask, call.content.digest, call.verdict, call.breadth, parts
        )
        masked = masked_calls.stand_ins(tx, agent.id, call.ask, call.verdict.secret_file) if found else None
        return [] if found and reruns.unreported_since(tx, call.content.digest, masked) else found

    return standing, autonomy.rule(call.verdict, standing, covering)


def standing_of(tx: Tx, ctx: Context, agent: Agent, call: Judged) -> Standing:
    held = controls.load(tx)
    return Standing(
        level=levels.record_of(tx, ctx, agent).level,
        paused=held.is_paused(tx.now) or newcomers.must_ask(tx, ctx, agent.id),
        stopped=held.stopped,
        denied=grants.denies(tx, agent.id, call.keys),
        watching=not ctx.settings.approval.enabled,
        over_budget=bool(budgets.exceeded(tx, call.charges)),
        claimed_risk=call.claimed_risk,
        confidence=call.ask.confidence,
    )


def _policy_timeout(ctx: Context, forwarded: bool, timeout: float | None = None) -> int:
    usual = ctx.settings.approval.timeout
    return max(1, int(1000 * (timeout or (max(usual, FORWARDED_TIMEOUT) if forwarded else usual))))


def draft(tx: Tx, ctx: Context, agent: Agent, call: Judged, ruling: Ruling) -> Request:
    ask, verdict = call.ask, call.verdict
    allowed = _policy_timeout(ctx, ask.forwarded, verdict.timeout)
    timeout = min(allowed, call.timeout or allowed)
    silence_approves = (
        verdict.approves_on_timeout
        and ruling.status == "pending"
        and ruling.risk in ("low", "medium")
        and not (ruling.tightened or ask.delay or ask.forwarded or ask.on_behalf_of)
        and timeout == allowed
    )
    return creation.draft(
        tx,
        agent,
        call.content,
        "call",
        ruling.risk,
        timeout,
        session_id=ask.session_id,
        cwd=ask.cwd,
        confidence=ask.confidence,
        claimed_risk=call.claimed_risk,
        on_behalf_of=ask.on_behalf_of,
        accept_edits=ask.accept_edits,
        has_rollback=ask.has_rollback,
        forwarded=ask.forwarded,
        lifts=ask.lifts,
        project=ask.project,
        hides_arguments=ask.hides_arguments,
        will_report=ask.will_report,
        keyed=bool(ask.key),
        caller_checks_files=call.caller_checks_files,
        fingerprint=call.fingerprint,
        policy_version=call.policy_version,
        entry=verdict.entry,
        why=verdict.why,
        effect=verdict.effect if verdict.assessed else None,
        secret_file=verdict.secret_file,
        second_factor=verdict.second_factor,
        tightened=ruling.tightened,
        approves_on_timeout=silence_approves,
        use_within=math.ceil(verdict.use_within * 1000) if verdict.use_within else None,
    )


def with_terms(tx: Tx, request: Request, call: Judged, standing: Standing, ruling: Ruling) -> Request:
    """Add what only a call that goes to a person needs."""
    verdict, about = call.verdict, call.keys.subject
    masked = masked_calls.stand_ins(tx, request.agent_id, call.ask, verdict.secret_file)
    rejection = ledger.last_rejection(tx, about)
    if not rejection and masked and masked.subject:
        rejection = ledger.last_rejection(tx, masked.subject)
    offered = grants.offers(call.policy, call.ask, call.breadth, verdict, standing, ruling)
    unreported_since = reruns.unreported_since(tx, request.digest, masked)
    return replace(
        request,
        quorums=verdict.quorums,
        budget=budgets.exceeded(tx, call.charges),
        subject=about,
        rejected_before=rejection.decided_at if rejection else None,
        unreported_since=unreported_since,
        approves_on_timeout=request.approves_on_timeout and not rejection and not unreported_since,
        does=verdict.does,
        grant_scopes=offered.scopes,
        grant_prefix=offered.prefix,
        grant_permits=offered.permits,
        unasked_from=levels.unasked_from(verdict, standing),
    )


def question(tx: Tx, ctx: Context, actor: Actor, asked: Question) -> Request:
    """Ask people a question. Its answer is text, and never lets a call run."""
    key = keys.stored(asked.key, asked.retry_key)
    fingerprint = jsonvalue.digest(replace(asked, key=None, retry_key=None, origin=None))[:32]
    if earlier := keys.joined(tx, actor, key, fingerprint, asked):
        return earlier
    timeout = _policy_timeout(ctx, asked.forwarded)
    if asked.timeout is not None:
        timeout = duration_ms("timeout", asked.timeout)
    content = creation.content(
        actor.name, STOP_QUESTION if asked.stopped else "question", asked.arguments, origin=asked.origin
    )
    request = creation.draft(
        tx,
        agents.load_active(tx, actor.name),
        content,
        "question",
        "low",
        timeout,
        session_id=asked.session_id,
        forwarded=asked.forwarded,
        keyed=bool(asked.key),
        fingerprint=fingerprint,
    )
    return creation.ask_people(
        tx, ctx, actor, request, content, key, delay=asked.delay, abandon_after=asked.abandon_after
    )


def notify(tx: Tx, ctx: Context, actor: Actor, message: Notify) -> Nothing:
    """Send people a notice. There is nothing to decide."""
    agent, text = agents.load_active(tx, actor.name), secrets.mask(message.text)
    if controls.load(tx).stopped:
        raise NodgateError("stopped", "A person has stopped all calls, and notices with them.")
    if routing.has_more_than(tx, agent.id, limit := ctx.settings.server.max_pending):
        raise NodgateError(
            "too_many_pending", f"Over {limit} of this agent's notices wait to be sent. Try again later."
        )
    tx.log("notified", actor, agent=agent.name, text=text)
    routing.announce(
        tx, ctx.settings, Notice("message", {"agent": agent.name, "text": text}), agent_id=agent.id
    )
    return Nothing()
