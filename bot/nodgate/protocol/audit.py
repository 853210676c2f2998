"""What the operations on the audit log take and give."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from nodgate.core.history.audit import Event
from nodgate.protocol.wire import Count, Input, Name, PageSize


class Events(Input, frozen=True):
    after: Count = 0
    limit: PageSize = 1000
    seconds: Annotated[float, Meta(ge=0, le=300)] = 0
    """How long to wait when there are none yet."""


class Verify(Input, frozen=True):
    after: Count = 0
    head: Annotated[str, Meta(pattern=r"^[0-9a-f]{16,64}$")] | None = None
    """An earlier head hash, or its start, to look for."""


class Verified(Struct):
    """One batch of the log. Go on from `seq` until `done`."""

    seq: int
    head: str
    total: int
    done: bool
    head_found: bool = False
    fault: str | None = None


class Span(Input, frozen=True):
    since: Count = 0
    until: Count | None = None
    """The first moment that is left out."""


class Export(Span, frozen=True):
    after: Count = 0


class ExportRequests(Span, frozen=True):
    after: Name | None = None
    """The ID of the last request of the previous page."""


class VoteRow(Struct):
    approver: str
    approve: bool
    time: str
    lent_by: list[str]
    by_token: bool
    channel: str | None
    note: str | None


class RequestRow(Struct):
    """One request, with all that became of it. Its secrets are masked, and its times are ISO 8601."""

    id: str
    code: str | None
    time: str
    kind: str
    agent: str
    on_behalf_of: str | None
    session_id: str | None
    cwd: str | None
    tool: str
    arguments: dict[str, Any] | None
    """None once pruned."""
    reason: str | None
    """The agent's."""
    risk: str
    entry: str
    second_factor: bool
    status: str
    cause: str | None
    decided_by: str | None
    """For a call that a grant covered, whoever gave the grant."""
    decided_at: str | None
    note: str | None
    answer: str | None
    votes: list[VoteRow]
    replaced_by: str | None
    withdrawn_by: str | None
    withdrawal_note: str | None
    outcome: str
    outcome_note: str | None
    started_at: str | None
    ended_at: str | None


class Exported(Event, frozen=True, omit_defaults=True):
    call: dict[str, Any] | None = None
    """On a `requested` event: the arguments, and the cwd, session and reason if given. Masked."""
