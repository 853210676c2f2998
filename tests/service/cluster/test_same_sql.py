"""Where PostgreSQL differs from SQLite, the connection hides it."""

import asyncio
import time
import traceback
from typing import Any

import pytest

from nodgate.core import times
from nodgate.errors import NodgateError
from nodgate.store.records import Record
from support.postgres import sql

TEXTS = ["", "B", "a", "a\x00b", "a\x01", "a\x01\x01", "a-c", "a0", "ab", "é", "中", "':x' $1 %s \\", "😀"]


def put(name, value=1):
    return lambda tx: Record(name, Any).put(tx, value=value)


async def test_any_text_comes_back_as_it_was_and_sorts_by_its_bytes(start):
    db = (await start()).ctx.db
    await asyncio.gather(*(db.write(put(f"t:{text}")) for text in TEXTS))
    rows = await db.read("SELECT name FROM facts WHERE name >= 't:' AND name < 't;' ORDER BY name")
    assert rows == [(f"t:{text}",) for text in sorted(TEXTS)]
    assert await db.read("SELECT 1 FROM facts WHERE name = :name", name="t:a\x00") == []


@pytest.mark.parametrize(
    ("query", "params", "expected"),
    [
        ("SELECT 1 WHERE :x IS NULL OR :x = 5", {"x": None}, 1),
        ("SELECT 1 WHERE :x IS NULL OR :x = 5", {"x": 5}, 1),
        ("SELECT COALESCE(:a, :b)", {"a": None, "b": "b"}, "b"),
        ("SELECT :a * :a", {"a": 2**30}, 2**60),
        ("SELECT :a + 1", {"a": True, "unused": 1}, 2),
        ("SELECT :a * 2", {"a": 0.25}, 0.5),
        ("SELECT 2 > 1", {}, 1),
        ("SELECT ':a' || :a", {"a": "!"}, ":a!"),
        ("SELECT SUM(version) FROM migrations WHERE version < 2", {}, 1),
    ],
)
async def test_values_have_the_same_types(start, query, params, expected):
    [(value,)] = await (await start()).ctx.db.read(query, **params)
    assert (value, type(value)) == (expected, type(expected))


async def test_a_statement_that_fails_takes_no_other_write_with_it(start):
    db = (await start()).ctx.db

    def spoil(tx):
        Record("spoilt", Any).put(tx, value=1)
        tx.execute("INSERT INTO migrations VALUES (1)")

    for last in (
        lambda tx: Record("a", Any).get(tx),
        lambda tx: 1,
    ):  # It shows at a later read, or at the commit.
        first, failure, third = await asyncio.gather(
            db.write(put("a")), db.write(spoil), db.write(last), return_exceptions=True
        )
        assert (first, third) == (None, 1)
        assert isinstance(failure, Exception)
        assert await Record("spoilt", Any).read(db) is None


async def test_a_read_that_fails_takes_no_other_with_it(start):
    db = (await start()).ctx.db
    reads = ["SELECT 1", "SELECT 2 FROM nowhere", "SELECT 3"]
    first, failure, third = await asyncio.gather(*map(db.read, reads), return_exceptions=True)
    assert (first, third) == ([(1,)], [(3,)])
    assert "nowhere" in str(failure)


async def test_writes_go_on_after_rollbacks_and_failures_among_prepared_statements(start):
    db = (await start()).ctx.db

    def undone(tx):
        Record("undone", Any).put(tx, value=1)
        raise NodgateError("stale", "Late.")

    for value in range(3):
        writes = [*(put(f"n{n}", value) for n in range(10)), undone, put("last", value)]
        if value == 1:
            writes.insert(7, lambda tx: tx.execute("INSERT INTO migrations VALUES (1)"))
        results = await asyncio.gather(*map(db.write, writes), return_exceptions=True)
        assert results.count(None) == 11
        assert [await Record(name, Any).read(db) for name in ("n9", "last", "undone")] == [value, value, None]


@pytest.mark.postgres
async def test_no_error_or_log_quotes_a_row(node, caplog):
    db = (await node()).ctx.db
    insert = "INSERT INTO facts VALUES (:name, '1', NULL)"
    await db.write(lambda tx: tx.execute(insert, name="Secret"))
    with pytest.raises(Exception, match="duplicate key") as failure:
        await db.write(lambda tx: tx.execute(insert, name="Secret"))
    assert "Secret" not in "".join(traceback.format_exception(failure.value, limit=0)) + caplog.text


async def test_a_request_near_the_size_limit_comes_back_whole(start):
    world, arguments = await start(), {"text": "中\x00" * 400_000}
    requests = await asyncio.gather(*(world.gate.submit("write", arguments) for _ in range(3)))
    assert [(await world.operator.get(request)).arguments for request in requests] == [arguments] * 3


@pytest.mark.postgres
async def test_more_statements_than_are_kept_prepared(node):
    db = (await node()).ctx.db
    rows = await asyncio.gather(*(db.read(f"SELECT {n} + :one", one=1) for n in range(600)))
    assert rows == [[(n + 1,)] for n in range(600)]


@pytest.mark.postgres
async def test_deadlines_follow_the_databases_clock(node, url, monkeypatch):
    real = time.time_ns
    monkeypatch.setattr(times, "now", lambda: real() // 10**6 + 3600_000)
    world = await node("timeout = 60")
    request = await world.gate.submit("refund")
    [(now,)] = sql(url, "SELECT EXTRACT(EPOCH FROM clock_timestamp()) * 1000")
    assert 30_000 < request.deadline_at - now <= 60_001
    assert abs(world.ctx.db.now() - now) < 30_000
    assert (await world.operator.get(request)).status == "pending"


@pytest.mark.postgres
async def test_commits_are_durable_whatever_the_server_prefers(node, url):
    world = await node(database=url + "%20-csynchronous_commit%3Doff")
    assert await world.ctx.db.write(lambda tx: tx.value("SHOW synchronous_commit")) == "on"


@pytest.mark.postgres
async def test_a_database_from_a_newer_version_is_refused(node, url):
    await (await node()).close()
    sql(url, "INSERT INTO migrations VALUES (999)")
    with pytest.raises(NodgateError, match="format 999"):
        await node()


@pytest.mark.postgres
async def test_a_search_for_something_rare_reads_no_whole_table_however_often_it_is_made(node, url):
    world = await node()
    sql(
        url,
        """INSERT INTO requests (id, agent_id, kind, tool, status, state)
        SELECT LPAD(n::text, 36, '0'), 'agent' || MOD(n, 2), 'call', 'tool' || MOD(n, 2), 'approved', ''
        FROM generate_series(1, 5000) AS n; ANALYZE requests""",
    )
    for _ in range(20):
        assert await world.operator.call("history", list, tool="rare") == []
        assert await world.operator.call("history", list, agent="rare") == []
    [(walked,)] = await world.ctx.db.read(
        """SELECT pg_stat_get_tuples_returned(index) + pg_stat_get_xact_tuples_returned(index)
        FROM to_regclass('requests_pkey') AS index"""
    )
    assert walked < 5000
