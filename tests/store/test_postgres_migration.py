"""A PostgreSQL store that version 0.1.0 wrote is migrated whole."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from nodgate.store import schema, sqlite
from nodgate.store.postgres.writer import migrated
from stored.sample import SAMPLES
from support.postgres import sql

pytestmark = pytest.mark.postgres


def select_all(file, table):
    with closing(sqlite3.connect(file)) as connection:
        cursor = connection.execute(f"SELECT * FROM {table}")
        return [column[0] for column in cursor.description], cursor.fetchall()


async def test_a_store_of_format_1_ends_up_as_it_does_on_sqlite(new_schema, tmp_path, monkeypatch):
    url, file = new_schema(), shutil.copyfile(SAMPLES / "0.1.0.db", tmp_path / "nodgate.db")
    with monkeypatch.context() as released:
        released.setattr(schema, "MIGRATIONS", schema.MIGRATIONS[:1])
        with migrated(url) as connection:
            for table in schema.tables():
                connection.insert(table, select_all(file, table)[1])
        counts = {table: len(select_all(file, table)[1]) for table in schema.tables()}
    assert sql(url, schema.VERSION) == [(1,)] and all(counts.values())

    async with sqlite.opened(file):
        pass
    with migrated(url) as connection:
        for table in (*schema.tables(), "migrations"):
            columns, rows = select_all(file, table)
            assert set(connection.run(f"SELECT {', '.join(columns)} FROM {table}", {})) == set(rows), table
    assert {table: sql(url, f"SELECT COUNT(*) FROM {table}")[0][0] for table in counts} == counts
    assert sql(url, schema.VERSION) == [(len(schema.MIGRATIONS),)]
