"""What the operations on grants, levels, pauses and delegation take and give."""

import unicodedata

from msgspec import Struct

from nodgate.core.grants import Scope
from nodgate.core.track_record import Agent
from nodgate.protocol.wire import Duration, Input, Name, Ref


class NewGrant(Ref, frozen=True):
    scope: Scope
    duration: Duration | None = None
    """Without one, an allowance holds for the request's session, and a denial until it is revoked."""


class SetLevel(Input, frozen=True):
    level: int | Name
    """`default` has the agent follow the default."""
    agent: Name | None = None
    """Without one, the default is set."""


class Pause(Input, frozen=True):
    duration: Duration | None = None
    """Text needs a unit."""


class Resume(Input, frozen=True):
    hold: Name | None = None
    """That of `status`. If the pause or stop has changed since, nothing is lifted."""


def is_bare_number(text: str) -> bool:
    return unicodedata.normalize("NFKC", text).strip().replace(".", "", 1).isdecimal()


def typed_pause(typed: str) -> str | None:
    """Whoever types a bare 30 means minutes, and must not be left unguarded after half a minute."""
    return f"{typed}m" if is_bare_number(typed) else typed or None


class Delegate(Input, frozen=True):
    to: Name | None = None
    """Without one, the vote is taken back."""
    duration: Duration = 3600


class Controls(Struct, frozen=True, omit_defaults=True):
    stopped: bool = False
    paused: bool = False
    paused_until: int | None = None
    restored: bool = False
    """Whether the pause follows a restore, and people are yet to be told."""
    resumes: int = 0
    """Tells one pause or stop from the next."""
    level: int | None = None
    """The default that a person set in place of the config's, until the config's changes."""
    level_in_config: int | None = None

    def is_paused(self, now: int) -> bool:
        return self.paused and (self.paused_until is None or now < self.paused_until)

    @property
    def hold(self) -> str:
        """Names the pause or stop as it stands, so that nobody lifts one that they have not seen."""
        return f"{self.resumes}-{self.stopped:d}{self.paused:d}-{self.paused_until or 0}"

    def default_level(self, configured: int) -> int:
        return self.level if self.level and self.level_in_config == configured else configured


class Levels(Struct):
    default: int
    agents: list[Agent]
    """Each one's `record.level` is the level that holds for it."""
    configured: int
    """The config's, which `default` is unless a person has set another."""
