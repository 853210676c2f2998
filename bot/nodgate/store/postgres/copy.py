"""Copies a SQLite store into an empty PostgreSQL one: all of it, or nothing."""

import sqlite3
from contextlib import closing
from pathlib import Path

from nodgate.errors import NodgateError
from nodgate.store.postgres.database import migrated
from nodgate.store.postgres.session import connection_options
from nodgate.store.postgres.writer import Connection

_ROWS_IN_FLIGHT = 50

_TABLES = "SELECT name FROM sqlite_master WHERE type = 'table' AND name <> 'migrations' ORDER BY name"


def to_postgres(file: Path, url: str) -> dict[str, int]:
    """The file has been migrated, so both have the same columns. Returns each table's number of rows."""
    target = Connection(connection_options(url), lambda: 0)
    try:
        with closing(sqlite3.connect(file)) as source, closing(target), migrated(target):
            # Any other table is not the store's, such as SQLite's statistics.
            tables = [
                name
                for (name,) in source.execute(_TABLES)
                if target.run("SELECT 1 WHERE to_regclass(quote_ident(:name)) IS NOT NULL", {"name": name})
            ]
            if any(target.run(f"SELECT 1 FROM {table} LIMIT 1", {}) for table in tables):
                raise NodgateError(
                    "already_exists", "The PostgreSQL database holds a store already. Name an empty one."
                )
            rows = {table: _copy(source, target, table) for table in tables}
            target.stamp()  # The store has moved, and nothing in it is undone.
            return rows
    except sqlite3.Error as error:
        raise NodgateError("unavailable", f"The database {file} cannot be read: {error}.") from None


def _copy(source: sqlite3.Connection, target: Connection, table: str) -> int:
    cursor = source.execute(f"SELECT * FROM {table}")
    while rows := cursor.fetchmany(_ROWS_IN_FLIGHT):
        target.insert(table, rows)
        target.run("SELECT 1", {})  # Waits for the server, so that memory stays flat.
    target.run(f"ANALYZE {table}", {})
    return int(target.run(f"SELECT COUNT(*) FROM {table}", {})[0][0])
