"""Figures about calls. They are counted from the audit log afterwards, so that no call waits for them."""

import asyncio
import math
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import accumulate

from nodgate.core.actor import Actor
from nodgate.core.history import results
from nodgate.core.request import Request
from nodgate.protocol.panel import Bar, Recent, Statistics
from nodgate.service.audit import verification
from nodgate.service.context import Context
from nodgate.store.records import Record
from nodgate.store.transaction import Row, Tx
from nodgate.text import jsonvalue, secrets

HOUR = 3600_000
DAY = 24 * HOUR
PERIODS = {"day": (24, HOUR), "week": (28, 6 * HOUR), "month": (30, DAY)}
"""How many bars, and how long each is."""

_CURSOR = Record("counted_events", int)
_BATCH = 500
_BATCHES_AT_ONCE = 40
_LAG = 10_000
_KEPT = 32 * DAY
_STEPS_PER_DOUBLING = 4
_SPANS = {"outcome": (HOUR,), "tool": (HOUR, DAY), "answer": (HOUR, DAY)}
_ENDINGS = ("approved", "denied", "expired", "cancelled")
_LATE = {"failed": "failed", "voided": "never_ran"}

Counts = Counter[tuple[str, int, int, str]]


def _move(event: str, data: str, request: Request) -> tuple[str | None, str | None]:
    """The result that an event ends, and the one that it begins. Later events change neither."""
    decided = results.by_status(request)
    if event == "requested":
        return None, "waiting" if jsonvalue.decode(data)["status"] == "pending" else decided
    if event in _ENDINGS:
        return "waiting", None if request.replaced_by else decided
    if event == "ran_locally" and not request.replaced_by:
        return "never_ran" if request.voided else decided, results.of(request)
    return (decided, _LATE[event]) if event in _LATE else (None, None)


def _changes(event: str, data: str, request: Request) -> Iterator[tuple[str, str, int]]:
    """What one event adds to which count."""
    old, new = _move(event, data, request)
    yield from (("outcome", result, change) for result, change in ((old, -1), (new, 1)) if result)
    if request.replaces:
        return  # The agent asked once, and the edit was the answer.
    if new == "waiting":
        yield "tool", secrets.mask_name(request.tool), 1
    elif old == "waiting" and request.approver and request.decided_at:
        took = max(1, request.decided_at - request.created_at)
        yield "answer", str(round(_STEPS_PER_DOUBLING * math.log2(took))), 1


def _count(rows: list[Row]) -> Counts:
    counts: Counts = Counter()
    for _, event, data, state in rows:
        if request := state and verification.decoded(state):  # A damaged one must not stop the count.
            for topic, name, change in _changes(event, data, request):
                for span in _SPANS[topic]:
                    counts[topic, span, request.created_at // span * span, name] += change
    return counts


def _add(tx: Tx, after: int, last: int, counts: Counts) -> None:
    if (_CURSOR.get(tx) or 0) != after:
        return  # Another page, or another node, has counted these.
    _CURSOR.put(tx, value=last)
    for (topic, span, start, name), calls in counts.items():
        if calls and start >= tx.now - _KEPT:
            tx.execute(
                """INSERT INTO call_counts VALUES (:topic, :span, :start, :name, :calls)
                ON CONFLICT (topic, span, start, name)
                DO UPDATE SET calls = call_counts.calls + excluded.calls""",
                topic=topic,
                span=span,
                start=start,
                name=name,
                calls=calls,
            )
    for topic, spans in _SPANS.items():
        for span in spans:
            old = "DELETE FROM call_counts WHERE topic = :topic AND span = :span AND start < :start"
            tx.execute(old, topic=topic, span=span, start=tx.now - _KEPT)


async def catch_up(ctx: Context) -> bool:
    """Count the next batch of the log, in short transactions. True if that reached its end."""
    for _ in range(_BATCHES_AT_ONCE):
        after = await _CURSOR.read(ctx.db) or 0
        rows = await ctx.db.read(
            f"""SELECT seq, type, data, state FROM events
            LEFT JOIN requests ON id = request_id AND kind = 'call' AND type NOT IN ('consumed', 'succeeded')
            WHERE seq > :after ORDER BY seq LIMIT {_BATCH}""",
            after=after,
        )
        if rows:
            counts = await asyncio.to_thread(_count, rows)
            await ctx.db.write(partial(_add, after=after, last=rows[-1][0], counts=counts))
        if len(rows) < _BATCH:
            return True
    return False


async def keep_up(ctx: Context) -> None:
    """For the timers. It lets events gather, so that counting adds few commits."""
    after = await _CURSOR.read(ctx.db) or 0
    oldest = await ctx.db.read("SELECT at FROM events WHERE seq > :after ORDER BY seq LIMIT 1", after=after)
    if oldest and oldest[0][0] <= ctx.db.now() - _LAG:
        await catch_up(ctx)


async def _totals(ctx: Context, topic: str, since: int) -> Counter[str]:
    """Hours up to the first midnight, and whole days from there."""
    midnight = -(-since // DAY) * DAY
    totals: Counter[str] = Counter()
    for span, start, end in ((HOUR, since, midnight), (DAY, midnight, 2**62)):
        rows = await ctx.db.read(
            """SELECT name, SUM(calls) FROM call_counts
            WHERE topic = :topic AND span = :span AND start >= :start AND start < :until GROUP BY name""",
            topic=topic,
            span=span,
            start=start,
            until=end,
        )
        totals.update({name: int(calls) for name, calls in rows})
    return totals


def _median(steps: Counter[str]) -> int | None:
    ordered = sorted(steps, key=int)
    for step, reached in zip(ordered, accumulate(steps[step] for step in ordered), strict=True):
        if 2 * reached >= steps.total():
            return round(math.exp2(int(step) / _STEPS_PER_DOUBLING))
    return None


def start_of(period: str, now: int) -> int:
    count, length = PERIODS[period]
    return (now // HOUR + 1) * HOUR - count * length


async def recent(ctx: Context, actor: Actor, wanted: Recent) -> Statistics:
    """Calls by outcome over time, how many asked, the time to answer, and the tools that ask most."""
    complete = await catch_up(ctx)
    count, length = PERIODS[wanted.period]
    since = start_of(wanted.period, ctx.db.now())
    end = since + count * length
    bars = [Bar(start, {}) for start in range(since, end, length)]
    rows = await ctx.db.read(
        f"""SELECT (start - :since) / :length, name, SUM(calls) FROM call_counts
        WHERE topic = 'outcome' AND span = {HOUR} AND start >= :since AND start < :until GROUP BY 1, 2""",
        since=since,
        length=length,
        until=end,
    )
    for index, outcome, calls in rows:
        if calls:
            bars[index].calls[outcome] = int(calls)
    tools = await _totals(ctx, "tool", since)
    return Statistics(
        bars=bars,
        calls=sum(sum(bar.calls.values()) for bar in bars),
        asked=tools.total(),
        answer_time=_median(await _totals(ctx, "answer", since)),
        asking_tools=tools.most_common(5),
        complete=complete,
    )
