"""The policy as it is written in the config file."""

import os
import re
from contextlib import suppress
from decimal import Decimal
from functools import cache, lru_cache
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from nodgate.core.verdict import Budget
from nodgate.disk.names import fold
from nodgate.policy import effects
from nodgate.policy.commands import CommandPattern
from nodgate.policy.conditions import Condition
from nodgate.policy.paths import WORKSPACE
from nodgate.policy.presets import NAMES as PRESET_NAMES
from nodgate.policy.presets import entry_names, tables
from nodgate.policy.values import OneOrMany, RiskLevel, Seconds, Table, Timeout, Whole, Words, nearest, one_of
from nodgate.text import jsonvalue

T = TypeVar("T")

PolicyName = Annotated[
    Literal["auto_approve", "require_approval", "always_deny"],
    one_of("auto_approve", "require_approval", "always_deny"),
]
OnTimeout = Annotated[Literal["deny", "approve"], one_of("deny", "approve")]


# Left out while unset, so that an unnamed rule keeps the label under which its requests are stored.
_IF_SET = Field(exclude_if=lambda value: not value)
_ARGUMENT = re.compile(r"args(\.[\w-]+)+")


def _amount_path(path: str) -> str:
    if not _ARGUMENT.fullmatch(path := path.strip()):
        raise ValueError('must name one argument, such as "args.amount" or "args.payment.total"')
    return path


def _group_path(path: str) -> str:
    if (path := path.strip()) not in ("agent", "tool") and not _ARGUMENT.fullmatch(path):
        raise ValueError('must be "agent", "tool" or an argument such as "args.order", or a list of those')
    return path


def _limit(value: object) -> Decimal:
    with suppress(ArithmeticError):
        if 0 < (limit := Decimal(str(value))) < 10**30 and int(limit.as_tuple().exponent) > -30:
            return limit
    raise ValueError("must be a number above zero, such as 200 or 49.99")


class BudgetEntry(Table):
    calls: Annotated[Whole, Field(gt=0, le=10**9)] | None = None
    period: Seconds
    sum: Annotated[Annotated[str, AfterValidator(_amount_path)] | None, _IF_SET] = None
    limit: Annotated[Annotated[Decimal, BeforeValidator(_limit)] | None, _IF_SET] = None
    per: Annotated[tuple[Annotated[str, AfterValidator(_group_path)], ...], OneOrMany, _IF_SET] = ()

    @model_validator(mode="after")
    def _limits_something(self) -> Self:
        if (self.sum is None) != (self.limit is None) or not (self.calls or self.sum):
            raise ValueError('needs calls = 10, or both sum = "args.amount" and limit = 200')
        return self

    def budgets(self, entry: str) -> list[Budget]:
        limits = ((self.calls, None), (self.limit, self.sum))
        return [Budget(entry, limit, self.period, path, self.per) for limit, path in limits if limit]


class Escalating(Table):
    approvers: Words = ()
    escalate_after: Timeout | None = None
    escalate_to: Words = ()
    second_factor: Annotated[bool, _IF_SET] = False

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
    use_within: Annotated[Timeout | None, _IF_SET] = None
    on_timeout: OnTimeout | None = None
    notify: bool | None = None
    allow_grants: bool | None = None
    chain: str | None = None
    budget: BudgetEntry | None = None
    why: str | None = None

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        serious = f'risk_level "{self.risk_level}"' if self.risk_level in ("high", "critical") else None
        serious = serious or ("a chain" if self.chain else "second_factor" if self.second_factor else None)
        if serious and self.policy == "auto_approve":
            raise ValueError(f'"auto_approve" contradicts {serious}, which always asks; remove one of them')
        if serious and self.on_timeout == "approve":
            raise ValueError(f'on_timeout = "approve" never holds for {serious}; remove one of them')
        if self.allow_grants and (self.chain or self.risk_level == "critical"):
            raise ValueError("no grant covers critical risk or a chain; remove allow_grants")
        if self.allow_grants and self.second_factor:
            raise ValueError("no grant covers second_factor; remove allow_grants")
        if self.budget and self.policy != "auto_approve":
            raise ValueError('a budget limits what runs unasked; add policy = "auto_approve" or remove it')
        return self

    @property
    def always_asks(self) -> bool:
        return bool(self.chain) or self.second_factor or self.risk_level == "critical"

    @property
    def lets_run(self) -> bool:
        """Whether a call may run unasked because of it."""
        mild = self.risk_level in ("low", "medium") and not self.always_asks
        return self.policy == "auto_approve" or (self.policy is None and mild)


# Checked as the file is read, and used again when the policy is built.
command_pattern = lru_cache(4096)(CommandPattern)
condition = lru_cache(4096)(Condition)


def _command(text: str) -> str:
    return command_pattern(text.strip()).written


def _condition(text: str) -> str:
    condition(text)
    return text


def _path(text: str) -> str:
    path = text.strip().removeprefix("!")
    rest = path.removeprefix(WORKSPACE)
    if not path or "\0" in path:
        raise ValueError("must be a path or a glob")
    if re.search(r"\{\w*\}|\$[A-Z{]|%\w+%", rest) or (rest != path and rest[:1] not in ("", "/", os.sep)):
        raise ValueError(
            f'"{text}" may start with {WORKSPACE}/ or ~/, and has no other placeholder or variable'
        )
    if "\\" in path and os.sep == "/":
        raise ValueError("must have / between folders")
    return text.strip()


def _not_secret(text: str) -> str:
    if not ((path := _path(text)).startswith((WORKSPACE, "**/", "~/")) or os.path.isabs(path)):
        raise ValueError(f'"{text}" must start with **/ for any folder, or with {WORKSPACE}/, ~/ or /')
    if not path.removeprefix(WORKSPACE).strip("*/~"):
        raise ValueError(f'"{text}" takes in every file; for that, add "coding.secrets" to disable')
    return path


def _disabled(name: str) -> str:
    known = entry_names()
    if name not in known:
        hint = nearest(name, known) or "; `nodgate policy show` lists them"
        raise ValueError(f'no preset has an entry "{name}"{hint}')
    return name


def _folder(path: str) -> str:
    if not path.strip() or re.search(r"[*\0]|\$[A-Z{]|%\w+%", path):
        raise ValueError('must be a folder, such as "~/code", with no wildcard or variable')
    return path.strip()


def _effects(table: dict[str, Any]) -> dict[str, Any]:
    effects.check(table)
    return table


def _phrase(text: str) -> str:
    return re.sub(r"\s+", " ", fold(text))


Some = Annotated[tuple[T, ...], OneOrMany, Field(min_length=1)]
Examples = Annotated[
    tuple[Any, ...], BeforeValidator(lambda value: value if isinstance(value, list) else [value])
]


class Rule(Entry):
    name: str | None = None
    tools: Some[str] = ("*",)
    commands: Some[Annotated[str, AfterValidator(_command)]] = ()
    paths: Some[Annotated[str, AfterValidator(_path)]] = ()
    when: Annotated[str, AfterValidator(_condition)] | None = None
    mentions: Some[Annotated[str, AfterValidator(_phrase)]] = ()
    argument: Words = ()
    recursive: bool = True
    match: Examples = ()
    not_match: Examples = ()

    @property
    def label(self) -> str:
        """Without a name, something that does not depend on the rule's place in the file."""
        if self.name:
            return self.name
        about = (*self.commands, *self.paths, self.when or self.tools[0])[0]
        return f"{about[:40]} #{jsonvalue.digest(self.model_dump(mode='json'))[:6]}"

    @model_validator(mode="after")
    def _conditions_fit(self) -> Self:
        if self.argument and not (self.commands or self.paths):
            raise ValueError("argument says where commands or paths are found; add one of them")
        if self.commands and len(self.argument) > 1:
            raise ValueError("commands are read from one argument; name only one")
        if self.lets_run and self.mentions:
            raise ValueError("mentions only restricts, since any call can mention anything; use when")
        for text in self.commands:
            if self.lets_run and command_pattern(text).only_restricts:
                raise ValueError(
                    f'"{text}" cannot allow anything: commands are prefixes of whole words, so leave out '
                    "wildcards, and list each command of a pipeline by itself"
                )
        if self.when and condition(self.when).names_now and (self.match or self.not_match):
            raise ValueError("an example has no time, so it cannot check a rule that reads `now`; remove it")
        kinds = (str, dict) if self.commands or self.paths else dict
        if not all(isinstance(example, kinds) for example in (*self.match, *self.not_match)):
            raise ValueError(
                "an example is a command, a path, or a table of arguments such as { amount = 5 }"
            )
        return self


class PresetRule(Rule):
    inspect: Literal["credentials", "secrets", "started", "git-folder"] | None = None
    """The question for the disk that a file must pass, besides `paths`."""
    environment: Words = ()
    """Variables that may be set before its commands, to a word or a path in the working folder."""


class Chain(Escalating):
    approvers: Words
    required_approvals: Annotated[Whole, Field(ge=1)] = 1
    any_can_reject: bool = True
    timeout: Timeout | None = None
    use_within: Timeout | None = None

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
    presets: Annotated[tuple[Annotated[str, one_of(*PRESET_NAMES)], ...], OneOrMany] = ()
    disable: Annotated[tuple[Annotated[str, AfterValidator(_disabled)], ...], OneOrMany] = ()
    workspaces: Annotated[tuple[Annotated[str, AfterValidator(_folder)], ...], OneOrMany] = ()
    not_secret: Annotated[tuple[Annotated[str, AfterValidator(_not_secret)], ...], OneOrMany] = ()
    rules: tuple[Rule, ...] = ()
    tools: dict[str, Entry] = {}
    patterns: dict[str, Entry] = {}
    chains: dict[str, Chain] = {}
    effects: Annotated[dict[str, Any], AfterValidator(_effects)] = {}

    def entries(self) -> dict[str, Entry]:
        """Every entry that the user wrote, by its key under `security.approval`."""
        return {
            **{f'rules."{rule.label}"': rule for rule in self.rules},
            **{f'tools."{name}"': entry for name, entry in self.tools.items()},
            **{f'patterns."{name}"': entry for name, entry in self.patterns.items()},
        }


@cache
def preset_settings(name: str, language: str, not_secret: tuple[str, ...] = ()) -> PolicySettings:
    written = tables(name, language, not_secret)
    return PolicySettings.model_validate(
        written | {"rules": [PresetRule(**rule) for rule in written["rules"]]}
    )
