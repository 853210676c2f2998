"""The fields of a request, a class for each concern. Each extends the last, so stored JSON stays flat."""

from typing import Literal, TypedDict

from msgspec import Struct, field

Risk = Literal["low", "medium", "high", "critical"]
Kind = Literal["call", "question", "promotion", "identity", "control"]
Status = Literal["pending", "approved", "denied", "expired", "cancelled"]
Outcome = Literal["succeeded", "failed", "finished"]
"""`finished` is for a call that has ended, of which nobody can tell whether it worked."""
Rollback = Literal["succeeded", "failed"]


class Quorum(Struct, frozen=True, omit_defaults=True):
    """So many people out of a list: a chain, or the approvers to whom an entry routes."""

    name: str
    approvers: tuple[str, ...]
    required: int = 1
    chain: bool = False
    any_can_reject: bool = True
    escalate_after: float | None = None
    escalate_to: tuple[str, ...] = ()


class Vote(Struct, frozen=True, omit_defaults=True, gc=False):
    approver: str
    approve: bool
    at: int
    seats: tuple[str | None, ...] = ()
    """For each quorum, whose place the vote fills: the voter's, that of someone who delegated, or none."""
    by_operator: bool = False
    by_token: bool = False
    """With a token or a link that the operator handed out, and not from the person's own chat."""


class Permit(Struct, frozen=True, omit_defaults=True):
    """One thing that a grant allows: an effect, within a reach."""

    effect: str
    key: str
    """A hash of both, since a reach may hold anything that a command does."""
    shown_reach: str = ""


class BudgetUse(Struct, frozen=True, omit_defaults=True):
    """How a budget stood when a call did not fit in it. Its numbers are exact, and so are text."""

    period: int
    limit: str
    used: str = "0"
    amount: str | None = None
    """None where calls are counted."""
    per: str = ""
    unreadable: str | None = None
    """The argument that it could not count by."""


class Origin(TypedDict, total=False):
    """Where a request comes from, in the caller's words."""

    host: str
    project: str
    branch: str
    subagent: str
    task: str
    """The start of the user's prompt."""


class Header(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """Which request it is, and how it stands."""

    id: str
    agent_id: str
    agent: str
    tool: str
    digest: str
    risk_level: Risk
    created_at: int
    deadline_at: int
    status: Status
    kind: Kind = "call"
    code: str | None = None
    size: int = 0
    """The length of its stored arguments and context."""
    salt: str = ""
    """Keeps readers of the log from testing guesses at a secret. Masking drops it, and format 1 had none."""


class Claims(Header, frozen=True, kw_only=True):
    """What the caller said. `protocol.requests.Ask` explains each."""

    session_id: str | None = None
    cwd: str | None = None
    confidence: float | None = None
    claimed_risk: Risk | None = None
    on_behalf_of: str | None = None
    accept_edits: bool = False
    has_rollback: bool | None = None
    forwarded: bool = False
    lifts: str | None = None
    project: str | None = None
    hides_arguments: bool = False
    will_report: bool = False
    keyed: bool = False
    caller_checks_files: bool = field(default=False, name="caller_looks")
    """Whether its files are not the ones that the service sees."""
    fingerprint: str = ""
    """A hash of the whole submission, which a rerun with the same key must match."""


class Terms(Claims, frozen=True, kw_only=True):
    """What the policy and the past said."""

    policy_version: str = ""
    entry: str = ""
    why: str | None = None
    effect: str | None = None
    """None for a call that an entry allowed, where no preset is on."""
    does: str | None = None
    """The effect in words."""
    secret_file: bool = False
    tightened: str | None = None
    """What made it ask although the policy might have let it run."""
    budget: BudgetUse | None = None
    use_within: int | None = None
    """How long its approval lasts, if the policy says."""
    quorums: tuple[Quorum, ...] = ()
    second_factor: bool = False
    """Whether each yes takes an authenticator's code."""
    approves_on_timeout: bool = False
    grant_scopes: tuple[str, ...] = ()
    """The most useful first, which the card itself offers."""
    grant_prefix: tuple[str, ...] = ()
    grant_permits: tuple[Permit, ...] = ()
    subject: str | None = None
    """What makes two calls the same to a person. Rejections and standing denials are found by it."""
    rejected_before: int | None = None
    unreported_since: int | None = None
    """When the same call started, if it has not reported how it ended."""
    unasked_from: int | None = None
    """The lowest autonomy level at which it would not have asked."""


class Schedule(Terms, frozen=True, kw_only=True):
    """When its card is sent, and when its timers are due."""

    carded: bool = False
    """Whether the outbox holds its card for any chat."""
    show_at: int | None = None
    remind_at: int | None = None
    abandon_at: int | None = None
    shift_ends_at: int | None = None
    """When someone on whom it counts goes off duty."""
    escalated_early: tuple[str, ...] = ()
    """The quorums that too few were on duty for."""
    alarmed_at: int = 0


class Resolution(Schedule, frozen=True, kw_only=True):
    """Who or what ended the waiting."""

    votes: tuple[Vote, ...] = ()
    cause: str | None = None
    approver: str | None = None
    note: str | None = None
    answer: str | None = None
    replaces: str | None = None
    replaced_by: str | None = None
    decided_at: int | None = None


class Execution(Resolution, frozen=True, kw_only=True):
    """What became of the approval, and of the call."""

    expires_at: int | None = None
    """Until when an approval can be consumed."""
    voided: str | None = None
    """Why an approval can no longer be consumed."""
    withdrawn_by: str | None = None
    withdrawal_note: str | None = None
    consumed_at: int | None = None
    consume_key: str | None = None
    ran_locally: bool = False
    """Whether someone let it run at its host's own prompt, whatever became of the card."""
    outcome: Outcome | None = None
    outcome_note: str | None = None
    rollback: Rollback | None = None
    reported_at: int | None = None
