"""What a call does. The effect sets its risk, the card's words, and how far a grant from it reaches."""

from typing import Literal, get_args

from nodgate.core.request_fields import Risk

# Weakest first. `unknown` is above everything that can be granted broadly, and below every alarm.
Effect = Literal[
    "read",
    "edit",
    "run",
    "install",
    "fetch",
    "change",
    "unknown",
    "destroy",
    "publish",
    "privilege",
    "secret",
]
EFFECTS: tuple[Effect, ...] = get_args(Effect)
STRENGTH = {effect: rank for rank, effect in enumerate(EFFECTS)}
ALARMING: frozenset[Effect] = frozenset({"destroy", "publish", "privilege", "secret"})
"""No grant is made from these, and none covers them."""


def risk_of(effect: Effect, critical: bool = False) -> Risk:
    if effect in ALARMING:
        return "critical" if critical else "high"
    return "low" if effect in ("read", "edit", "fetch") else "medium"
