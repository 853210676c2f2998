"""Autonomy levels: set by people, offered on a good record, lost on failures."""

from msgspec.structs import replace

from nodgate.core import autonomy
from nodgate.core.actor import SERVICE, Actor
from nodgate.core.autonomy import LEVELS, Standing
from nodgate.core.notice import Notice
from nodgate.core.request import Request
from nodgate.core.track_record import Agent, Gain, TrackRecord
from nodgate.core.verdict import Verdict
from nodgate.errors import refused
from nodgate.protocol.trust import Levels, SetLevel
from nodgate.protocol.wire import Nothing
from nodgate.service.accounts import agents
from nodgate.service.context import Context
from nodgate.service.outbox import routing
from nodgate.service.requests import creation, ledger
from nodgate.service.trust import controls
from nodgate.store.transaction import Tx

OFFER_TIMEOUT = 7 * 24 * 3600_000
EXAMPLES = 5
FOLLOW = "default"


def _record_at(agent: Agent, default: int, now: int) -> TrackRecord:
    level = min(agent.level or default, default) if agent.at_most else agent.level or default
    if agent.record.level != level:
        agent.record = TrackRecord(level, since=now)
    return agent.record


def record_of(tx: Tx, ctx: Context, agent: Agent) -> TrackRecord:
    """The counts start afresh whenever the level has changed."""
    return _record_at(agent, controls.default_level(tx, ctx), tx.now)


def _counting(tx: Tx, ctx: Context, request: Request) -> tuple[Agent, TrackRecord]:
    agent = agents.load(tx, request.agent_id)
    agents.save(tx, agent)
    return agent, record_of(tx, ctx, agent)


def unasked_from(verdict: Verdict, standing: Standing) -> int | None:
    if verdict.action not in ("allow", "level"):
        return None
    higher = range(standing.level + 1, max(LEVELS) + 1)
    return next(
        (n for n in higher if autonomy.rule(verdict, replace(standing, level=n)).status == "approved"), None
    )


def count_execution(tx: Tx, ctx: Context, request: Request) -> None:
    _counting(tx, ctx, request)[1].executions += 1


def count_answer(tx: Tx, ctx: Context, request: Request) -> None:
    """A person has decided a call, or withdrawn its approval."""
    overridden = request.status == "denied" or bool(request.withdrawn_by)
    if not overridden and not request.unasked_from:
        return
    _, record = _counting(tx, ctx, request)
    record.overrides += overridden
    if request.unasked_from and request.unasked_from > record.level:
        gain = record.gains.setdefault(request.unasked_from, Gain())
        gain.calls += 1
        gain.rejected += overridden
        examples = gain.rejected_examples if overridden else gain.examples
        examples[:] = [*examples, request.id][-EXAMPLES:]
        if overridden:
            _withdraw_offer(tx, record)


def _waiting_offer(tx: Tx, record: TrackRecord) -> Request | None:
    offer = ledger.find(tx, SERVICE, record.offer) if record.offer else None
    return offer if offer and offer.status == "pending" else None


def _withdraw_offer(tx: Tx, record: TrackRecord) -> None:
    """Nobody should consent on a record that no longer holds."""
    if offer := _waiting_offer(tx, record):
        ledger.end(tx, SERVICE, offer, "stale")


def count_outcome(tx: Tx, ctx: Context, request: Request) -> None:
    agent, record = _counting(tx, ctx, request)
    promotion = ctx.settings.approval.promotion
    if request.outcome == "finished" or (request.consumed_at or 0) < record.since:
        return  # Its result is unknown, or it ran at an earlier level.
    if request.outcome == "failed":
        record.failures += 1
        record.failures_in_a_row += 1
        if record.failures_in_a_row >= promotion.demote_after_failures:
            _withdraw_offer(tx, record)
            if agent.earned_over:
                _change(tx, ctx, SERVICE, agent, agent.earned_over.pop(), "failures")
        return
    # One that began in the very millisecond of the change may still be from before it.
    record.successes = min(record.successes + 1, record.executions)
    record.failures_in_a_row = 0
    if (
        promotion.enabled
        and record.gains
        and record.earns_promotion(promotion.executions, promotion.success_rate, promotion.override_rate)
        and not _waiting_offer(tx, record)
    ):
        _offer(tx, ctx, agent, record)


def _offer(tx: Tx, ctx: Context, agent: Agent, record: TrackRecord) -> None:
    """The next level that would change anything, with what it would have changed."""
    level = min(record.gains)
    gain = record.gains[level]
    arguments = {
        "from_level": record.level,
        "to_level": level,
        "executions": record.executions,
        "successes": record.successes,
        "failures": record.failures,
        "overrides": record.overrides,
        "would_run": gain.calls,
        "would_run_rejected": gain.rejected,
        "rejected_examples": [ledger.masked_line(tx, request_id) for request_id in gain.rejected_examples],
        "examples": [ledger.masked_line(tx, request_id) for request_id in gain.examples],
    }
    content = creation.content(agent.id, "promotion", arguments)
    request = creation.draft(tx, agent, content, "promotion", "high", OFFER_TIMEOUT)
    record.offer = creation.ask_people(tx, ctx, SERVICE, request, content).id
    record.offered_at_executions = record.executions


def answer_offer(tx: Tx, ctx: Context, actor: Actor, offer: Request) -> Request:
    """Carry out a person's answer to a promotion request."""
    agent, record = _counting(tx, ctx, offer)
    if record.offer != offer.id:
        return replace(offer, status="denied", cause="stale")
    if offer.status == "denied":
        record.declined = True
    else:
        agent.earned_over.append(agent.level)
        _change(tx, ctx, actor, agent, ledger.arguments_of(tx, offer)["to_level"], "promotion")
    return offer


def _change(tx: Tx, ctx: Context, actor: Actor, agent: Agent, level: int | None, cause: str) -> None:
    """The record at the old level goes into the audit log, which is where its history is kept."""
    old = record_of(tx, ctx, agent)
    if cause == "failures" and (level or controls.default_level(tx, ctx)) >= old.level:
        level = old.level - 1  # The default has risen meanwhile, and only a person raises a level.
    agent.level, agent.record = level, TrackRecord(0)
    agent.at_most = cause == "person" and not ctx.may_approve(actor)
    new = record_of(tx, ctx, agent)
    agents.save(tx, agent)
    counts = {name: getattr(old, name) for name in ("executions", "successes", "failures", "overrides")}
    tx.log("level_changed", actor, agent=agent.name, old=old.level, new=new.level, cause=cause, record=counts)
    fields: dict[str, str | int] = {
        "agent": agent.name,
        "old_level": old.level,
        "level": new.level,
        "who": actor.name,
    }
    kind = "level_lost" if cause == "failures" else "level_changed"
    routing.announce(tx, ctx.settings, Notice(kind, {**fields, "count": old.failures_in_a_row}))
    if cause != "promotion":
        _withdraw_offer(tx, old)
    if new.level < old.level:
        controls.take_back(tx, actor, lambda r: r.agent_id == agent.id and _needs_more_than(new.level, r))


def _needs_more_than(level: int, approved: Request) -> bool:
    runs = LEVELS[level].runs
    return not runs or (approved.cause == "level" and approved.risk_level not in runs)


def number_of(wanted: SetLevel) -> int | None:
    """None is to follow the default. Alone, that word is more likely meant as the agent of that name."""
    if wanted.agent is not None and str(wanted.level).strip().lower() == FOLLOW:
        return None
    try:
        return autonomy.level_number(wanted.level)
    except ValueError:
        names = ", ".join([level.name for level in LEVELS.values()] + [FOLLOW] * bool(wanted.agent))
        raise refused(
            "invalid_request.level", "The level must be 1 to 5, or one of {names}.", names=names
        ) from None


def _set_own_level(tx: Tx, ctx: Context, actor: Actor, agent: Agent, level: int | None) -> None:
    """The record is of a level, so it stands for as long as that does."""
    old = record_of(tx, ctx, agent).level
    if (level or controls.default_level(tx, ctx)) != old:
        agent.earned_over.clear()
        _change(tx, ctx, actor, agent, level, "person")
    elif level != agent.level:
        agent.level, agent.at_most = level, not ctx.may_approve(actor)
        agent.earned_over.clear()
        agents.save(tx, agent)
        tx.log("level_changed", actor, agent=agent.name, old=old, new=old, cause="person", follows=not level)


def set_level(tx: Tx, ctx: Context, actor: Actor, wanted: SetLevel) -> Nothing:
    """Set an agent's autonomy level, or the default. The level that it has already keeps its record."""
    level = number_of(wanted)
    if wanted.agent is not None:
        _set_own_level(tx, ctx, actor, agents.named(tx, wanted.agent), level)
        return Nothing()
    configured, old = ctx.settings.approval.level, controls.default_level(tx, ctx)
    if level is None or level == old:
        return Nothing()
    controls.save(tx, replace(controls.load(tx), level=level, level_in_config=configured))
    tx.log("level_changed", actor, old=old, new=level, cause="person")
    notice = Notice("default_level_changed", {"old_level": old, "level": level, "who": actor.name})
    routing.announce(tx, ctx.settings, notice)
    controls.take_back(
        tx, actor, lambda r: _needs_more_than(record_of(tx, ctx, agents.load(tx, r.agent_id)).level, r)
    )
    return Nothing()


async def levels(ctx: Context, actor: Actor, nothing: Nothing) -> Levels:
    """The default level, and each agent's level and record."""
    default = (await controls.read(ctx)).default_level(ctx.settings.approval.level)
    everyone = await agents.everyone(ctx, actor, nothing)
    for agent in everyone:
        _record_at(agent, default, ctx.db.now())
    return Levels(default, everyone, ctx.settings.approval.level)
