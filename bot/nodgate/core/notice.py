"""A message to people, with nothing to decide."""

from enum import IntEnum
from typing import Any

from msgspec import Struct


class Priority(IntEnum):
    """The order of the outbox. Waiting cards go after replies, and edits of cards after control notices."""

    REPLY = 0
    CONTROL = 1
    AGENT = 2
    """What an agent says."""
    FOLDED = 3
    """What an agent can cause without end. A burst of it is counted rather than listed."""


class Notice(Struct, frozen=True, omit_defaults=True):
    kind: str
    """Its key under `notice` in the catalogues, or `reply`."""
    fields: dict[str, str | int] = {}
    request_id: str | None = None
    """The request that it is about."""
    reply: Any = None
    """The answer to a person's command, in the channel's own form."""
