"""A consistent copy of a SQLite database that may be in use."""

import sqlite3
from contextlib import closing
from pathlib import Path

from nodgate.errors import NodgateError
from nodgate.store import schema
from nodgate.store.transaction import Row


def copy(source: Path, target: Path) -> None:
    """One step, and so one snapshot, which holds up no writer. `target` is made private."""
    try:
        target.touch(0o600)
        with (
            closing(sqlite3.connect(f"{source.as_uri()}?mode=ro", uri=True)) as live,
            closing(sqlite3.connect(target)) as snapshot,
        ):
            live.backup(snapshot)
            if (verdict := snapshot.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(f"it is damaged: {verdict}")
    except sqlite3.Error as error:
        raise NodgateError("unavailable", f"The database {source} cannot be copied: {error}.") from None


def _run(file: Path, sql: str) -> list[Row]:
    """Unlike opening it as a store, this leaves the file in its format."""
    try:
        with closing(sqlite3.connect(file, isolation_level=None)) as db:
            return db.execute(sql).fetchall()
    except sqlite3.Error as error:
        raise NodgateError("unavailable", f"The database {file} cannot be used: {error}.") from None


def format_of(file: Path) -> int:
    return int(_run(file, schema.VERSION)[0][0])


def mark_as_copy(file: Path) -> None:
    """This stamp matches no witness, so a service that starts on the file takes it for a restore."""
    _run(file, """INSERT OR REPLACE INTO facts VALUES ('stamp', '"backup"', NULL)""")


def compact(file: Path) -> None:
    """Writes the file anew, so that nothing is left of the rows that it once held."""
    _run(file, "VACUUM")
