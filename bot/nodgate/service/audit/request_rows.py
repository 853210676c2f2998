"""The export with a row for each request, which needs no other row to be understood."""

import asyncio
from collections import defaultdict
from typing import Any

from nodgate.core import ids, times
from nodgate.core.actor import Actor
from nodgate.core.request import Detail
from nodgate.core.request_fields import Vote
from nodgate.protocol.audit import ExportRequests, RequestRow, VoteRow
from nodgate.service.audit import redaction
from nodgate.service.audit.audit_log import IN_IDS, REQUESTS_AT_ONCE
from nodgate.service.context import Context
from nodgate.service.requests import ledger, listing
from nodgate.text import jsonvalue

_END_OF_TIME = 2**47

Story = list[tuple[str, str, dict[str, Any]]]
"""The type, actor and data of a request's events."""


async def export(ctx: Context, actor: Actor, wanted: ExportRequests) -> list[RequestRow]:
    """The next requests, oldest first, each with its decision and outcome. Empty at the end."""
    await listing.expire_overdue(ctx)
    found = await ledger.select(
        ctx.db,
        f"SELECT state FROM requests WHERE id > :after AND id < :before ORDER BY id LIMIT {REQUESTS_AT_ONCE}",
        after=max(wanted.after or "", ids.first_id_at(wanted.since)),
        before=ids.first_id_at(_END_OF_TIME if wanted.until is None else wanted.until),
    )
    requests = await listing.with_contents(ctx, found)
    stories: defaultdict[str, Story] = defaultdict(list)
    if told := [request.id for request in requests if request.votes or request.cause == "grant"]:
        sql = f"SELECT request_id, type, actor, data FROM events WHERE request_id {IN_IDS} ORDER BY seq"
        for request_id, kind, by, data in await ctx.db.read(sql, **IN_IDS.values(told)):
            stories[request_id].append((kind, by, jsonvalue.decode(data)))
    return await asyncio.to_thread(lambda: [_row(redaction.of_request(r), stories[r.id]) for r in requests])


def _time(at: int | None) -> str | None:
    return times.iso(at) if at else None


def _vote(vote: Vote, story: Story) -> VoteRow:
    """A vote that decides alone has no event but the decision's."""
    actor = vote.approver if vote.by_operator else f"approver:{vote.approver}"
    theirs = [(kind, data) for kind, by, data in reversed(story) if by == actor]
    logged = next((data for kind, data in theirs if kind == "voted"), None) or next(
        (data for kind, data in theirs if kind in ("approved", "denied")), {}
    )
    lenders = sorted({seat for seat in vote.seats if seat and seat != vote.approver})
    channel, note = logged.get("channel"), logged.get("note")
    return VoteRow(vote.approver, vote.approve, times.iso(vote.at), lenders, vote.by_token, channel, note)


def _row(request: Detail, story: Story) -> RequestRow:
    givers = (
        data.get("approver") or f"grant {data['grant']}" for kind, _, data in story if kind == "grant_used"
    )
    return RequestRow(
        id=request.id,
        code=request.code,
        time=times.iso(request.created_at),
        kind=request.kind,
        agent=request.agent,
        on_behalf_of=request.on_behalf_of,
        session_id=request.session_id,
        cwd=request.cwd,
        tool=request.tool,
        arguments=None if request.pruned else request.arguments,
        reason=request.reason,
        risk=request.risk_level,
        entry=request.entry,
        second_factor=request.second_factor,
        status=request.status,
        cause=request.voided or request.cause,
        decided_by=request.approver or ", ".join(dict.fromkeys(givers)) or None,
        decided_at=_time(request.decided_at),
        note=request.note,
        answer=request.answer,
        votes=[_vote(vote, story) for vote in request.votes],
        replaced_by=request.replaced_by,
        withdrawn_by=request.withdrawn_by,
        withdrawal_note=request.withdrawal_note,
        outcome=request.stage,
        outcome_note=request.outcome_note,
        started_at=_time(request.consumed_at),
        ended_at=_time(request.reported_at),
    )
