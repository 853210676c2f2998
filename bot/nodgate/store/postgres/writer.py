"""The writer's connection to PostgreSQL: one advisory lock orders the writes of all nodes."""

import math
import re
import secrets
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import islice

from nodgate.errors import NodgateError
from nodgate.store import schema
from nodgate.store.postgres.session import Outage, Session, StatementError, connection_options
from nodgate.store.restores import HEAD, STAMP, Origin, RestoreCheck
from nodgate.store.transaction import Params, Row, Tx
from nodgate.store.writer import Retry

IDLE_MS = 2500
"""How long a node that has frozen keeps the write lock."""

_ROWS_PER_INSERT = 16
_LOCK_CLASS = int.from_bytes(b"nodg")
_LOCK_TIMED_OUT = "55P03"

_NOW = "CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS BIGINT)"
_SETUP = (
    f"SET idle_in_transaction_session_timeout = {IDLE_MS}",
    f"SET lock_timeout = {IDLE_MS + 500}",
    # Otherwise a crash could bring back a consumed approval. A stricter setting stays.
    """SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'""",
)
_OWN_SCHEMA = "FROM pg_namespace WHERE nspname = current_schema()"
# A standby that takes over, and a recovery to a point in time, begin a new timeline.
_SERVER = """(SELECT system_identifier FROM pg_control_system())
    || '/' || SUBSTR(pg_walfile_name(pg_current_wal_lsn()), 1, 8)"""
_LOCATION = f"SELECT CAST(oid AS INTEGER), current_setting('server_encoding'), {_SERVER} {_OWN_SCHEMA}"
# A restore writes the stamp's row anew, in another transaction than the one that it names. VACUUM keeps both.
_TRUE_STAMP = """'"' || :server || '/' || CAST(to_regclass('requests') AS OID) || '/' || xmin || '"'"""
_BEGIN = f"""SELECT {_NOW}, ({schema.VERSION}), (SELECT CAST(oid AS INTEGER) {_OWN_SCHEMA}),
    (SELECT state {STAMP}), (SELECT state = {_TRUE_STAMP} {STAMP}), ({HEAD})"""
# A restore loads one table after another, and makes each one's key after its rows.
_PROGRESS = f"""SELECT ({schema.VERSION}), EXISTS (SELECT 1 FROM facts), EXISTS (SELECT 1 FROM arguments),
    EXISTS (SELECT 1 FROM requests), EXISTS (SELECT 1 FROM events WHERE type = 'requested')"""
_HAS_KEY = "SELECT 1 FROM pg_constraint WHERE contype = 'p' AND conrelid = to_regclass(:name)"
# The idle timeout misses a node that froze halfway through sending or receiving.
_EVICT = f"""SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND datname = current_database() AND wait_event_type = 'Client'
    AND classid = {_LOCK_CLASS} AND CAST(objid AS INTEGER) = :schema
    AND GREATEST(query_start, state_change) < clock_timestamp() - INTERVAL '{IDLE_MS} ms'"""
_WRITE = re.compile(r"\s*(INSERT|UPDATE|DELETE)\b")


class _RetryableOutage(Outage, Retry):
    pass


class Connection:
    """A statement that gives no rows travels with the next one that does, which halves the round trips.

    Its failure then surfaces in another write. So after any failure before the commit, the transaction is
    retried once, waiting for each statement.
    """

    def __init__(self, url: str, skew: Callable[[], int]) -> None:
        self.name = secrets.token_hex(8)
        self.options = connection_options(url)
        self._skew = skew
        self._retrying = False
        self._was_stamped = False
        self._connect()

    def _connect(self) -> None:
        self._session = Session(self.options, *_SETUP)
        [(self._schema, encoding, self._server)] = self._session.run(_LOCATION, {}) or [(0, "", "")]
        if encoding != "UTF8":
            self.close()
            raise Outage(
                f"its encoding is {encoding}; create it with ENCODING 'UTF8'"
                if encoding
                else "the search_path names no schema that this user may use"
            )
        # Like the lock, the channel belongs to the schema, so that deployments can share a database.
        self.channel = f"nodgate_{abs(self._schema)}"

    def now(self) -> int:
        """The database's time at the last transaction, and what has passed since."""
        return int(self._epoch + time.monotonic() * 1000) + self._skew()

    def begin(self) -> int:
        if self._session.closed.is_set():
            self._connect()  # Not retried, since that would only make callers wait twice as long.
        try:
            now, version, schema_now, stamp, matches, head = self._lock(_BEGIN)
        except Outage as outage:
            raise self._retry_once(outage) from None
        if schema_now != self._schema:  # The lock belongs to the schema, so this one keeps no other node out.
            self.close()
            raise self._retry_once(Outage("its schema was made anew"))
        self._origin = Origin(stamp, bool(matches), head)
        self._was_stamped |= bool(matches)
        # Another node may have been upgraded, and this one would drop what it does not know.
        schema.require_known(version)
        return int(now + self._skew())

    def origin(self, witness: RestoreCheck) -> Origin:
        return self._origin

    def stamp(self, witness: RestoreCheck | None = None) -> str:
        [(version, has_facts, *has_requests)] = self.run(_PROGRESS, {})
        if (
            version != len(schema.MIGRATIONS)
            or len(set(has_requests)) > 1
            or (self._was_stamped and not has_facts)
            or not all(self.run(_HAS_KEY, {"name": table}) for table in schema.tables())
        ):
            raise Outage("it is only partly restored")
        self.run(f"DELETE {STAMP}", {})
        self.run("INSERT INTO facts VALUES ('stamp', '', NULL)", {})
        stamping = f"UPDATE facts SET state = {_TRUE_STAMP} WHERE name = 'stamp' RETURNING state"
        return str(self.run(stamping, {"server": self._server})[0][0])

    def _lock(self, then: str) -> Row:
        """`then` gives one row, which begins with the time."""
        try:
            # At any stricter level the snapshot would date from before the wait for the lock.
            self._session.send("BEGIN ISOLATION LEVEL READ COMMITTED", {})
            self._session.send(f"SELECT pg_advisory_xact_lock({_LOCK_CLASS}, {self._schema})", {})
            [row] = self._session.run(then, {"server": self._server})
        except Outage as outage:
            if outage.sqlstate == _LOCK_TIMED_OUT:
                self._connect()
                self._session.run(_EVICT, {"schema": self._schema})
            raise
        self._epoch: float = row[0] - time.monotonic() * 1000
        return row

    def begin_migration(self) -> None:
        """Begin a transaction that has no time limit, and bring the tables up to date in it."""
        while True:
            try:
                self._lock(f"SELECT {_NOW}")
                break
            except Outage as outage:
                if outage.sqlstate != _LOCK_TIMED_OUT:  # Another node's migration is worth the wait.
                    raise
        self._session.timeout = math.inf
        self.run("SET LOCAL idle_in_transaction_session_timeout = 0", {})
        # IDs are compared byte by byte, as in SQLite, whatever the database's locale is.
        schema.migrate(self, row_number_key="BIGINT PRIMARY KEY", text='TEXT COLLATE "C"')

    def run(self, sql: str, params: Params) -> list[Row]:
        try:
            if self._retrying or not _WRITE.match(sql) or "RETURNING" in sql.upper():
                return self._session.run(sql, params)
            self._session.send(sql, params)
            return []
        except Outage as outage:
            raise self._retry_once(outage) from None
        except StatementError as error:
            raise (error if self._retrying else self._retry_once(error)) from None

    def _retry_once(self, cause: Exception) -> Outage:
        self._retrying = not self._retrying
        return _RetryableOutage(cause) if self._retrying else Outage(cause)

    def insert(self, table: str, rows: Iterable[Row]) -> None:
        rest = iter(rows)
        while chunk := list(islice(rest, _ROWS_PER_INSERT)):
            named = [{f"r{r}c{c}": value for c, value in enumerate(row)} for r, row in enumerate(chunk)]
            marks = ", ".join(f"(:{', :'.join(row)})" for row in named)
            self.run(f"INSERT INTO {table} VALUES {marks}", {k: v for row in named for k, v in row.items()})

    def commit(self, tx: Tx) -> None:
        try:
            if tx.events or tx.posted:
                self._session.send(f"NOTIFY {self.channel}, '{self.name}'", {})
            self._session.run("COMMIT", {})
        except StatementError as error:
            raise self._retry_once(error) from None
        except Outage as outage:
            self._retrying = False
            raise Outage(f"{outage}. The write may have been made all the same") from None
        self._retrying = False

    def rollback(self) -> None:
        with suppress(Outage, StatementError):  # The session is then closed, which rolls back too.
            self._session.run("ROLLBACK", {})

    def close(self) -> None:
        self._session.close()


@contextmanager
def migrated(url: str, skew: Callable[[], int] = lambda: 0) -> Iterator[Connection]:
    """One transaction, with the tables up to date. A later one reconnects, and has the usual time limits."""
    try:
        with closing(Connection(url, skew)) as connection:
            connection.begin_migration()
            yield connection
            connection.run("COMMIT", {})
    except (Outage, StatementError) as error:
        raise NodgateError("unavailable", f"The database cannot be used: {error}.") from None


def connect(url: str, skew: Callable[[], int]) -> Connection:
    with migrated(url, skew) as connection:
        return connection
