"""The database is away, slow to answer, or held by a node that has frozen."""

import asyncio
import traceback
from contextlib import closing

import aiohttp
import pytest

from nodgate.errors import NodgateError
from nodgate.store.postgres import session
from nodgate.store.postgres.session import Outage
from nodgate.store.postgres.writer import IDLE_MS, connect, migrated
from nodgate.store.writer import Writer
from support.postgres import cluster, sql
from support.processes import free_port, nodgate
from support.world import World, until, write_config

READ = '[tools.read]\npolicy = "auto_approve"'


@pytest.mark.postgres
async def test_callers_get_503_while_it_is_away_and_waiters_carry_on(relay, node):
    a, b = await node(READ, database=relay.url), await node(READ)
    request = await a.gate.submit("refund")
    async with a.until_watched(request.id):
        waiting = asyncio.ensure_future(a.gate.wait(request))
    await a.ctx.db.read("SELECT 1")
    relay.cut = True
    await relay.disconnect()
    async with aiohttp.ClientSession(a.url, headers={"Authorization": f"Bearer {a.token('agent')}"}) as http:
        for call in (http.get("/healthz"), http.post("/api/submit", json={"tool": "read"})):
            async with call as response:
                assert (response.status, (await response.json())["error"]["code"]) == (503, "unavailable")
    await b.operator.approve(request)
    assert not waiting.done()
    relay.cut = False
    assert await asyncio.wait_for(waiting, 20)
    assert [request.tool for request in await b.operator.history()] == ["refund"]


@pytest.mark.postgres
async def test_connections_that_were_dropped_while_idle_cost_no_caller_an_error(relay, node):
    world = await node(READ, database=relay.url)
    for _ in range(3):
        await relay.disconnect()
        await world.operator.status()
        assert await world.gate.request("read")


@pytest.mark.postgres
async def test_a_database_that_goes_silent_is_an_outage_too(relay, node, monkeypatch):
    world = await node(READ, database=relay.url + "&connect_timeout=2")
    monkeypatch.setattr(session, "TIMEOUT_SECONDS", 1)
    await relay.disconnect()
    await world.gate.request("read")
    relay.silent = True
    for failure in await asyncio.gather(
        world.gate.request("read"), world.operator.status(), return_exceptions=True
    ):
        assert failure.code == "unavailable"
    relay.silent = False
    await relay.disconnect()


@pytest.mark.postgres
async def test_a_commit_that_is_never_answered_is_not_repeated(relay, monkeypatch):
    monkeypatch.setattr(session, "TIMEOUT_SECONDS", 1)
    connection = await asyncio.to_thread(connect, relay.url, lambda: 0)
    writer, runs = Writer(connection, Outage, lambda tx: None, None), []

    def write(tx):
        runs.append(tx.value("SELECT 1"))
        relay.silent = True

    with pytest.raises(NodgateError, match=r"has not answered for 1 s\. The write may have been made"):
        await writer.submit(write)
    assert runs == [1]
    await writer.aclose()


@pytest.mark.postgres
@pytest.mark.parametrize("step", ["requested", "consumed"])
async def test_a_commit_whose_reply_is_lost_counts_once(relay, node, step):
    world = await node(database=relay.url, remote=True)
    relay.lose_reply_after = f"\0{chr(len(step))}{step}".encode()  # The event's type, as a parameter.
    asking = asyncio.ensure_future(world.gate.request("refund"))
    [request] = await world.pending()
    await world.operator.approve(request)
    assert await asking
    assert relay.lose_reply_after is None
    assert len(await world.operator.history()) == 1
    assert [event.type for event in await world.events(request)] == ["requested", "approved", "consumed"]


@pytest.mark.postgres
@pytest.mark.parametrize("halfway", [False, True], ids=["idle", "halfway through sending"])
async def test_a_frozen_node_loses_the_write_lock_and_its_writes(node, url, halfway):
    world = await node(READ)
    with closing(connect(url, lambda: 0)) as frozen:
        await asyncio.to_thread(frozen.begin)
        frozen.run("INSERT INTO facts VALUES ('frozen', '1', NULL)", {})
        if not halfway:  # Only a statement that gives rows ends the exchange with the server.
            frozen.run("SELECT 1", {})
        assert await asyncio.wait_for(world.gate.request("read"), 20)
        with pytest.raises(Outage):
            frozen.run("COMMIT", {})
    assert await world.ctx.db.read("SELECT 1 FROM facts WHERE name = 'frozen'") == []


@pytest.mark.postgres
async def test_a_node_waits_at_its_start_for_anothers_long_migration(node, url):
    with migrated(url) as migrating:
        starting = asyncio.ensure_future(node(READ))
        await asyncio.to_thread(migrating.run, "SELECT pg_sleep(:ms / 1000.0)", {"ms": IDLE_MS + 1000})
        assert not starting.done()
    assert await (await starting).gate.request("read")


@pytest.mark.postgres
async def test_a_node_stops_writing_once_another_has_upgraded_the_database(node, url):
    world = await node(READ)
    sql(url, "INSERT INTO migrations VALUES (999)")
    with pytest.raises(NodgateError, match="Upgrade nodgate"):
        await world.gate.request("read")

    async def health_is(status):
        async with aiohttp.ClientSession() as http, http.get(f"{world.url}/healthz") as response:
            return response.status == status

    await until(lambda: health_is(503))
    sql(url, "DELETE FROM migrations WHERE version = 999")
    await until(lambda: health_is(200))


@pytest.mark.postgres
async def test_no_connection_outlives_its_failure_or_its_node(relay, node, url):
    world = await node(READ, database=relay.url + "&application_name=" + (name := url[-12:]))

    def connections():
        return sql(url, "SELECT COUNT(*) FROM pg_stat_activity WHERE application_name = %s", name)[0][0]

    for _ in range(3):
        await relay.disconnect()
        with pytest.raises(Exception, match="nowhere"):
            await world.ctx.db.read("SELECT 1 FROM nowhere")
        await world.operator.status()
    await until(lambda: connections() == 3)
    await world.stop()
    await until(lambda: connections() == 0)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:Secret@127.0.0.1:{port}/db",
        "postgresql://127.0.0.1:{port}/db?password=Secret",
        "postgresql://me:a@Secret@127.0.0.1:{port}/db",
        "postgresql://me:Secret/a@127.0.0.1:{port}/db",
        "postgresql://me:Secret%zz@127.0.0.1:{port}/db",
        "postgresql://me:Secret%ff@127.0.0.1:{port}/db",
        "postgresql://me:Secret a@127.0.0.1:{port}/db",
        "postgresql://me:Secret@[::1/db",
        "postgresql://127.0.0.1:Secret",
        "postgresql://127.0.0.1:{port}/db?password=a&Secret",
    ],
)
async def test_no_error_shows_the_password(tmp_path, url):
    with pytest.raises(NodgateError) as refusal:
        await World(write_config(tmp_path, database=url.format(port=free_port()))).start()
    assert "Secret" not in "".join(traceback.format_exception(refusal.value, limit=0))
    assert "percent-encoded" in str(refusal.value) or "Connection refused" in str(refusal.value)


@pytest.mark.postgres
async def test_a_wrong_password_or_encoding_stops_the_start_with_its_cause(tmp_path):
    async with cluster() as server:
        sql(server.url, "CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0")
        for url, cause in (
            (server.url.replace("@", "x@"), "password authentication failed"),
            (server.url.removesuffix("postgres") + "latin", "its encoding is LATIN1"),
            (server.url + "?options=-csearch_path%3Dnone", "names no schema"),
        ):
            done = await nodgate("serve", config=write_config(tmp_path, database=url))
            assert done.status == 1 and cause in done.err
            assert server.password not in done.err and "Traceback" not in done.err
