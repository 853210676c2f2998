"""What the operations take and give, the same embedded and over HTTP."""

from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from nodgate.core import jsonvalue
from nodgate.core.errors import NodgateError
from nodgate.core.grants import Scope
from nodgate.core.request import Kind, Outcome, Rollback, Status
from nodgate.core.times import MAX_SECONDS, seconds
from nodgate.core.track_record import Agent

Name = Annotated[str, Meta(min_length=1, max_length=256, pattern=r"^[^\x00]*$")]
Path = Annotated[str, Meta(max_length=4096)]
Note = Annotated[str, Meta(max_length=65536)]
Duration = float | str
"""Seconds, or text such as "5m"."""
Count = Annotated[int, Meta(ge=0, le=2**47)]
PageSize = Annotated[int, Meta(ge=1, le=1000)]
View = Name | None
"""Offers to look at the caller's files, if the service does not see the same ones."""
Seen = dict[str, list[str] | None] | None
"""The answers to each `look_first` so far."""
ChatId = str | int
"""Text, but for the numbers that format 1 stored."""
WAIT_TOGETHER = 100
DocumentName = Literal["soul", "instructions", "user_profile"]


class Input(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    pass


class Nothing(Input, frozen=True):
    pass


class Ref(Input, frozen=True):
    id: Name
    """An ID or a code."""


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
    retry_key: Name | None = None
    """A client's own, in place of `key`, so that sending again after a lost reply asks only once."""
    consume_key: Name | None = None
    """Consumes at once a call that runs unasked."""
    echo: dict[str, Any] | None = None
    """What a door needs to give the submission back in its own form."""
    delay: Annotated[float, Meta(ge=0, le=3600)] = 0
    """Seconds before the card is sent, for someone at the desk to answer first."""
    lease: Annotated[float, Meta(gt=0, le=3600)] | None = None
    """Withdraws the request when nobody has waited on it for this many seconds."""
    forwarded: bool = False
    """A prompt that its host shows too. It waits an hour where no entry sets a timeout."""
    lifts: Name | None = None
    """The guard of its host that a yes would lift: `sandbox`, `network:HOST`, `plan` or `remote`."""
    project: Path | None = None
    """The folder to which its host keeps the session's writes."""
    hides_arguments: bool = False
    """What runs depends on more than `arguments`, so no grant of this exact call can cover it."""
    will_report: bool = False
    """The caller reports every outcome, so a call with none may have been cut short."""
    view: View = None
    seen: Seen = None


class Question(Input, frozen=True):
    text: Annotated[str, Meta(min_length=1)]
    choices: Annotated[list[Name], Meta(max_length=20)] = []
    session_id: Name | None = None
    timeout: Duration | None = None
    key: Name | None = None
    retry_key: Name | None = None
    delay: Annotated[float, Meta(ge=0, le=3600)] = 0
    lease: Annotated[float, Meta(gt=0, le=3600)] | None = None
    forwarded: bool = False


class Wait(Ref, frozen=True):
    seconds: Annotated[float, Meta(ge=0, le=MAX_SECONDS)] = 30
    lease: Annotated[float, Meta(gt=0, le=3600)] | None = None
    """Renews the request's lease, to run this long after the wait."""
    others: Annotated[list[Name], Meta(max_length=WAIT_TOGETHER - 1)] = []
    """The IDs of more requests. If one of them ends first, that one is given."""


class Cancel(Ref, frozen=True):
    note: Note | None = None


class Withdraw(Input, frozen=True):
    """Gives up on a request, unless it has a caller's key and so may be joined again."""

    id: Name | None = None
    retry_key: Name | None = None


class Consume(Ref, frozen=True):
    key: Name
    view: View = None
    seen: Seen = None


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
    """One stretch of the log. Go on from `seq` until `done`."""

    seq: int
    head: str
    total: int
    done: bool
    head_found: bool = False
    fault: str | None = None


class NewGrant(Ref, frozen=True):
    scope: Scope
    duration: Duration | None = None
    """Without one, an allowance holds for the request's session, and a denial until it is revoked."""


class SetLevel(Input, frozen=True):
    level: int | Name
    agent: Name | None = None
    """Without one, the default is set."""


class Pause(Input, frozen=True):
    duration: Duration | None = None


class Delegate(Input, frozen=True):
    to: Name | None = None
    """Without one, the vote is taken back."""
    duration: Duration = 3600


class Named(Input, frozen=True):
    name: Name


class Credential(Struct):
    id: str
    name: str
    token: str


class ApproverInfo(Struct):
    name: str
    telegram_id: int | None
    has_token: bool
    delegated_to: str | None
    accounts: dict[str, str] = {}
    """By platform."""


class Candidate(Struct, frozen=True):
    """Someone who sent a pairing code. The names are theirs to choose, so only the IDs can be trusted."""

    platform: str
    user_id: ChatId
    name: str
    username: str | None
    chat_id: ChatId
    chat_title: str | None
    """None in the person's own chat."""
    topic_id: ChatId | None


class Pairing(Struct):
    code: str
    expires_at: int
    candidates: list[Candidate] = []


class ChannelState(Struct, frozen=True):
    state: Literal["starting", "up", "down", "conflict", "failed"]
    detail: str | None = None
    conflict: str | None = None
    """Set for a while after another program took the bot's messages, since the channel is soon up again."""


class Controls(Struct, frozen=True, omit_defaults=True):
    stopped: bool = False
    paused: bool = False
    paused_until: int | None = None
    level: int | None = None
    """The default that a person set in place of the config's, until the config's changes."""
    level_in_config: int | None = None

    def is_paused(self, now: int) -> bool:
        return self.paused and (self.paused_until is None or now < self.paused_until)

    def default_level(self, configured: int) -> int:
        return self.level if self.level and self.level_in_config == configured else configured


class Levels(Struct):
    default: int
    agents: list[Agent]
    """Each one's `record.level` is the level that holds for it."""
    configured: int
    """The config's, which `default` is unless a person has set another."""


class ServiceStatus(Struct):
    pending: int
    level: int
    watching: bool
    stopped: bool
    paused: bool
    paused_until: int | None
    channels: dict[str, ChannelState]
    policy_version: str
    audit_seq: int
    audit_head: str
    conflict: str | None = None
    """That of any channel."""


InputT = TypeVar("InputT", bound=Input)


def encode(fields: object) -> tuple[Any, bytes]:
    """An operation's input as plain values and as JSON, if it is within the limits of a request."""
    fields = jsonvalue.plain(fields, jsonvalue.MAX_DEPTH + 1)
    try:
        text = jsonvalue.encode(fields)
    except UnicodeEncodeError:
        raise NodgateError(
            "invalid_request", "The text has a lone surrogate, so it is not Unicode."
        ) from None
    except ValueError:
        raise NodgateError("invalid_request", "A number has too many digits. Send it as text.") from None
    if len(text) > jsonvalue.MAX_BYTES:
        raise jsonvalue.too_large()
    return fields, text


def parse(model: type[InputT], fields: object) -> InputT:
    """Check an operation's input against its model."""
    try:
        return msgspec.convert(encode(fields)[0], model)
    except msgspec.ValidationError as error:
        raise NodgateError("invalid_request", f"{str(error)[:300]}.") from None


def duration_ms(name: str, duration: Duration, most: float = MAX_SECONDS) -> int:
    try:
        length = seconds(duration)
    except ValueError as error:
        raise NodgateError("invalid_request", f"`{name}` {error}.") from None
    if length > most:
        raise NodgateError("too_long", f"`{name}` is over {most / 86400:g} days. Give a shorter time.")
    return max(1, int(length * 1000))


def given(**fields: Any) -> dict[str, Any]:
    """Without those that are None."""
    return {name: value for name, value in fields.items() if value is not None}
