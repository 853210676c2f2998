"""What a write sees of the database."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

from nodgate.core.actor import Actor
from nodgate.core.history import audit
from nodgate.core.request import Request
from nodgate.text import jsonvalue

Row = tuple[Any, ...]
Params = Mapping[str, Any]

AUDIT_HEAD = "SELECT seq, hash FROM events ORDER BY seq DESC LIMIT 1"


class Connection(Protocol):
    """The writer's connection. SQL has `:name` parameters."""

    def begin(self) -> int:
        """Take the write lock, and return the time."""

    def run(self, sql: str, params: Params) -> list[Row]: ...
    def insert(self, table: str, rows: Sequence[Row]) -> None: ...
    def commit(self, tx: "Tx") -> None: ...
    def rollback(self) -> None: ...
    def close(self) -> None: ...


class Tx:
    """One transaction, which all the writes that were waiting share."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.now = connection.begin()
        self.writes = 0
        self.events: list[audit.Event] = []
        self.changed: dict[str, Request] = {}
        self.posted = False
        """Whether the outbox has new work."""
        self.revoked: list[str] = []
        """The hashes of the tokens that it ends, which are also kept where no restore reaches."""
        self.loaded: dict[Hashable, Any] = {}
        """Rows that many writes need, read once. They end with the transaction, so none goes stale."""
        self._head: Row | None = None
        self._deferred: dict[Hashable, Callable[[], object]] = {}

    def rows(self, sql: str, /, **params: Any) -> list[Row]:
        return self._connection.run(sql, params)

    def value(self, sql: str, /, **params: Any) -> Any:
        """The first column of the first row, or None."""
        rows = self._connection.run(sql, params)
        return rows[0][0] if rows else None

    def execute(self, sql: str, /, **params: Any) -> list[Row]:
        self.writes += 1
        return self._connection.run(sql, params)

    def defer(self, key: Hashable, write: Callable[[], object]) -> None:
        """Run a write once, just before the commit."""
        self.writes += 1
        self._deferred[key] = write

    @contextmanager
    def regardless(self) -> Iterator[None]:
        """What is written inside stands even if the operation is then refused."""
        writes = self.writes
        yield
        self.writes = writes

    def log(self, type: str, actor: Actor, request_id: str | None = None, /, **data: Any) -> None:
        """Add to the audit log. The caller masks what an agent or a person wrote."""
        self.writes += 1
        seq, previous = self._head or next(iter(self.rows(AUDIT_HEAD)), (0, audit.GENESIS))
        text = jsonvalue.dumps({name: value for name, value in data.items() if value is not None})
        fields = (seq + 1, self.now, type, actor.label, request_id, text)
        event = audit.Event(*fields, audit.link(previous, *fields))
        self.events.append(event)
        self._head = (event.seq, event.hash)

    def commit(self) -> None:
        while self._deferred:  # Emptied, since they refer back to the transaction and would keep it alive.
            self._deferred.popitem()[1]()
        rows = [(e.seq, e.at, e.type, e.actor, e.request_id, e.data, e.hash) for e in self.events]
        self._connection.insert("events", rows)
        self._connection.commit(self)
