"""From the entries that match to a verdict. Their order never matters."""

from collections.abc import Collection, Sequence
from typing import Any

from msgspec.structs import replace

from nodgate.core import tool_names
from nodgate.core.lifecycle import CONSUME_WITHIN
from nodgate.core.request import RISK_RANK, highest
from nodgate.core.request_fields import Quorum, Risk
from nodgate.core.verdict import ACTION_RANK, Action, Part, Verdict
from nodgate.policy.entries import PolicySettings
from nodgate.policy.rules import ACTIONS, BUILT_IN, Hit

DEFAULT = "default_policy"

_MILD = ("low", "medium")
_USUAL_USE = CONSUME_WITHIN / 1000


def _top(hits: Collection[Hit]) -> list[Hit]:
    layer = min((hit.matcher.layer for hit in hits), default=0)
    return [hit for hit in hits if hit.matcher.layer == layer]


def _saying(hits: Collection[Hit], field: str) -> list[Hit]:
    """Those of the most specific layer that sets the field."""
    return _top([hit for hit in hits if getattr(hit.matcher.entry, field) not in (None, ())])


def _said(hits: Collection[Hit], field: str, loosening: object = None) -> list[Any]:
    """A value that loosens counts only from an entry that matches exactly."""
    heard = [hit for hit in hits if hit.fit == "exact" or getattr(hit.matcher.entry, field) != loosening]
    return [getattr(hit.matcher.entry, field) for hit in _saying(heard, field)]


def _action(hit: Hit) -> Action:
    action = hit.matcher.action or "allow"
    return "ask" if action == "deny" and hit.fit == "unknown" else action


def _weight(hit: Hit) -> tuple[object, ...]:
    """Which of several entries is named as the cause."""
    matcher = hit.matcher
    risk = RISK_RANK[matcher.entry.risk_level or "medium"]
    strictness = ACTION_RANK[_action(hit)]
    return strictness, hit.fit != "unknown", risk, -matcher.layer, not matcher.preset, matcher.name


def _only_tightens(hit: Hit, settings: PolicySettings) -> bool:
    """Whether it adds to what other entries and the default say, and displaces nothing."""
    if hit.matcher.action == "deny":
        return hit.fit == "unknown"
    if hit.respelt and settings.default_policy == "always_deny":
        return True
    return hit.matcher.layer == BUILT_IN or (hit.matcher.lets_run and hit.fit != "exact")


def decide(matched: Collection[Hit], tool: str, settings: PolicySettings, unclear: str) -> Verdict:
    """The verdict on one part. `unclear` is the reason to give when a condition could not be evaluated."""
    users = [hit for hit in matched if not hit.matcher.preset]
    yields = ("allow", "level") if any(hit.matcher.action for hit in users) else ("allow",) if users else ()
    hits = [
        h for h in matched if not (h.matcher.preset and h.matcher.lets_run and h.matcher.action in yields)
    ]
    floors = [hit for hit in hits if _only_tightens(hit, settings)]
    layered = [hit for hit in hits if not _only_tightens(hit, settings)]

    deciding = _top([hit for hit in layered if hit.matcher.action])
    decider = max(deciding, key=_weight, default=None)
    action = _action(decider) if decider else ACTIONS[settings.default_policy]
    risk: Risk
    if action == "allow":
        risk = highest("low", *_said(deciding, "risk_level"))
    else:
        exact = [hit for hit in layered if hit.fit == "exact" or hit.matcher.entry.risk_level not in _MILD]
        risk = highest(*_said(layered, "risk_level") + _said(exact, "risk_level") or ["medium"])

    always = [h for h in layered if h.matcher.action == "deny" or h.matcher.entry.always_asks]
    for hit in sorted(floors + always, key=_weight):
        entry = hit.matcher.entry
        rank, own_rank = ACTION_RANK[action], ACTION_RANK[_action(hit)]
        raised = highest(risk, entry.risk_level or ("medium" if action == "allow" else risk))
        if own_rank > rank or (own_rank == rank and raised != risk):
            decider, action = hit, _action(hit)
        risk = raised

    folded = tool_names.folded(tool)
    own_chains = sorted(name for name in settings.chains if tool_names.folded(name) == folded)
    names = sorted({*own_chains, *(hit.matcher.entry.chain or "" for hit in hits)})
    chains = {name: settings.chains[name] for name in names if name in settings.chains}
    name = decider.matcher.name if decider else DEFAULT
    if chains and action != "deny" and (action != "ask" or not decider):
        name, decider, action = f'chains."{(own_chains or [tool])[0]}"', None, "ask"
        risk = highest(*_said(layered, "risk_level") or ["medium"])
    quorums = [
        Quorum(
            key, c.approvers, c.required_approvals, True, c.any_can_reject, c.escalate_after, c.escalate_to
        )
        for key, c in chains.items()
    ]
    # A rule that may not apply at all adds its approvers, and relieves nobody.
    sure = _saying([hit for hit in layered if hit.fit != "unknown"], "approvers")
    for hit in sure + _saying(layered, "approvers") + [h for h in floors if h.matcher.entry.approvers]:
        entry = hit.matcher.entry
        quorums.append(
            Quorum(hit.matcher.name, entry.approvers, 1, False, True, entry.escalate_after, entry.escalate_to)
        )

    second_factor = any(each.second_factor for each in (*chains.values(), *(h.matcher.entry for h in hits)))
    bounded = not (chains or second_factor) and not any(hit.matcher.action == "deny" for hit in hits)
    mild = risk in _MILD
    timeouts = [chain.timeout for chain in chains.values() if chain.timeout] or _said(layered, "timeout")
    # Only an entry that matches exactly makes an approval last longer.
    heard = [hit for hit in hits if hit.fit == "exact" or (hit.matcher.entry.use_within or 0) <= _USUAL_USE]
    lasts = [chain.use_within for chain in chains.values() if chain.use_within] + _said(heard, "use_within")
    on_timeout = _said(layered, "on_timeout", "approve") or [settings.on_timeout]
    on_timeout += [hit.matcher.entry.on_timeout for hit in floors]
    # An entry that sets no limit on money lifts none.
    limiting = _top([hit for hit in layered if hit.matcher.entry.budget and hit.matcher.entry.budget.sum])
    budgets = tuple(
        budget
        for hit in {hit.matcher.name: hit for hit in sorted(deciding + limiting, key=_weight)}.values()
        if hit.matcher.entry.budget and action in ("allow", "level")
        for budget in hit.matcher.entry.budget.budgets(hit.matcher.name)
    )
    # One tap on a grant would otherwise lift a limit on money.
    grants = _said(layered, "allow_grants", True) or [mild and not any(budget.sum for budget in budgets)]
    grants += [hit.matcher.entry.allow_grants is not False for hit in floors]
    return Verdict(
        action=action,
        risk=risk,
        entry=name,
        parts=(Part(action, risk),),
        timeout=min(timeouts, default=None),
        use_within=min(lasts, default=None),
        approves_on_timeout=bounded and mild and "deny" not in on_timeout,
        quorums=_in_order(quorums),
        second_factor=second_factor,
        grantable=bounded and risk != "critical" and all(grants),
        notify=any(_said(layered, "notify", False)) or any(hit.matcher.entry.notify for hit in floors),
        budgets=budgets,
        why=decider and (unclear if decider.fit == "unknown" else decider.matcher.entry.why),
        overridden=tuple(sorted({hit.matcher.name for hit in matched} - {name})),
        unclear=bool(decider and decider.fit == "unknown"),
    )


def _in_order(quorums: Collection[Quorum]) -> tuple[Quorum, ...]:
    return tuple(sorted(set(quorums), key=lambda quorum: (not quorum.chain, quorum.name)))


def strictest(verdicts: Sequence[Verdict], parts: tuple[Part, ...], usual_timeout: float) -> Verdict:
    """The verdict on a whole line, from the different verdicts on its commands."""
    if len(verdicts) == 1:
        return replace(verdicts[0], parts=parts)

    def weight(verdict: Verdict) -> tuple[object, ...]:
        holds = verdict.action == "ask" or (verdict.action == "level" and verdict.risk not in _MILD)
        rank = ACTION_RANK["ask" if holds else verdict.action]
        return rank, RISK_RANK[verdict.risk], not verdict.unclear, verdict.entry != DEFAULT

    first = max(verdicts, key=weight)
    asking = [verdict for verdict in verdicts if verdict.action != "allow"] or verdicts
    names = {name for verdict in verdicts for name in (verdict.entry, *verdict.overridden)}
    lasts = [verdict.use_within for verdict in asking]
    timeouts = [verdict.timeout for verdict in asking]
    return replace(
        first,
        action=max((verdict.action for verdict in verdicts), key=ACTION_RANK.__getitem__),
        risk=highest(*(verdict.risk for verdict in verdicts)),
        parts=parts,
        timeout=min(timeout or usual_timeout for timeout in timeouts) if any(timeouts) else None,
        use_within=min(each or _USUAL_USE for each in lasts) if any(lasts) else None,
        approves_on_timeout=all(verdict.approves_on_timeout for verdict in asking),
        quorums=_in_order({quorum for verdict in asking for quorum in verdict.quorums}),
        second_factor=any(verdict.second_factor for verdict in verdicts),
        grantable=all(verdict.grantable for verdict in asking),
        notify=any(verdict.notify for verdict in verdicts),
        budgets=tuple(dict.fromkeys(budget for verdict in verdicts for budget in verdict.budgets)),
        overridden=tuple(sorted(names - {first.entry, DEFAULT})),
    )
