"""Every change of a request's state. Times never run backwards in a request, even if the clock does."""

from math import ceil
from typing import Any

from msgspec.structs import replace

from nodgate.core.request import Request, refusal
from nodgate.core.request_fields import Outcome, Quorum, Rollback, Status
from nodgate.errors import NodgateError, refused

CONSUME_WITHIN = 5 * 60_000
# A request that silence approves stays open this much longer, while a channel shows that it was listening.
SILENCE_GRACE = 15_000


def closes_at(request: Request) -> int:
    return request.deadline_at + (SILENCE_GRACE if request.approves_on_timeout else 0)


def shown_in_time(request: Request, shown_at: int | None) -> bool:
    """Whether people had all but the first moments of the timeout in which to object."""
    slack = min(5000, (request.deadline_at - request.created_at) // 2)
    return shown_at is not None and shown_at <= request.created_at + slack


def escalates_at(request: Request, quorum: Quorum) -> int | None:
    if quorum.escalate_after is None:
        return None
    return request.created_at + (
        0 if quorum.name in request.escalated_early else int(quorum.escalate_after * 1000)
    )


def shorter_use(request: Request, seconds: float | None) -> int | None:
    """Its `use_within` under a new policy, which never lengthens what people were shown."""
    new = ceil(seconds * 1000) if seconds else None
    return new if (new or CONSUME_WITHIN) < (request.use_within or CONSUME_WITHIN) else request.use_within


def due_at(request: Request) -> int | None:
    """When time alone next changes the request."""
    if request.status != "pending":
        return request.expires_at if request.unconsumed else None
    alarms = [request.remind_at, request.abandon_at, request.shift_ends_at]
    alarms += [escalates_at(request, quorum) for quorum in request.quorums]
    return min([request.deadline_at, *(at for at in alarms if at is not None and at > request.alarmed_at)])


def aged(request: Request, now: int) -> Request:
    """The request as the stored times leave it now, whether or not a timer has fired."""
    if request.status == "pending":
        if now >= closes_at(request):
            return decide(request, "expired", "timeout", request.deadline_at)
    elif request.unconsumed and now >= (request.expires_at or 0):
        return void(request, "lapsed")
    return request


def require_pending(request: Request) -> None:
    if request.status == "pending":
        return
    status = request.status
    if who := request.approver:
        raise refused(
            "already_terminal.person", "The request is already {status} by {who}.", status=status, who=who
        )
    raise refused(
        "already_terminal.cause",
        "The request is already {status} ({cause}).",
        status=status,
        cause=request.cause,
    )


def decide(request: Request, status: Status, cause: str, now: int, **changes: Any) -> Request:
    require_pending(request)
    now = max(now, request.created_at)
    lasts = request.use_within or CONSUME_WITHIN
    expires_at = now + lasts if status == "approved" and request.kind == "call" else None
    return replace(request, status=status, cause=cause, decided_at=now, expires_at=expires_at, **changes)


def void(request: Request, cause: str) -> Request:
    return replace(request, voided=cause)


def consume(request: Request, key: str, now: int) -> Request:
    if request.consume_key == key:
        return request
    if request.consumed_at is not None:
        raise NodgateError("already_consumed", "This approval is consumed. Ask again to run the call again.")
    if request.decided_at is None or request.expires_at is None:
        state = request.status if request.kind == "call" else f"a {request.kind}"
        raise NodgateError("not_approved", f"The request is {state}, so nothing may run.")
    if request.withdrawn_by:
        raise NodgateError("approval_expired", refusal(request))
    if request.voided or now >= request.expires_at:
        raise NodgateError(
            "approval_expired", f"The approval no longer holds ({request.voided or 'lapsed'}). Ask again."
        )
    return replace(request, consumed_at=max(now, request.decided_at), consume_key=key)


def report(
    request: Request, outcome: Outcome, note: str | None, rollback: Rollback | None, now: int
) -> Request:
    if request.consumed_at is None:
        raise NodgateError("not_consumed", "Only a call that was consumed has an outcome.")
    if rollback and outcome != "failed":
        raise NodgateError("invalid_request", "Only a failed call is rolled back.")
    if request.outcome is None:
        now = max(now, request.consumed_at)
        return replace(request, outcome=outcome, outcome_note=note, rollback=rollback, reported_at=now)
    if (request.outcome, request.outcome_note, request.rollback) != (outcome, note, rollback):
        raise NodgateError("outcome_conflict", f"Another outcome ({request.outcome}) is already reported.")
    return request
