import asyncio
import sqlite3
from typing import Any

import pytest

from nodgate import NodgateError
from nodgate.core.actor import SERVICE
from nodgate.store import schema
from nodgate.store.records import Record
from nodgate.store.sqlite import opened


def put(name, then=None):
    def write(tx):
        Record(name, Any).put(tx, value=1)
        tx.log(name, SERVICE)
        if then:
            raise then
        return name

    return write


def refuse(tx):
    raise NodgateError("not_found", "No.")


async def test_waiting_writes_share_one_commit_and_a_failed_one_leaves_nothing(start):
    world = await start()
    db, commits = world.ctx.db, []
    world.ctx.waiters.observers.append(lambda tx: tx.events and commits.append(tx))
    writes = [
        put("a"),
        put("b", ZeroDivisionError()),
        refuse,
        put("c", NodgateError("stale", "Late.")),
        put("d"),
    ]
    writes.insert(3, lambda tx: tx.execute("SELECT * FROM facts WHERE name = :name", name=object()))
    results = await asyncio.gather(*map(db.write, writes), return_exceptions=True)

    assert [result for result in results if isinstance(result, str)] == ["a", "d"]
    assert (type(results[1]), results[2].code, results[4].code) == (ZeroDivisionError, "not_found", "stale")
    assert [await Record(name, Any).read(db) for name in "abcd"] == [1, None, None, 1]
    assert [[event.type for event in tx.events] for tx in commits] == [["a", "d"]]
    assert [event.seq for event in await world.events()] == list(range(1, commits[0].events[-1].seq + 1))


async def refused(path, why):
    with pytest.raises(NodgateError, match=why):
        async with opened(path):
            pass


async def test_sqlite_commits_durably(tmp_path):
    async with opened(tmp_path / "db") as db:
        assert await db.write(
            lambda tx: [tx.value(f"PRAGMA {name}") for name in ("journal_mode", "synchronous")]
        ) == ["wal", 2]


async def test_a_later_migration_runs_once_and_whole(tmp_path, monkeypatch):
    async with opened(tmp_path / "db") as db:
        await db.write(put("kept"))

    later = tmp_path / "9999_later.sql"
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, later])
    later.write_text("DELETE FROM facts;\nNOT SQL;\n")
    await refused(tmp_path / "db", "cannot be opened")
    later.write_text("ALTER TABLE facts ADD COLUMN extra TEXT;\n")
    for _ in range(2):
        async with opened(tmp_path / "db") as db:
            assert await db.read("SELECT name, extra FROM facts") == [("kept", None)]


async def test_a_database_from_a_newer_version_is_refused_untouched(tmp_path):
    async with opened(tmp_path / "db"):
        pass
    db = sqlite3.connect(tmp_path / "db")
    db.execute("INSERT INTO migrations VALUES (999)")
    db.commit()
    db.close()
    before = (tmp_path / "db").read_bytes()
    await refused(tmp_path / "db", "Upgrade nodgate")
    assert (tmp_path / "db").read_bytes() == before


async def test_a_file_that_is_no_database_is_left_alone(tmp_path):
    (tmp_path / "db").write_text("my notes " * 100)
    await refused(tmp_path / "db", "not a database")
    assert (tmp_path / "db").read_text() == "my notes " * 100
