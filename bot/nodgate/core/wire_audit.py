"""What an export of the audit log takes and gives."""

from typing import Any

from nodgate.core.audit import Event
from nodgate.core.wire import Count, Input


class Export(Input, frozen=True):
    after: Count = 0


class Exported(Event, frozen=True, omit_defaults=True):
    call: dict[str, Any] | None = None
    """On a `requested` event: the arguments, and the cwd, session and reason if given. Masked."""
