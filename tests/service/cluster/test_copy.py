"""`nodgate copy`."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from nodgate.core.actor import OPERATOR
from nodgate.errors import NodgateError
from nodgate.service.outbox import webhooks
from support.postgres import sql
from support.processes import nodgate
from support.world import World, write_config

pytestmark = pytest.mark.postgres

POLICY = '[tools.read]\npolicy = "auto_approve"\nbudget = { calls = 500, period = "1h" }'


@pytest.fixture
async def old(telegram, tmp_path, url):
    world = await World(write_config(tmp_path / "old", POLICY, telegram=telegram), remote=True).start()
    yield world
    await world.close()


async def stop_and_point_at(world, url, **settings):
    await world.close()
    write_config(world.config.parent, POLICY, database=url, **settings)


def sqlite(file, query):
    with closing(sqlite3.connect(file)) as connection, connection:
        return connection.execute(query).fetchall()


async def test_the_whole_store_arrives_and_the_service_goes_on(telegram, old, url):
    for number in range(120):
        await old.gate.submit("read", {"n": number, "text": "中\x00'\\"})
    consumed, waiting = await old.gate.submit("refund"), await old.gate.submit("deploy")
    unlisted = webhooks.Webhook(old.url, "whsec_")  # So its event is still to be sent.
    await old.ctx.db.write(lambda tx: webhooks.register(tx, OPERATOR, consumed.agent_id, unlisted))
    await old.operator.grant(consumed, "tool", "1h")
    assert await old.gate.wait(consumed)
    card = await telegram.card(waiting.code)
    await old.operator.call("init_identity", object, agent="default", documents={"soul": "Calm."})
    await old.operator.call("name_snapshot", object, agent="default", name="first")
    await old.operator.call("statistics", object)
    telegram.fail("sendMessage", "drop", times=1000)
    await old.gate.notify("Still to be sent.")
    head = (await old.operator.status()).audit_head
    await stop_and_point_at(old, url, telegram=telegram)
    telegram.mend()
    sqlite(old.state / "nodgate.db", "ANALYZE")
    shutil.copyfile(old.state / "nodgate.db", before := old.config.with_name("before.db"))
    with pytest.raises(NodgateError, match="nodgate copy"):
        await old.start()

    done = await nodgate("copy", "--json", config=old.config)
    assert done.status == 0, done.err
    report = json.loads(done.out)
    assert (report["audit"]["head"], report["rows"]["requests"]) == (head, 122)
    assert not (old.state / "nodgate.db").exists()
    for (table,) in sql(url, "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"):
        query = f"SELECT * FROM {table}" + " WHERE name <> 'stamp'" * (table == "facts")
        assert set(sql(url, query)) == set(sqlite(before, query)) != set(), table

    await old.start()
    assert (await old.gate.wait(consumed)).cause == "already_consumed"
    assert (await old.gate.submit("refund")).cause == "grant"
    await telegram.tap(card, "Approve")
    assert await old.gate.wait(waiting)
    await telegram.message("Still to be sent.")
    assert (await nodgate("audit", "verify", config=old.config)).status == 0


async def test_nothing_is_copied_from_a_running_service_or_into_another_store(old, url, node):
    assert "server.database" in (await nodgate("copy", config=old.config)).err
    write_config(old.config.parent, POLICY, database=url)
    assert "Another nodgate is running" in (await nodgate("copy", config=old.config)).err
    await old.close()
    other = await node()
    before = await other.events()
    done = await nodgate("copy", config=old.config)
    assert done.status == 1 and "holds a store already" in done.err
    assert await other.events() == before and (old.state / "nodgate.db").exists()
    with pytest.raises(NodgateError, match="left behind"):
        await old.start()
    assert "no SQLite store" in (await nodgate("copy", config=other.config)).err


async def test_a_copy_that_fails_leaves_nothing_behind(old, url):
    await stop_and_point_at(old, url)
    sqlite(old.state / "nodgate.db", "UPDATE events SET at = 'noon'")
    done = await nodgate("copy", config=old.config)
    assert done.status == 1 and "Traceback" not in done.err
    assert sql(url, "SELECT to_regclass('agents')") == [(None,)]
    assert (old.state / "nodgate.db").exists()


async def test_a_log_that_was_tampered_with_is_reported(old, url):
    await stop_and_point_at(old, url)
    sqlite(old.state / "nodgate.db", "UPDATE events SET actor = 'someone' WHERE seq = 2")
    done = await nodgate("copy", config=old.config)
    assert done.status == 1 and "Event 2 was changed" in done.err


async def test_a_copy_voids_nothing_and_leaves_no_secret_in_the_old_file(old, url):
    request = await old.gate.submit("refund", {"password": "Zq8xT3vLp0Rk7WmN"})
    await old.operator.approve(request.id)
    await stop_and_point_at(old, url)
    assert (await nodgate("copy", config=old.config)).status == 0

    decision = await (await old.start()).gate.wait(request)
    assert decision and decision.arguments == {"password": "Zq8xT3vLp0Rk7WmN"}
    [old_file] = old.state.glob("copied-*")
    assert b"Zq8xT3vLp0Rk7WmN" not in old_file.read_bytes()
