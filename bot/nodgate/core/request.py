"""A request, and the terms on which it is decided."""

import unicodedata
from typing import Any

from msgspec.structs import replace

from nodgate.core.history import audit
from nodgate.core.request_fields import Execution, Origin, Risk
from nodgate.text import jsonvalue
from nodgate.text.excerpt import excerpt

RISKS: tuple[Risk, ...] = ("low", "medium", "high", "critical")
RISK_RANK = {risk: rank for rank, risk in enumerate(RISKS)}
RISK_NAMES: dict[str, Risk] = {
    **{risk: risk for risk in RISKS},
    "safe": "low",
    "moderate": "medium",
    "dangerous": "high",
}
STOP_QUESTION = "next_instruction"
"""The tool of a question that holds a stopped agent."""
HANDOVER = "handover"
"""The tool of a control request that lets the operator hand out an approver's credential."""


def highest(*risks: Risk) -> Risk:
    return max(risks, key=RISK_RANK.__getitem__)


class Request(Execution, frozen=True, kw_only=True):
    """All about a request but what the agent wrote at length, which is in `Detail`."""

    restored: bool = False
    """Whether it was waiting in a backup that was restored, and so may have run since."""
    masked: bool = False
    """Whether its secrets have left the store. Each mask in its arguments and context is then our own."""

    @property
    def name(self) -> str:
        """What people call it. Only one that went to a person has a code."""
        return self.code or self.id

    @property
    def logged_digest(self) -> str:
        """For those who are shown the call only masked."""
        return audit.salted(self.digest, self.salt)

    @property
    def holds_stop(self) -> bool:
        return self.kind == "question" and self.tool == STOP_QUESTION

    @property
    def is_handover(self) -> bool:
        return self.kind == "control" and self.tool == HANDOVER

    @property
    def takes_lent_votes(self) -> bool:
        return bool(self.quorums) and not (self.second_factor or self.is_handover)

    @property
    def needs_confirmation(self) -> bool:
        """Whether a yes takes a second step, given after its whole card."""
        return self.risk_level == "critical"

    @property
    def needs_card(self) -> bool:
        """Whether there is more to weigh than a line of a list can show, however short the call."""
        warned = self.why or self.rejected_before or self.unreported_since or self.restored
        terms = self.use_within or (self.budget and (self.budget.amount or self.budget.unreadable))
        return self.kind != "call" or self.needs_confirmation or self.second_factor or bool(warned or terms)

    @property
    def unconsumed(self) -> bool:
        return self.expires_at is not None and self.consumed_at is None and self.voided is None

    @property
    def is_live(self) -> bool:
        """Whether it may still let a call run."""
        return self.status == "pending" or self.unconsumed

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
    origin: Origin | None = None
    pruned: int | None = None
    """The number of the audit event that dropped all of the above."""

    @property
    def choices(self) -> list[str]:
        """The answers that a question offers."""
        return self.arguments.get("choices", []) if self.kind == "question" else []

    def answer_meant_by(self, typed: str) -> str:
        """A number picks that choice, unless it is a choice itself."""
        numbered = {str(number): choice for number, choice in enumerate(self.choices, 1)}
        known = numbered | {choice: choice for choice in self.choices}
        return known.get(typed) or known.get(unicodedata.normalize("NFKC", typed), typed)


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
    "outdated": "the policy no longer allows it at this time",
    "restored": "the service was restored from a backup, and it may have run before",
    "stale": "what it would change has changed meanwhile",
    "timeout": "nobody answered in time",
    "agent": "the agent withdrew it",
    "agent_removed": "the agent was removed",
    "abandoned": "nobody was waiting for it any more",
    "lapsed": "its approval was not used in time",
    "already_consumed": "its approval is already consumed, so it has been run before",
}


def refusal(request: Request, cause: str | None = None) -> str:
    """Why a call may not run, in words that a model can act on."""
    cause = cause or request.voided or request.cause or request.status
    by_person = {
        "person": f"{request.approver} rejected it",
        "edited": f"{request.approver} wants it changed",
        "withdrawn": f"{request.withdrawn_by} withdrew its approval",
    }
    why = by_person.get(cause) or _CAUSES.get(cause, cause)
    detail = f" ({request.entry})" if cause == "rule" else ""
    note = request.withdrawal_note if request.withdrawn_by else request.note
    note = note or (request.why if cause == "rule" else None)
    sentence = f"{request.tool} was not run: {why}{detail}."
    return f"{sentence} {note}" if note else sentence


def call_digest(agent_id: str, tool: str, arguments: object, cwd: str | None) -> str:
    """What an approval is bound to."""
    return jsonvalue.digest([agent_id, tool, arguments, cwd])
