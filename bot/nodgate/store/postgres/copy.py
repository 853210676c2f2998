"""Copies a SQLite store into an empty PostgreSQL one: all of it, or nothing."""

import sqlite3
from contextlib import closing
from pathlib import Path

from nodgate.errors import NodgateError
from nodgate.store.postgres.writer import migrated

_TABLES = "SELECT name FROM sqlite_master WHERE type = 'table' AND name <> 'migrations' ORDER BY name"


def to_postgres(file: Path, url: str) -> dict[str, int]:
    """The file has been migrated, so both have the same columns. Returns each table's number of rows."""
    try:
        with closing(sqlite3.connect(file)) as source, migrated(url) as target:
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
            for table in tables:
                target.insert(table, source.execute(f"SELECT * FROM {table}"))
                target.run(f"ANALYZE {table}", {})
            target.stamp()  # A move is no restore, so it voids no approval.
            return {table: target.run(f"SELECT COUNT(*) FROM {table}", {})[0][0] for table in tables}
    except sqlite3.Error as error:
        raise NodgateError("unavailable", f"The database {file} cannot be read: {error}.") from None
