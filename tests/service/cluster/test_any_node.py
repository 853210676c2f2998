"""Any node serves any call, and what one node decides holds on all."""

import asyncio

import pytest

from nodgate import Approver, Gate
from nodgate.errors import NodgateError
from nodgate.protocol.audit import Verified
from nodgate.service import waiters
from nodgate.service.cluster import remote_commits
from nodgate.store.postgres import database
from support.postgres import sql
from support.world import until

pytestmark = pytest.mark.postgres

BY_LEVEL = '[tools.save]\nrisk_level = "low"'


async def start_waiting(world, requests):
    """Tasks that wait for the requests, once they have stopped reading."""
    async with world.until_watched(*(request.id for request in requests)):
        tasks = [asyncio.ensure_future(world.gate.wait(request)) for request in requests]
    await world.ctx.db.read("SELECT 1")
    return tasks


async def test_a_notification_wakes_a_waiter_on_another_node(node, monkeypatch):
    monkeypatch.setattr(remote_commits, "POLL_SECONDS", 3600)
    a, b = await node(), await node()
    request = await a.gate.submit("refund")
    [waiting] = await start_waiting(a, [request])
    await b.operator.approve(request)
    assert await asyncio.wait_for(waiting, 20)


async def test_without_notifications_one_poll_wakes_all_waiters(node, url, monkeypatch):
    monkeypatch.setattr(database, "RECONNECT_SECONDS", 3600)
    monkeypatch.setattr(remote_commits, "POLL_SECONDS", 0.2)
    b, a = await node(), await node(database=f"{url}&application_name={(name := url[-12:])}")
    cut = """SELECT pg_terminate_backend(pid) FROM pg_stat_activity
        WHERE application_name = %s AND query LIKE 'LISTEN%%'"""
    await until(lambda: sql(url, cut, name))
    requests = await asyncio.gather(*(a.gate.submit("refund", {"n": n}) for n in range(50)))
    waiting, queries, read = await start_waiting(a, requests), [], a.ctx.db.read
    monkeypatch.setattr(a.ctx.db, "read", lambda text, **params: queries.append(text) or read(text, **params))
    await asyncio.gather(*(b.operator.reject(request, "no") for request in requests))
    assert {decision.note for decision in await asyncio.wait_for(asyncio.gather(*waiting), 20)} == {"no"}
    assert len(set(queries)) == 1 and len(queries) < len(requests)


async def test_a_watcher_of_the_audit_log_hears_of_other_nodes(node):
    a, b = await node(), await node()
    head = (await a.operator.status()).audit_seq
    async with a.until_watched(waiters.ANY_EVENT):
        watching = asyncio.ensure_future(a.operator.call("events", list, after=head, seconds=100))
    await b.operator.pause()
    while not (events := await asyncio.wait_for(watching, 20)):  # Woken by b's own start.
        watching = a.operator.call("events", list, after=head, seconds=100)
    assert [event.type for event in events] == ["paused"]


async def test_races_across_nodes_have_one_winner_and_one_audit_log(node):
    worlds = await asyncio.gather(*(node() for _ in range(3)))  # Even the first start is a race.
    assert len(await worlds[0].operator.call("agents", list)) == 1

    async def race(number):
        asked = await asyncio.gather(*(world.gate.submit("refund", key=f"k{number}") for world in worlds))
        [request_id] = {request.id for request in asked}
        votes = await asyncio.gather(
            *(world.operator.approve(request_id) for world in worlds), return_exceptions=True
        )
        assert sum(not isinstance(vote, NodgateError) for vote in votes) == 1
        assert sum(map(bool, await asyncio.gather(*(world.gate.wait(request_id) for world in worlds)))) == 1

    await asyncio.gather(*map(race, range(30)))
    verified = await worlds[1].operator.call("verify", Verified)
    assert (verified.done, verified.fault) == (True, None)
    assert [event.type for event in await worlds[2].events()].count("consumed") == 30


async def test_grants_levels_and_stop_hold_on_all_nodes_at_once(node):
    a, b = await node(BY_LEVEL), await node(BY_LEVEL)

    async def on_b(tool):
        request = await b.gate.submit(tool)
        return request.status, request.cause

    assert await on_b("refund") == ("pending", None)
    grant = await a.operator.grant(await a.gate.submit("refund"), "tool", "1h")
    assert await on_b("refund") == ("approved", "grant")
    await a.operator.revoke(grant.id)
    assert await on_b("refund") == ("pending", None)

    assert await on_b("save") == ("approved", "level")
    await a.operator.set_level(1)
    assert await on_b("save") == ("pending", None)

    await a.operator.stop()
    assert await on_b("save") == ("denied", "stopped")


async def test_a_revoked_token_fails_on_a_node_that_knew_it(node):
    a, b = await node(), await node()
    async with Gate.connect(b.url, await a.agent_token("builder")) as gate:
        request = await gate.submit("refund")
        await a.operator.call("remove_agent", object, name="builder")
        for call in (gate.submit("refund"), gate.wait(request)):
            with pytest.raises(NodgateError) as refusal:
                await call
            assert refusal.value.code == "unauthenticated"


async def works(world, token):
    async with Approver.connect(world.url, token) as operator:
        try:
            return bool(await operator.status())
        except NodgateError as refusal:
            assert refusal.code == "unauthenticated"
            return False


async def test_each_node_has_first_tokens_of_its_own(node):
    a, b = await node(remote=True), await node(remote=True)
    request = await a.gate.submit("refund")
    await b.operator.approve(request)
    assert await b.gate.wait(request)  # Both are the one default agent.

    old = b.token("operator")
    (b.state / "operator.token").unlink()
    await b.restart()
    tokens = [a.token("operator"), old, b.token("operator")]
    assert [await works(a, token) for token in tokens] == [True, False, True]

    await b.stop()
    (a.state / "operator.token").unlink()
    await a.restart()  # With no other node running, a new token replaces all.
    assert [await works(a, token) for token in (*tokens, a.token("operator"))] == [False] * 3 + [True]

    await a.stop()
    await b.start()  # It brings no revoked token back, and revokes none.
    tokens = [tokens[2], b.token("operator"), a.token("operator")]
    assert [await works(b, token) for token in tokens] == [False, True, True]


async def test_a_new_node_does_not_bring_back_a_removed_default_agent(node):
    a = await node()
    await a.operator.call("remove_agent", object, name="default")
    await a.agent_token("default")
    b = await node(remote=True)
    with pytest.raises(NodgateError, match="revoked"):
        await b.gate.submit("refund")


async def test_deployments_in_two_schemas_share_nothing(node, new_schema):
    a, b = await node(), await node(database=new_schema())
    await a.operator.stop()
    assert (await b.gate.submit("refund")).status == "pending"
    assert a.service.node.held() and b.service.node.held()
