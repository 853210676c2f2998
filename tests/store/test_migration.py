"""A store that version 0.1.0 wrote is migrated whole, or not at all."""

import itertools
import shutil
import signal
import sqlite3
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from nodgate.store import schema, sqlite
from stored.sample import SAMPLES, load_into_postgres
from support import postgres
from support.processes import process

DYING_MIGRATION = Path(__file__).with_name("dying_migration.py")
SQLITE_LAYOUT = "SELECT type, name, sql FROM sqlite_master"
POSTGRES_LAYOUT = """SELECT 'table', tablename, '' FROM pg_tables WHERE schemaname = current_schema()
    UNION ALL SELECT 'index', indexname, indexdef FROM pg_indexes WHERE schemaname = current_schema()"""


def select_all(connection, table):
    cursor = connection.execute(f"SELECT * FROM {table}")
    return [column[0] for column in cursor.description], Counter(cursor.fetchall())


def contents(store):
    """Each table's columns and rows, and each index, of a file or of a schema's URL."""
    is_file = isinstance(store, Path)
    with closing(sqlite3.connect(store) if is_file else postgres.connect(store)) as connection:
        layout = connection.execute(SQLITE_LAYOUT if is_file else POSTGRES_LAYOUT).fetchall()
        tables = {name: select_all(connection, name) for kind, name, _ in layout if kind == "table"}
        return tables, {name: sql for kind, name, sql in layout if kind == "index"}


@pytest.fixture
async def migrated_tables(tmp_path):
    """Of the sample, after an undisturbed migration on SQLite."""
    async with sqlite.opened(file := shutil.copyfile(SAMPLES / "0.1.0.db", tmp_path / "undisturbed.db")):
        return contents(file)[0]


@pytest.mark.skipif(sys.platform == "win32", reason="It forks.")
async def test_a_migration_that_is_killed_at_any_statement_loses_nothing(
    new_database, migrated_tables, tmp_path
):
    if store := new_database():
        load_into_postgres(SAMPLES / "0.1.0.db", store)
    else:
        store = shutil.copyfile(SAMPLES / "0.1.0.db", tmp_path / "nodgate.db")
    before = contents(store)
    assert all(rows for _, rows in before[0].values()) and before[0]["migrations"][1] == {(1,): 1}

    async with process(sys.executable, DYING_MIGRATION, store, stderr=None) as child:
        for statements in itertools.count(1):
            child.stdin.write(b"%d\n" % statements)
            if (status := int(await child.stdout.readline())) != -signal.SIGKILL:
                break
            assert contents(store) == before, statements

    assert status == 0
    assert statements > sum(path.read_text("utf-8").count(";\n") for path in schema.MIGRATIONS[1:])
    after, _ = contents(store)
    assert after == migrated_tables
    assert after["migrations"][1].keys() == {(number + 1,) for number in range(len(schema.MIGRATIONS))}
    emptied = {"call_counts", "facts", "migrations"}  # The chart is counted again.
    for table in before[0].keys() - emptied:
        assert after[table][1].total() == before[0][table][1].total(), table
