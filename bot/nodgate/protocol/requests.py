"""What the operations on requests take: asking, waiting, deciding, consuming and listing."""

from typing import Annotated, Any

from msgspec import Meta, field

from nodgate.core.request_fields import Kind, Origin, Outcome, Rollback, Status
from nodgate.core.times import MAX_SECONDS
from nodgate.protocol.accounts import Otp
from nodgate.protocol.wire import Count, Duration, Input, Name, Note, PageSize, Path, Ref

FilesystemId = Name | None
"""Offers to check the caller's files, if the service does not see the same ones."""
FileFacts = dict[str, list[str] | None] | None
"""The answers to each `look_first` so far."""
Delay = Annotated[float, Meta(ge=0, le=3600)]
Lease = Annotated[float, Meta(gt=0, le=3600)]
WAIT_TOGETHER = 100


class Ask(Input, frozen=True):
    tool: Name
    arguments: dict[str, Any] = {}
    reason: str | None = None
    session_id: Name | None = None
    cwd: Path | None = None
    context_summary: str | None = None
    context: dict[str, Any] | None = None
    confidence: Annotated[float, Meta(ge=0, le=1)] | None = None
    risk_level: Name | None = None
    on_behalf_of: Name | None = None
    timeout: Duration | None = None
    accept_edits: bool = False
    has_rollback: bool | None = None
    """If it is given, the front of the card says so either way."""
    key: Name | None = None
    """The caller's: a rerun with the same key joins the same request."""
    again: bool = False
    """Asks anew if the key's request has ended without running. Otherwise it is joined as usual."""
    retry_key: Name | None = None
    """A client's own, in place of `key`, so that sending again after a lost reply asks only once."""
    consume_key: Name | None = None
    """Consumes at once a call that runs unasked."""
    echo: dict[str, Any] | None = None
    """What an interface needs to give the submission back in its own form."""
    delay: Delay = 0
    """Seconds before the card is sent, for someone at the agent's terminal to answer first."""
    abandon_after: Lease | None = field(default=None, name="lease")
    """Withdraws the request when nobody has waited on it for this many seconds."""
    forwarded: bool = False
    """A prompt that its host shows too. It waits an hour where no entry sets a timeout."""
    origin: Origin | None = None
    """For the card. A rerun with the same key joins its request whatever this is."""
    lifts: Name | None = None
    """The guard of its host that a yes would lift: `sandbox`, `network:HOST`, `plan` or `remote`."""
    project: Path | None = None
    """The folder to which its host keeps the session's writes."""
    hides_arguments: bool = False
    """What runs depends on more than `arguments`, so no grant of this exact call can cover it."""
    will_report: bool = False
    """The caller reports every outcome, so a call with none may have been cut short."""
    view: FilesystemId = None
    seen: FileFacts = None


class Question(Input, frozen=True):
    text: Annotated[str, Meta(min_length=1)]
    choices: Annotated[list[Name], Meta(max_length=20)] = []
    session_id: Name | None = None
    timeout: Duration | None = None
    key: Name | None = None
    retry_key: Name | None = None
    delay: Delay = 0
    abandon_after: Lease | None = field(default=None, name="lease")
    forwarded: bool = False
    origin: Origin | None = None
    stopped: bool = False
    """The agent has ended its turn, and the answer is its next instruction."""

    @property
    def arguments(self) -> dict[str, Any]:
        return {"text": self.text, **({"choices": self.choices} if self.choices else {})}


class Wait(Ref, frozen=True):
    seconds: Annotated[float, Meta(ge=0, le=MAX_SECONDS)] = 30
    abandon_after: Lease | None = field(default=None, name="lease")
    """Puts off the request's abandonment until this long after the wait."""
    others: Annotated[list[Name], Meta(max_length=WAIT_TOGETHER - 1)] = []
    """The IDs of more requests. If one of them ends first, that one is given."""


class Cancel(Ref, frozen=True):
    note: Note | None = None


class Withdraw(Input, frozen=True):
    """Gives up on a request, unless it has a caller's key and so may be joined again."""

    id: Name | None = None
    retry_key: Name | None = None
    release_key: bool = False
    """Lets its `retry_key` start a new request."""


class Consume(Ref, frozen=True):
    key: Name
    view: FilesystemId = None
    seen: FileFacts = None


class Report(Ref, frozen=True):
    outcome: Outcome
    note: Note | None = None
    rollback: Rollback | None = None


class Notify(Input, frozen=True):
    text: Annotated[str, Meta(min_length=1, max_length=3000)]


class Ballot(Ref, frozen=True):
    note: Note | None = None


class Approval(Ballot, frozen=True):
    confirmed: bool | None = None
    """Whether the second step of a critical request was taken. A program's call counts as one by default."""
    otp: Otp | None = None
    """For a request with `second_factor`."""


class Reply(Ref, frozen=True):
    text: Annotated[str, Meta(min_length=1, max_length=65536)]


class Edit(Ref, frozen=True):
    arguments: dict[str, Any]


class Page(Input, frozen=True):
    """A page of large requests is shorter than `limit`. Only an empty one is the last."""

    limit: PageSize = 100
    after: Name | None = None
    """The ID of the last request of the previous page."""


class History(Page, frozen=True):
    agent: Name | None = None
    session_id: Name | None = None
    tool: Name | None = None
    status: Status | None = None
    kind: Kind | None = None
    asked: bool = False
    """Only those that went to a person."""
    since: Count | None = None


class Since(Input, frozen=True):
    since: Count = 0
    asked: bool = False
