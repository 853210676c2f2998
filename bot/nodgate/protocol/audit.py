"""What the operations on the audit log take and give."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from nodgate.core.history.audit import Event
from nodgate.protocol.wire import Count, Input, PageSize


class Events(Input, frozen=True):
    after: Count = 0
    limit: PageSize = 1000
    seconds: Annotated[float, Meta(ge=0, le=300)] = 0
    """How long to wait when there are none yet."""


class Verify(Input, frozen=True):
    after: Count = 0
    head: Annotated[str, Meta(pattern=r"^[0-9a-f]{16,64}$")] | None = None
    """An earlier head hash, or its start, to look for."""


class Verified(Struct):
    """One batch of the log. Go on from `seq` until `done`."""

    seq: int
    head: str
    total: int
    done: bool
    head_found: bool = False
    fault: str | None = None


class Export(Input, frozen=True):
    after: Count = 0


class Exported(Event, frozen=True, omit_defaults=True):
    call: dict[str, Any] | None = None
    """On a `requested` event: the arguments, and the cwd, session and reason if given. Masked."""
