"""The live sessions of coding agents."""

from typing import Literal

from msgspec import Struct

from nodgate.core.request_fields import Origin

Activity = Literal["working", "background", "blocked", "stopped", "failed"]


class Session(Struct):
    agent: str
    origin: Origin
    activity: Activity
    since: int
    waits_for: list[str]
    """The codes of its requests that wait."""


class Sessions(Struct):
    away: bool
    """Whether anybody counts as away from an agent's desk."""
    sessions: list[Session]
    """The latest first."""
