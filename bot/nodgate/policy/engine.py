"""Judges a call by the entries that match it."""

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from nodgate.core import jsonvalue
from nodgate.core.request import Quorum, Risk, highest
from nodgate.core.verdict import ACTION_RANK, Action, Budget, Part, Verdict
from nodgate.policy import presets
from nodgate.policy.entries import Entry, PolicySettings, Rule

_ACTIONS: dict[str | None, Action] = {
    "auto_approve": "allow",
    None: "level",
    "require_approval": "ask",
    "always_deny": "deny",
}


class Policy:
    def __init__(self, settings: PolicySettings, *, base: Path, own_paths: Sequence[Path] = ()) -> None:
        """`base` is what relative paths start from; `own_paths` are the service's config, state and token."""
        self.settings = settings
        self.version = jsonvalue.digest(settings.model_dump(include=set(PolicySettings.model_fields)))[:16]

    def warnings(self) -> list[str]:
        return []

    def judge(self, tool: str, arguments: Mapping[str, Any], *, agent: str, cwd: str | None) -> Verdict:
        settings = self.settings
        line = str(arguments.get("command", ""))
        words = tuple(line.split()) if re.fullmatch(r"[\w ./=:-]+", line) else None
        shipped = [Rule(**rule) for name in settings.presets for rule in presets.read(name)["rules"]]
        layers: list[dict[str, Entry]] = [
            {
                f'rules."{rule.name}"': rule
                for rule in (*settings.rules, *shipped)
                if any(fnmatchcase(tool, pattern) for pattern in rule.tools)
                and (
                    rule.policy != "auto_approve"
                    if rule.paths or rule.when or (rule.commands and not words)
                    else not rule.commands or any(f"{line} ".startswith(f"{c} ") for c in rule.commands)
                )
            },
            {f'tools."{tool}"': settings.tools[tool]} if tool in settings.tools else {},
            {f'patterns."{p}"': e for p, e in sorted(settings.patterns.items()) if fnmatchcase(tool, p)},
        ]
        matches = {name: entry for layer in layers for name, entry in layer.items()}

        def said(field: str) -> list[Any]:
            """The values of the most specific layer that has any."""
            values = ([getattr(entry, field) for entry in layer.values()] for layer in layers)
            return next(filter(None, ([v for v in layer if v is not None] for layer in values)), [])

        name, action = "default_policy", _ACTIONS[settings.default_policy]
        for layer in reversed(layers):
            if deciding := [(n, _ACTIONS[e.policy]) for n, e in layer.items() if e.policy or e.risk_level]:
                name, action = max(deciding, key=lambda pair: ACTION_RANK[pair[1]])
        risk: Risk = highest(*said("risk_level") or ["medium"])
        if action == "allow":
            risk = (matches[name].risk_level if name in matches else None) or "low"

        named = {entry.chain for entry in matches.values()} | {tool}
        chains = {key: settings.chains[key] for key in sorted(named & settings.chains.keys(), key=str) if key}
        if chains and action != "deny":
            action = "ask"
        for other, entry in matches.items():
            if entry.risk_level == "critical":
                risk = "critical"
                name, action = (name, action) if action == "deny" else (other, "ask")
            if entry.policy == "always_deny":
                name, action = other, "deny"

        quorums = [
            Quorum(
                key,
                c.approvers,
                c.required_approvals,
                True,
                c.any_can_reject,
                c.escalate_after,
                c.escalate_to,
            )
            for key, c in chains.items()
        ] + [
            Quorum(key, e.approvers, escalate_after=e.escalate_after, escalate_to=e.escalate_to)
            for key, e in matches.items()
            if e.approvers
        ]
        mild = risk in ("low", "medium") and not chains
        decider = matches.get(name, Entry())
        return Verdict(
            action=action,
            risk=risk,
            entry=name,
            parts=(Part(action, risk, words, bool(words)),),
            timeout=min([c.timeout for c in chains.values() if c.timeout] or said("timeout"), default=None),
            approves_on_timeout=mild and "deny" not in (said("on_timeout") or [settings.on_timeout]),
            quorums=tuple(quorums),
            grantable=not chains and risk != "critical" and all(said("allow_grants") or [mild]),
            notify=any(said("notify")),
            budgets=(Budget(name, decider.budget.calls, decider.budget.period),) if decider.budget else (),
            why=decider.why,
            overridden=tuple(other for other in matches if other != name),
        )
