"""The answer of a lookup."""

from collections.abc import Iterable
from typing import NamedTuple

from nodgate.core.effects import STRENGTH, Effect

EXACT = ("",)
"""The reach of a grant that covers only the very same call."""


class Described(NamedTuple):
    effect: Effect
    reach: tuple[str, ...]
    """What a grant covers besides the effect and the project. Reaches compare whole, never by prefix."""
    label: str | None
    critical: bool = False


UNKNOWN = Described("unknown", EXACT, None)


def strength(described: Described) -> tuple[bool, int]:
    return described.critical, STRENGTH[described.effect]


def strongest(found: Iterable[Described | None]) -> Described | None:
    """Of equals, the first."""
    return max(filter(None, found), key=strength, default=None)
