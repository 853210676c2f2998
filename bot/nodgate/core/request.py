"""A request, and the terms on which it is decided."""

from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from nodgate.text import jsonvalue
from nodgate.text.excerpt import excerpt

Risk = Literal["low", "medium", "high", "critical"]
Kind = Literal["call", "question", "promotion", "identity", "control"]
Status = Literal["pending", "approved", "denied", "expired", "cancelled"]
Outcome = Literal["succeeded", "failed", "finished"]
"""`finished` is for a call that has ended, of which nobody can tell whether it worked."""
Rollback = Literal["succeeded", "failed"]

RISKS: tuple[Risk, ...] = ("low", "medium", "high", "critical")
RISK_RANK = {risk: rank for rank, risk in enumerate(RISKS)}
RISK_NAMES: dict[str, Risk] = {
    **{risk: risk for risk in RISKS},
    "safe": "low",
    "moderate": "medium",
    "dangerous": "high",
}


def highest(*risks: Risk) -> Risk:
    return max(risks, key=RISK_RANK.__getitem__)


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


class Request(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """All about a request but what the agent wrote at length, which is in `Detail`."""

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

    # What the caller said.
    session_id: str | None = None
    cwd: str | None = None
    confidence: float | None = None
    claimed_risk: Risk | None = None
    on_behalf_of: str | None = None
    accept_edits: bool = False
    has_rollback: bool | None = None
    lifts: str | None = None
    project: str | None = None
    hides_arguments: bool = False
    will_report: bool = False
    keyed: bool = False
    caller_looks: bool = False
    """Whether its files are other ones than the service sees."""
    fingerprint: str = ""
    """A hash of the whole submission, which a rerun with the same key must match."""

    # What the policy said.
    policy_version: str = ""
    entry: str = ""
    why: str | None = None
    secret_file: bool = False
    tightened: str | None = None
    """What made it ask although the policy might have let it run."""
    quorums: tuple[Quorum, ...] = ()
    approves_on_timeout: bool = False
    grant_scopes: tuple[str, ...] = ()
    grant_prefix: tuple[str, ...] = ()
    subject: str | None = None
    """What makes two calls the same to a person. Rejections and standing denials are found by it."""
    rejected_before: int | None = None
    unreported_since: int | None = None
    """When the same call started, if it has not told how it ended."""
    unasked_from: int | None = None
    """The lowest autonomy level at which it would not have asked."""

    # Delivery and timers.
    carded: bool = False
    """Whether the outbox holds copies of its card."""
    show_at: int | None = None
    remind_at: int | None = None
    abandon_at: int | None = None
    alarmed_at: int = 0

    # What happened.
    votes: tuple[Vote, ...] = ()
    cause: str | None = None
    approver: str | None = None
    note: str | None = None
    answer: str | None = None
    replaces: str | None = None
    replaced_by: str | None = None
    decided_at: int | None = None
    expires_at: int | None = None
    """Until when an approval can be consumed."""
    voided: str | None = None
    """Why an approval can no longer be consumed."""
    consumed_at: int | None = None
    consume_key: str | None = None
    ran_locally: bool = False
    """Whether someone let it run at its host's own prompt, whatever became of the card."""
    outcome: Outcome | None = None
    outcome_note: str | None = None
    rollback: Rollback | None = None
    reported_at: int | None = None
    restored: bool = False
    """Whether it was waiting in a backup that was restored, and so may have run since."""
    masked: bool = False
    """Whether its secrets have left the store. Each mask in its arguments and context is then our own."""

    @property
    def name(self) -> str:
        """What people call it. Only one that went to a person has a code."""
        return self.code or self.id

    @property
    def needs_confirmation(self) -> bool:
        """Whether a yes takes a second step, given after its whole card."""
        return self.risk_level == "critical"

    @property
    def needs_card(self) -> bool:
        """Whether there is more to weigh than a line of a list can show, however short the call."""
        warned = self.why or self.rejected_before or self.unreported_since or self.restored
        return self.kind != "call" or self.needs_confirmation or bool(warned)

    @property
    def unconsumed(self) -> bool:
        return self.expires_at is not None and self.consumed_at is None and self.voided is None

    @property
    def stage(self) -> str:
        """One word that tells apart all the ways in which a request stands or ends."""
        if self.ran_locally:
            return "ran_locally"
        if self.status != "approved":
            return self.status
        if self.kind == "question":
            return "answered"
        if self.rollback:
            return "rolled_back" if self.rollback == "succeeded" else "rollback_failed"
        if self.consumed_at is not None:
            return self.outcome or "started"
        return "never_ran" if self.voided else "approved"


class Detail(Request, frozen=True, kw_only=True):
    """A request with its arguments and context, exactly as sent."""

    arguments: dict[str, Any]
    reason: str | None = None
    context_summary: str | None = None
    context: dict[str, Any] | None = None
    echo: dict[str, Any] | None = None
    pruned: int | None = None
    """The number of the audit event that dropped all of the above."""

    @property
    def choices(self) -> list[str]:
        """The answers that a question offers."""
        return self.arguments.get("choices", []) if self.kind == "question" else []


def shortened(request: Detail) -> Detail:
    """Enough for a line or two. Never approve from it."""
    arguments, reason = excerpt(request.arguments, 200), excerpt(request.reason, 1)
    return replace(request, arguments=arguments, reason=reason, context=None, context_summary=None, echo=None)


_CAUSES = {
    "rule": "the policy forbids it",
    "standing_denial": "a person chose to always deny it",
    "stopped": "a person has stopped all calls",
    "handed_over": "its confidence is too low, so a person will take it over",
    "unreachable": "no approver can be reached",
    "policy_changed": "the policy has changed",
    "restored": "the service was restored from a backup, and it may have run before",
    "stale": "what it would change has changed meanwhile",
    "timeout": "nobody answered in time",
    "agent": "the agent withdrew it",
    "agent_removed": "the agent was removed",
    "abandoned": "nobody was waiting for it any more",
    "lapsed": "its approval was not used in time",
    "already_consumed": "its approval is already spent, so it has been run before",
}


def refusal(request: Request, cause: str | None = None) -> str:
    """Why a call may not run, in words that a model can act on."""
    cause = cause or request.voided or request.cause or request.status
    by_person = {
        "person": f"{request.approver} rejected it",
        "edited": f"{request.approver} wants it changed",
    }
    why = by_person.get(cause) or _CAUSES.get(cause, cause)
    detail = f" ({request.entry})" if cause == "rule" else ""
    note = request.note or (request.why if cause == "rule" else None)
    sentence = f"{request.tool} was not run: {why}{detail}."
    return f"{sentence} {note}" if note else sentence


def call_digest(agent_id: str, tool: str, arguments: object, cwd: str | None) -> str:
    """What an approval is bound to."""
    return jsonvalue.digest([agent_id, tool, arguments, cwd])
