import pytest
from msgspec.structs import replace

from nodgate.core import lifecycle
from nodgate.core.request import Request
from nodgate.core.request_fields import Quorum
from nodgate.errors import NodgateError

PENDING = Request(
    id="r",
    agent_id="a",
    agent="a",
    tool="deploy",
    digest="d",
    risk_level="high",
    created_at=1000,
    deadline_at=61_000,
    status="pending",
)
SILENT = replace(PENDING, approves_on_timeout=True)
APPROVED = replace(PENDING, status="approved", cause="person", decided_at=2000, expires_at=302_000)
DENIED = replace(PENDING, status="denied", cause="person", decided_at=2000)
ANSWERED = replace(APPROVED, kind="question", expires_at=None)
VOIDED = replace(APPROVED, voided="stopped")
CONSUMED = replace(APPROVED, consumed_at=3000, consume_key="first")
FAILED = replace(CONSUMED, outcome="failed", outcome_note="why", reported_at=4000)


def result(change, *arguments):
    """The changed request, or the code of the refusal."""
    try:
        return change(*arguments)
    except NodgateError as error:
        return error.code


@pytest.mark.parametrize(
    ("before", "status", "now", "after"),
    [
        (PENDING, "approved", 2000, APPROVED),
        (PENDING, "approved", 5, replace(APPROVED, decided_at=1000, expires_at=301_000)),
        (PENDING, "denied", 2000, DENIED),
        (replace(PENDING, kind="question"), "approved", 2000, ANSWERED),
        (APPROVED, "denied", 2000, "already_terminal"),
        (DENIED, "approved", 2000, "already_terminal"),
    ],
)
def test_decide(before, status, now, after):
    assert result(lifecycle.decide, before, status, "person", now) == after


@pytest.mark.parametrize(
    ("before", "now", "stage"),
    [
        (PENDING, 60_999, "pending"),
        (PENDING, 61_000, "expired"),
        (SILENT, 75_999, "pending"),
        (SILENT, 76_000, "expired"),
        (APPROVED, 301_999, "approved"),
        (APPROVED, 302_000, "never_ran"),
        (CONSUMED, 10**9, "started"),
        (ANSWERED, 10**9, "answered"),
        (DENIED, 10**9, "denied"),
    ],
)
def test_time_alone_never_approves(before, now, stage):
    after = lifecycle.aged(before, now)
    assert after.stage == stage
    assert (after is before) == (stage == before.stage)
    assert after.decided_at == (61_000 if stage == "expired" else before.decided_at)


@pytest.mark.parametrize(
    ("before", "key", "now", "after"),
    [
        (APPROVED, "first", 3000, CONSUMED),
        (APPROVED, "first", 5, replace(CONSUMED, consumed_at=2000)),
        (APPROVED, "first", 302_000, "approval_expired"),
        (VOIDED, "first", 3000, "approval_expired"),
        (CONSUMED, "first", 10**9, CONSUMED),
        (CONSUMED, "second", 3000, "already_consumed"),
        (PENDING, "first", 3000, "not_approved"),
        (DENIED, "first", 3000, "not_approved"),
        (ANSWERED, "first", 3000, "not_approved"),
    ],
)
def test_consume(before, key, now, after):
    assert result(lifecycle.consume, before, key, now) == after


@pytest.mark.parametrize(
    ("before", "outcome", "note", "rollback", "now", "after"),
    [
        (CONSUMED, "failed", "why", None, 4000, FAILED),
        (CONSUMED, "failed", "why", None, 5, replace(FAILED, reported_at=3000)),
        (CONSUMED, "failed", "why", "succeeded", 4000, replace(FAILED, rollback="succeeded")),
        (CONSUMED, "succeeded", None, "succeeded", 4000, "invalid_request"),
        (FAILED, "failed", "why", None, 9000, FAILED),
        (FAILED, "failed", "other", None, 9000, "outcome_conflict"),
        (FAILED, "succeeded", "why", None, 9000, "outcome_conflict"),
        (APPROVED, "succeeded", None, None, 4000, "not_consumed"),
    ],
)
def test_report(before, outcome, note, rollback, now, after):
    assert result(lifecycle.report, before, outcome, note, rollback, now) == after


@pytest.mark.parametrize(
    ("stored", "due_at"),
    [
        (PENDING, 61_000),
        (replace(PENDING, remind_at=50_000, abandon_at=40_000), 40_000),
        (replace(PENDING, remind_at=50_000, alarmed_at=50_000), 61_000),
        (replace(PENDING, quorums=(Quorum("q", ("ann",), escalate_after=10),)), 11_000),
        (APPROVED, 302_000),
        *((ended, None) for ended in (DENIED, VOIDED, CONSUMED, ANSWERED)),
    ],
)
def test_due_at(stored, due_at):
    assert lifecycle.due_at(stored) == due_at


@pytest.mark.parametrize(
    ("deadline_at", "shown_at", "in_time"),
    [
        (61_000, None, False),
        (61_000, 6000, True),
        (61_000, 6001, False),
        (5000, 3000, True),
        (5000, 3001, False),
    ],
)
def test_shown_in_time(deadline_at, shown_at, in_time):
    assert lifecycle.shown_in_time(replace(PENDING, deadline_at=deadline_at), shown_at) == in_time
