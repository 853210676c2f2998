"""The writer's connection to PostgreSQL: one advisory lock orders the writes of all nodes."""

import math
import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from nodgate.store import schema
from nodgate.store.database import Again
from nodgate.store.postgres.session import SILENT_SECONDS, Outage, Session, StatementError
from nodgate.store.restores import HEAD, STAMP, Origin, Witness
from nodgate.store.transaction import Params, Row, Tx

IDLE_MS = 2500
"""How long a node that has frozen keeps the write lock."""

_LOCK_CLASS = int.from_bytes(b"nodg")
_LOCK_TIMED_OUT = "55P03"

_NOW = "CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS BIGINT)"
_SETUP = (
    f"SET idle_in_transaction_session_timeout = {IDLE_MS}",
    f"SET lock_timeout = {IDLE_MS + 500}",
    # Otherwise a crash could bring back a spent approval. A stricter setting stays.
    """SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'""",
)
_OWN_SCHEMA = "FROM pg_namespace WHERE nspname = current_schema()"
# A standby that takes over, and a recovery to a point in time, begin a new timeline.
_SERVER = """(SELECT system_identifier FROM pg_control_system())
    || '/' || SUBSTR(pg_walfile_name(pg_current_wal_lsn()), 1, 8)"""
_WHERE_WE_ARE = f"SELECT CAST(oid AS INTEGER), current_setting('server_encoding'), {_SERVER} {_OWN_SCHEMA}"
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


class _Repeatable(Outage, Again):
    pass


@lru_cache(1024)
def _gives_rows(sql: str) -> bool:
    words = sql.upper().split()
    return words[0] not in ("INSERT", "UPDATE", "DELETE") or "RETURNING" in words


class Connection:
    """A statement that gives no rows travels with the next one that does, which halves the round trips.

    Its failure then meets another write. So after any failure before the commit, the transaction is run
    once more, waiting for each statement.
    """

    def __init__(self, options: Mapping[str, Any], skew: Callable[[], int]) -> None:
        self.name = secrets.token_hex(8)
        self._options = options
        self._skew = skew
        self._session: Session | None = None
        self._careful = False
        self._failed = False
        self._schema = 0
        self._server = ""
        self._origin = Origin(None, False, 0)
        self._was_stamped = False
        self._epoch = 0.0

    @property
    def channel(self) -> str:
        """Like the lock, it belongs to the schema, so that deployments can share a database."""
        return f"nodgate_{abs(self._schema)}"

    def now(self) -> int:
        """The database's time at the last transaction, and what has passed since."""
        return int(self._epoch + time.monotonic() * 1000) + self._skew()

    def _connected(self) -> Session:
        if self._session is None:
            self._session = Session(self._options, *_SETUP)
            [(self._schema, encoding, self._server)] = self._session.run(_WHERE_WE_ARE) or [(0, "", "")]
            if encoding != "UTF8":
                self.close()
                raise Outage(
                    f"its encoding is {encoding}; create it with ENCODING 'UTF8'"
                    if encoding
                    else "the search_path names no schema that this user may use"
                )
        return self._session

    def begin(self) -> int:
        self._connected()  # A second try at connecting would only make callers wait twice as long.
        try:
            now, version, schema_now, stamp, matches, head = self._lock(_BEGIN)
        except Outage as outage:
            raise self._once_more(outage) from None
        if schema_now != self._schema:  # The lock belongs to the schema, so this one keeps no other node out.
            self.close()
            raise self._once_more(Outage("its schema was made anew"))
        self._origin = Origin(stamp, bool(matches), head)
        self._was_stamped |= bool(matches)
        # Another node may have been upgraded, and this one would drop what it does not know.
        schema.require_known(version)
        return int(now + self._skew())

    def origin(self, witness: Witness) -> Origin:
        return self._origin

    def stamp(self, witness: Witness | None = None) -> str:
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
        session, self._failed = self._connected(), False
        try:
            # At any stricter level the snapshot would date from before the wait for the lock.
            session.send("BEGIN ISOLATION LEVEL READ COMMITTED", {})
            session.send(f"SELECT pg_advisory_xact_lock({_LOCK_CLASS}, {self._schema})", {})
            [row] = session.run(then, server=self._server)
        except Outage as outage:
            self.close()
            if outage.sqlstate == _LOCK_TIMED_OUT:
                self._connected().run(_EVICT, schema=self._schema)
            raise
        self._epoch = row[0] - time.monotonic() * 1000
        return row

    def begin_at_length(self) -> None:
        """Begin with the tables up to date, for work that may take long. End with `finish`."""
        while True:
            try:
                self._lock(f"SELECT {_NOW}")
                break
            except Outage as outage:
                if outage.sqlstate != _LOCK_TIMED_OUT:  # Another node's migration is worth the wait.
                    raise
        self._careful = True
        self._connected().patience = math.inf
        self.run("SET LOCAL idle_in_transaction_session_timeout = 0", {})
        # IDs are compared byte by byte, as in SQLite, whatever the database's locale is.
        schema.migrate(self, row_number_key="BIGINT PRIMARY KEY", text='TEXT COLLATE "C"')
        self._careful = False

    def finish(self) -> None:
        self.run("COMMIT", {})
        self._connected().patience = SILENT_SECONDS

    def run(self, sql: str, params: Params) -> list[Row]:
        session = self._session
        if session is None or self._failed:
            raise Outage("the transaction has failed")
        try:
            session.send(sql, params)
            return session.results()[-1] if self._careful or _gives_rows(sql) else []
        except Outage as outage:
            self.close()
            raise self._once_more(outage) from None
        except StatementError as error:
            self._failed = True
            raise (error if self._careful else self._once_more(error)) from None

    def _once_more(self, cause: Exception) -> Outage:
        self._careful = not self._careful
        return _Repeatable(cause) if self._careful else Outage(cause)

    def insert(self, table: str, rows: Sequence[Row]) -> None:
        names = [f"c{column}" for column in range(len(rows[0]) if rows else 0)]
        sql = f"INSERT INTO {table} VALUES (:{', :'.join(names)})"
        for row in rows:
            self.run(sql, dict(zip(names, row, strict=True)))

    def commit(self, tx: Tx) -> None:
        session = self._session
        if session is None or self._failed:
            raise Outage("the transaction has failed")
        try:
            if tx.events or tx.posted:
                session.send(f"NOTIFY {self.channel}, '{self.name}'", {})
            session.run("COMMIT")
        except StatementError as error:
            raise self._once_more(error) from None
        except Outage as outage:
            self._careful = False
            self.close()
            raise Outage(f"{outage}. The write may have been made all the same") from None
        self._careful = False

    def rollback(self) -> None:
        try:
            if self._session is not None:
                with suppress(StatementError):
                    self._session.results()
                self._session.run("ROLLBACK")
        except Outage:
            self.close()

    def close(self) -> None:
        session, self._session = self._session, None
        if session is not None:
            session.close()
