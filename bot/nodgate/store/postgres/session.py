"""One connection to PostgreSQL, in pipeline mode: statements go out without waiting for each reply."""

import itertools
import re
import selectors
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

import psycopg
from psycopg import pq
from psycopg.conninfo import conninfo_to_dict

from nodgate.errors import ConfigError
from nodgate.store.transaction import Params, Row

SILENT_SECONDS = 10.0
_SLICE = 0.5
_MOST_PREPARED = 500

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

_TOKEN = re.compile(r"'[^']*'|--.*|::|:(\w+)")
# Planned without its values, a search for something rare would walk the whole table for a full page.
_PAGED = re.compile(r"(LIMIT|OFFSET) :")
# As in SQLite, a parameter has the type of its value. These are PostgreSQL's numbers for the types.
_TYPES: dict[type, int] = {str: 25, int: 20, bool: 20, float: 701}
# PostgreSQL's text cannot hold a NUL. The pairs that stand for these two sort as they do.
_ESCAPES = {"\x01": "\x01\x02", "\x00": "\x01\x01"}
# The classes of SQLSTATE for which a statement is to blame, and not the server.
_STATEMENT_FAULTS = ("21", "22", "23", "42", "54")
_NO_PRIVILEGE = "42501"

_Key = tuple[str, tuple[int, ...]]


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


@lru_cache(1024)
def _names(sql: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, _TOKEN.findall(sql))))


def _numbered(sql: str, types: tuple[int, ...]) -> bytes:
    """A NULL is written out, since as a parameter it has no type in `:x IS NULL`."""
    numbers = itertools.count(1)
    marks = {
        name: f"${next(numbers)}" if oid else "NULL" for name, oid in zip(_names(sql), types, strict=True)
    }
    return _TOKEN.sub(lambda token: marks.get(token[1], token[0]), sql).encode()


def _dump(value: str | float) -> bytes:
    if not isinstance(value, str):
        return b"%r" % +value
    if "\x00" in value or "\x01" in value:
        for character, pair in _ESCAPES.items():
            value = value.replace(character, pair)
    return value.encode()


def _text(value: bytes) -> str:
    text = value.decode()
    return re.sub("\x01(.)", lambda pair: chr(ord(pair[1]) - 1), text) if "\x01" in text else text


_LOADERS: Mapping[int, Callable[[bytes], Any]] = {
    16: lambda value: int(value == b"t"),
    **dict.fromkeys((20, 21, 23), int),
    701: float,
    1700: lambda value: float(value) if b"." in value else int(value),
}


def _rows(result: pq.abc.PGresult) -> list[Row]:
    if not result.ntuples:
        return []
    loaders = [(column, _LOADERS.get(result.ftype(column), _text)) for column in range(result.nfields)]
    get = result.get_value
    return [
        tuple([None if (value := get(row, column)) is None else load(value) for column, load in loaders])
        for row in range(result.ntuples)
    ]


def _failure(result: pq.abc.PGresult) -> Exception:
    """Without the detail, which quotes the rows."""
    sqlstate = (result.error_field(pq.DiagnosticField.SQLSTATE) or b"").decode()
    message = result.error_field(pq.DiagnosticField.MESSAGE_PRIMARY) or result.error_message
    if sqlstate.startswith(_STATEMENT_FAULTS) and sqlstate != _NO_PRIVILEGE:
        return StatementError(message.decode(errors="replace"))
    return Outage(message.decode(errors="replace"), sqlstate)


class Session:
    """For one thread at a time. After an `Outage`, close it and make another."""

    def __init__(self, options: Mapping[str, Any], *setup: str) -> None:
        try:
            self._connection = psycopg.connect(**options, autocommit=True)
        except psycopg.Error as error:
            raise Outage(error) from None
        self._pg = self._connection.pgconn
        self._selector = selectors.DefaultSelector()
        self._socket = self._selector.register(self._pg.socket, selectors.EVENT_READ).fd
        self._prepared: dict[_Key, bytes] = {}
        self._numbers = itertools.count()
        self._awaited: deque[_Key | None] = deque()
        """For each reply to come, the statement that it prepares, or None for one that runs."""
        self.patience = SILENT_SECONDS
        try:
            self._pg.enter_pipeline_mode()
            for sql in (_SETTINGS, *setup):
                self.send(sql, {})
            self.results()
        except BaseException:
            self.close()
            raise

    def send(self, sql: str, params: Params) -> None:
        values = [params[name] for name in _names(sql)]
        types = tuple([0 if value is None else _TYPES[type(value)] for value in values])
        dumped = [_dump(value) for value in values if value is not None]
        try:
            if name := self._prepared.get((sql, types)) or self._prepare(sql, types):
                self._pg.send_query_prepared(name, dumped)
            else:
                self._pg.send_query_params(_numbered(sql, types), dumped, [*filter(None, types)])
        except psycopg.Error as error:
            raise Outage(error) from None
        self._awaited.append(None)

    def _prepare(self, sql: str, types: tuple[int, ...]) -> bytes | None:
        if len(self._prepared) >= _MOST_PREPARED or _PAGED.search(sql):
            return None
        name = self._prepared[sql, types] = b"s%d" % next(self._numbers)
        self._pg.send_prepare(name, _numbered(sql, types), [*filter(None, types)])
        self._awaited.append((sql, types))
        return name

    def results(self) -> list[list[Row]]:
        """The rows of each statement that was sent since the last call. Raises the first failure."""
        results: list[list[Row]] = []
        failure: Exception | None = None
        try:
            self._pg.pipeline_sync()
            while (result := self._next_result()).status != pq.ExecStatus.PIPELINE_SYNC:
                status = result.status
                if status == pq.ExecStatus.FATAL_ERROR and isinstance(failure := _failure(result), Outage):
                    raise failure
                if not (prepares := self._awaited.popleft()):
                    results.append(_rows(result))
                elif failure:
                    del self._prepared[prepares]
        except psycopg.Error as error:
            raise Outage(error) from None
        if failure:
            raise failure
        return results

    def run(self, sql: str, /, **params: Any) -> list[Row]:
        self.send(sql, params)
        return self.results()[-1]

    def _next_result(self) -> pq.abc.PGresult:
        pg, silent = self._pg, 0.0
        while True:
            if pg.is_busy():
                # Counted in slices, so that a pause of this process is not taken for the server's silence.
                silent = 0 if self._exchange() else silent + _SLICE
                if silent >= self.patience:
                    raise Outage(f"PostgreSQL has not answered for {self.patience:g} s")
            elif result := pg.get_result():
                return result
            elif pg.status != pq.ConnStatus.OK:
                raise Outage("the connection is lost")

    def _exchange(self) -> bool:
        unsent = selectors.EVENT_WRITE if self._pg.flush() else 0
        self._selector.modify(self._socket, selectors.EVENT_READ | unsent)
        ready = self._selector.select(_SLICE)
        self._pg.consume_input()
        return bool(ready)

    def notifications(self) -> set[bytes]:
        """The payloads that arrive within a moment."""
        try:
            self._exchange()
        except psycopg.Error as error:
            raise Outage(error) from None
        return {notification.extra for notification in iter(self._pg.notifies, None)}

    def close(self) -> None:
        self._selector.close()
        self._connection.close()
