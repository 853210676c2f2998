"""One psycopg connection in pipeline mode: statements go out without waiting for each reply."""

import math
import re
import socket
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from nodgate.errors import ConfigError
from nodgate.store.postgres import dialect
from nodgate.store.transaction import Params, Row

TIMEOUT_SECONDS = 10.0
_TICK_SECONDS = 0.5

_DEFAULTS = {
    "application_name": "nodgate",
    "connect_timeout": "3",
    "target_session_attrs": "read-write",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "3",
}
# A prepared plan may date from when its table was empty, and every query here has an index to follow.
_SETTINGS = """SELECT set_config('enable_seqscan', 'off', false),
    set_config('enable_bitmapscan', 'off', false), set_config('jit', 'off', false)"""
# For these a statement is to blame, and not the server. So it is for class 54, a limit that was exceeded.
_STATEMENT_FAULTS = (psycopg.ProgrammingError, psycopg.DataError, psycopg.IntegrityError)


class Outage(Exception):
    def __init__(self, cause: object, sqlstate: str = "") -> None:
        super().__init__(" ".join(str(cause).split()).rstrip("."))
        self.sqlstate = sqlstate


class StatementError(Exception):
    pass


def connection_options(url: str) -> dict[str, Any]:
    """libpq quotes a URL that it cannot read, and takes a stray piece of password for the host or port."""
    options: dict[str, Any] | None = None
    with suppress(psycopg.Error, UnicodeError):
        options = conninfo_to_dict(url)
    if (
        options is None
        or re.search(r"[@/].*@", url.partition("://")[2])
        or not re.fullmatch(r"[\d,]*", options.get("port", ""))
    ):
        fault = (
            "it must look like postgresql://user:password@host:5432/name?sslmode=require, with any "
            "@ / ? % or space in a value percent-encoded (%40 %2F %3F %25 %20)"
        )
        raise ConfigError("server.database", [fault])
    return _DEFAULTS | options | {"client_encoding": "UTF8"}


class Session:
    """For one thread at a time. Any failure closes it, which rolls back its transaction."""

    def __init__(self, options: Mapping[str, Any], *setup: str) -> None:
        try:
            self._connection = psycopg.connect(**options, autocommit=True, context=dialect.ADAPTERS)
            duplicate = socket.socket(fileno=socket.dup(self._connection.fileno()))
        except (psycopg.Error, OSError) as error:
            raise Outage(error) from None
        self._connection.prepared_max = 500
        self.closed = threading.Event()
        self.timeout = TIMEOUT_SECONDS
        # The clock counts ticks, so that a pause of this process is not taken for the server's silence.
        self._clock, self._deadline = 0.0, math.inf
        self._stack = ExitStack()
        threading.Thread(target=self._watch, args=[duplicate], name="nodgate-watchdog", daemon=True).start()
        self._pipeline = self._stack.enter_context(self._connection.pipeline())
        for sql in (_SETTINGS, *setup):
            self.send(sql, {})
        self.sync()

    def _watch(self, duplicate: socket.socket) -> None:
        """psycopg waits for a hung server forever, unless the socket is shut down under it."""
        with duplicate, suppress(OSError):
            while not self.closed.wait(_TICK_SECONDS):
                self._clock += _TICK_SECONDS
                if self._clock > self._deadline:
                    duplicate.shutdown(socket.SHUT_RDWR)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        self._deadline = self._clock + self.timeout
        try:
            yield
        except psycopg.Error as error:
            self.close()
            if self._clock > self._deadline:
                raise Outage(f"PostgreSQL has not answered for {self.timeout:g} s") from None
            # Without the detail, which quotes the rows.
            message, sqlstate = error.diag.message_primary or error, error.sqlstate or ""
            faulty = isinstance(error, _STATEMENT_FAULTS) or sqlstate.startswith("54")
            if faulty and not isinstance(error, psycopg.errors.InsufficientPrivilege):
                raise StatementError(message) from None
            raise Outage(message, sqlstate) from None
        finally:
            self._deadline = math.inf

    def send(self, sql: str, params: Params) -> psycopg.RawCursor[Row]:
        """The cursor has its rows after the next `sync`."""
        query, names = dialect.numbered(sql, tuple([name for name in params if params[name] is None]))
        # Planned without its values, a search for something rare would walk the whole table for a full page.
        prepare = False if "LIMIT :" in sql or "OFFSET :" in sql else None
        with self._guarded():
            cursor = psycopg.RawCursor(self._connection)
            return cursor.execute(query, [params[name] for name in names], prepare=prepare)

    def sync(self) -> None:
        """Wait for every statement that was sent. Raises the first failure."""
        with self._guarded():
            self._pipeline.sync()

    def run(self, sql: str, params: Params) -> list[Row]:
        cursor = self.send(sql, params)
        self.sync()
        return cursor.fetchall() if cursor.rownumber is not None else []

    def notifications(self) -> Iterator[psycopg.Notify]:
        """Those that arrive within a moment."""
        with self._guarded():
            yield from self._connection.notifies(timeout=_TICK_SECONDS)

    def close(self) -> None:
        self.closed.set()
        self._connection.close()
        with suppress(psycopg.Error):  # Closed first, so that the pipeline ends without waiting.
            self._stack.close()
