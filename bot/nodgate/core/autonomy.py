"""From a verdict to running, asking or denying: levels, grants, and what only tightens."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec import Struct

from nodgate.core.request import RISK_RANK, highest
from nodgate.core.request_fields import Risk, Status
from nodgate.core.verdict import Part, Verdict


class Level(NamedTuple):
    name: str
    runs: tuple[Risk, ...]
    confidence_bar: float


LEVELS = {
    1: Level("supervised", (), 1.0),
    2: Level("advisory", ("low",), 0.95),
    3: Level("assisted", ("low",), 0.85),
    4: Level("delegated", ("low", "medium"), 0.70),
    5: Level("autonomous", ("low", "medium"), 0.50),
}
_LEVEL_NAMES = {name: number for number, level in LEVELS.items() for name in (level.name, str(number))}


def level_number(value: object) -> int:
    """Read 4, "4" or "Delegated". Raises ValueError."""
    number = _LEVEL_NAMES.get(str(value).strip().lower())
    if number is None:
        raise ValueError("must be 1 to 5, or one of " + ", ".join(level.name for level in LEVELS.values()))
    return number


class Standing(Struct, frozen=True):
    """All that bears on a call besides the policy."""

    level: int = 3
    paused: bool = False
    stopped: bool = False
    denied: bool = False
    watching: bool = False
    over_budget: bool = False
    claimed_risk: Risk | None = None
    confidence: float | None = None


class Ruling(Struct, frozen=True):
    status: Status
    risk: Risk
    cause: str | None = None
    tightened: str | None = None
    grants: Sequence[str] = ()


BY_POLICY = ("rule", "level", "watching")
"""The causes of an approval that no person had a part in."""

FindGrants = Callable[[list[Part]], Sequence[str]]
"""The grants that together cover all these parts, or none."""


def rule(verdict: Verdict, standing: Standing, find_grants: FindGrants | None = None) -> Ruling:
    risk = highest(verdict.risk, standing.claimed_risk) if standing.claimed_risk else verdict.risk
    if denial := _denial(verdict, standing, risk):
        return Ruling("denied", risk, denial)

    asking = asking_parts(verdict, standing)
    tightened = _tightened(verdict, standing, risk)
    if not tightened:
        if not asking:
            return Ruling("approved", risk, "rule" if verdict.action == "allow" else "level")
        if verdict.grantable and find_grants and (grants := find_grants(asking)):
            return Ruling("approved", risk, "grant", grants=grants)
    if standing.watching and not standing.paused:
        return Ruling("approved", risk, "watching")
    return Ruling("pending", risk, tightened=tightened or ("budget" if standing.over_budget else None))


def asking_parts(verdict: Verdict, standing: Standing) -> list[Part]:
    runs = LEVELS[standing.level].runs
    return [
        part
        for part in verdict.parts
        if standing.over_budget or part.action == "ask" or (part.action == "level" and part.risk not in runs)
    ]


def _denial(verdict: Verdict, standing: Standing, risk: Risk) -> str | None:
    if verdict.action == "deny":
        return "rule"
    if standing.stopped:
        return "stopped"
    if standing.denied:
        return "standing_denial"
    confidence = standing.confidence
    if confidence is not None and (
        confidence < 0.5 or (confidence <= 0.7 and RISK_RANK[risk] >= RISK_RANK["high"])
    ):
        return "handed_over"
    return None


def _tightened(verdict: Verdict, standing: Standing, risk: Risk) -> str | None:
    level = LEVELS[standing.level]
    if standing.paused:
        return "paused"
    if not level.runs:
        return "supervised"
    if risk != verdict.risk and risk not in level.runs:
        return "claimed_risk"
    if standing.confidence is not None and standing.confidence < level.confidence_bar:
        return "confidence"
    return None
