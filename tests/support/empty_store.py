"""A new SQLite store gets its tables in their final form, which takes a fifth of the time of migrating."""

import sqlite3
from contextlib import closing
from functools import cache
from types import SimpleNamespace

from nodgate.store.schema import migrate


@cache
def _final_statements(**options):
    with closing(sqlite3.connect(":memory:")) as db:
        migrate(SimpleNamespace(run=lambda sql, params: db.execute(sql, params).fetchall()), **options)
        return [sql for sql in db.iterdump() if sql not in ("BEGIN TRANSACTION;", "COMMIT;")]


def migrate_quickly(connection, **options):
    """In place of `schema.migrate`. A store that has tables, or is PostgreSQL, still goes through that."""
    db = getattr(connection, "db", None)
    if isinstance(db, sqlite3.Connection) and not db.execute("SELECT 1 FROM sqlite_master").fetchall():
        for sql in _final_statements(**options):
            db.execute(sql)
    else:
        migrate(connection, **options)
