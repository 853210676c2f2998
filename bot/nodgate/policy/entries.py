"""The policy as it is written in the config file."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from nodgate.policy.values import RiskLevel, Seconds, Table, Timeout, Whole, Words, one_of

PolicyName = Annotated[
    Literal["auto_approve", "require_approval", "always_deny"],
    one_of("auto_approve", "require_approval", "always_deny"),
]
OnTimeout = Annotated[Literal["deny", "approve"], one_of("deny", "approve")]


class BudgetEntry(Table):
    calls: Annotated[Whole, Field(gt=0, le=10**9)]
    period: Seconds


class Escalating(Table):
    approvers: Words = ()
    escalate_after: Timeout | None = None
    escalate_to: Words = ()

    @model_validator(mode="after")
    def _escalation_is_whole(self) -> Self:
        if (self.escalate_after is None) != (not self.escalate_to):
            raise ValueError("escalate_after and escalate_to go together; give both")
        if self.escalate_to and not self.approvers:
            raise ValueError("escalate_to needs approvers, since without them everyone is asked at once")
        return self


class Entry(Escalating):
    policy: PolicyName | None = None
    risk_level: RiskLevel | None = None
    timeout: Timeout | None = None
    on_timeout: OnTimeout | None = None
    notify: bool | None = None
    allow_grants: bool | None = None
    chain: str | None = None
    budget: BudgetEntry | None = None
    why: str | None = None

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        serious = f'risk_level "{self.risk_level}"' if self.risk_level in ("high", "critical") else None
        serious = serious or ("a chain" if self.chain else None)
        if serious and self.policy == "auto_approve":
            raise ValueError(f'"auto_approve" contradicts {serious}, which always asks; remove one of them')
        if serious and self.on_timeout == "approve":
            raise ValueError(f'on_timeout = "approve" never holds for {serious}; remove one of them')
        if self.allow_grants and (self.chain or self.risk_level == "critical"):
            raise ValueError("no grant covers critical risk or a chain; remove allow_grants")
        if self.budget and self.policy != "auto_approve":
            raise ValueError('a budget limits what runs unasked; add policy = "auto_approve" or remove it')
        return self


class Rule(Entry):
    name: str
    tools: Words = ("*",)
    commands: Words = ()
    paths: Words = ()
    when: str | None = None
    argument: Words = ()


class Chain(Escalating):
    approvers: Words
    required_approvals: Annotated[Whole, Field(ge=1)] = 1
    any_can_reject: bool = True
    timeout: Timeout | None = None

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        people = len(set(self.approvers))
        if self.required_approvals > people:
            raise ValueError(
                f"required_approvals is {self.required_approvals}, but approvers names {people}; "
                "lower it or name more people"
            )
        return self


class PolicySettings(Table):
    default_policy: PolicyName = "require_approval"
    timeout: Timeout = 300
    on_timeout: OnTimeout = "deny"
    presets: Words = ()
    disable: Words = ()
    workspaces: Words = ()
    rules: tuple[Rule, ...] = ()
    tools: dict[str, Entry] = {}
    patterns: dict[str, Entry] = {}
    chains: dict[str, Chain] = {}

    def entries(self) -> dict[str, Entry]:
        """Every entry that the user wrote, by its key under `security.approval`."""
        return {
            **{f'rules."{rule.name}"': rule for rule in self.rules},
            **{f'tools."{name}"': entry for name, entry in self.tools.items()},
            **{f'patterns."{name}"': entry for name, entry in self.patterns.items()},
        }
