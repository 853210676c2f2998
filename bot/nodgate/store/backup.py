"""A consistent copy of a SQLite database that may be in use."""

import sqlite3
from contextlib import closing
from pathlib import Path

from nodgate.errors import NodgateError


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


def compact(file: Path) -> None:
    """Writes the file anew, so that nothing is left of the rows that it once held."""
    try:
        with closing(sqlite3.connect(file)) as db:
            db.execute("VACUUM")
    except sqlite3.Error as error:
        raise NodgateError("unavailable", f"The database {file} cannot be written: {error}.") from None
