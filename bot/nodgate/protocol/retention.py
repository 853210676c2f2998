"""What pruning takes and gives."""

from msgspec import Struct

from nodgate.protocol.wire import Duration, Input, Name


class Prune(Input, frozen=True):
    older_than: Duration | None = None
    """Default: `server.retention`."""
    after: Name | None = None
    dry_run: bool = False


class Pruned(Struct):
    """One batch of the history. Go on from `after` until it is None."""

    before: int
    after: str | None
    pruned: int = 0
    unfinished: int = 0
    """Made before that time and left, since they wait, are unconsumed or changed after it."""
    damaged: list[str] = []
    """The IDs of those left as evidence, since they are not what the audit log recorded."""
