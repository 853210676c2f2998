"""One node leads, and nodes that differ say so."""

import aiohttp
import pytest

from nodgate.core.actor import SERVICE
from nodgate.core.errors import NodgateError
from nodgate.desk import facts, timers
from support.processes import nodgate
from support.world import ADMIN, until, write_config

pytestmark = pytest.mark.postgres

SILENCE = 'timeout = 60\non_timeout = "approve"'
STRICT = '[tools.refund]\npolicy = "always_deny"'


async def health(world):
    async with aiohttp.ClientSession() as session, session.get(f"{world.url}/healthz") as response:
        return await response.json()


async def count(world, kind):
    return [event.type for event in await world.events()].count(kind)


async def telegram_is_up(world):
    return (await health(world))["channels"]["telegram"] == "up"


async def test_only_the_leader_talks_to_telegram_and_the_next_takes_over(telegram, node):
    a, b = await node(telegram=telegram), await node(telegram=telegram)
    first, second = await b.gate.submit("refund"), await b.gate.submit("deploy")
    await telegram.tap(await telegram.card(first.code), "Approve")
    assert await b.gate.wait(first)
    card = await telegram.card(second.code)
    await until(lambda: telegram_is_up(b))
    assert (await health(a))["nodes"] == {"count": 2, "leading": True, "policies_differ": False}
    assert (await health(b))["nodes"] == {"count": 2, "leading": False, "policies_differ": False}
    assert [method for method, _ in telegram.calls].count("getMe") == 1

    await a.stop()
    await telegram.tap(card, "Approve")
    assert await b.gate.wait(second)
    assert (await health(b))["nodes"] == {"count": 1, "leading": True, "policies_differ": False}
    assert len(telegram.inbox(ADMIN)) == 2


async def test_the_new_leader_runs_the_timers(node):
    a, b = await node("timeout = 60"), await node("timeout = 60")
    request = await b.gate.submit("refund")
    await a.stop()
    await b.advance(61, run_timers=False)
    await until(lambda: count(b, "expired"))
    assert (await b.operator.get(request)).status == "expired"


@pytest.mark.parametrize(("takeover", "status"), [(False, "approved"), (True, "expired")])
async def test_silence_approves_nothing_across_a_takeover(telegram, node, takeover, status):
    world = await node(SILENCE, telegram=telegram)
    await until(lambda: telegram_is_up(world))
    request = await world.gate.submit("refund")
    await telegram.card(request.code)
    await until(lambda: world.ctx.db.read("SELECT 1 FROM cards WHERE whole_at IS NOT NULL"))
    if takeover:
        old, world = world, await node(SILENCE, telegram=telegram)
        await old.stop()
        await until(lambda: world.service.lease.leading and telegram_is_up(world))
    await world.advance(61)
    assert (await world.gate.wait(request)).status == status


async def test_a_leader_that_was_replaced_unawares_can_do_none_of_its_work(short_lease, relay, node):
    a = await node(database=relay.url)
    b, work = await node(), a.service.leader_ctx
    await work.db.write(timers.tidy)
    relay.cut = True
    await relay.disconnect()
    await until(lambda: b.service.lease.leading)
    assert not a.service.lease.held()
    relay.cut = False
    with pytest.raises(NodgateError, match="no longer leads"):
        await until(lambda: work.db.read("SELECT 1"))
    a.service.lease._until += 3600  # As if its own clock had stood still.
    with pytest.raises(NodgateError, match="no longer leads"):
        await work.db.write(lambda tx: facts.put(tx, "stale", True))
    await until(lambda: not a.service.lease.leading)
    assert (await a.gate.submit("refund")).status == "pending"


async def test_a_node_that_cannot_start_its_channels_passes_the_lead_on(telegram, node):
    a, b = await node(telegram=telegram), await node(telegram=telegram)
    (b.config.parent / "bot.token").unlink()
    await a.stop()
    await until(lambda: b.service.lease.leading)
    c = await node(telegram=telegram)
    await telegram.card((await b.gate.submit("refund")).code)
    assert c.service.lease.leading


async def test_nodes_that_differ_say_so_and_leave_each_others_requests_alone(telegram, node):
    a = await node(telegram=telegram)
    request = await a.gate.submit("refund")
    b = await node(STRICT, telegram=telegram)
    await b.restart()
    assert await a.service.reload(SERVICE) == []
    assert [(await health(world))["nodes"]["policies_differ"] for world in (a, b)] == [True, True]
    assert (await a.operator.get(request)).status == "pending"
    assert (await count(a, "settings_changed"), await count(a, "settings_differ")) == (1, 1)
    await telegram.message("tools.refund.policy")

    write_config(a.config.parent, STRICT, telegram=telegram)
    assert "tools.refund.policy" in await a.service.reload(SERVICE)
    assert (await b.gate.wait(request)).cause == "policy_changed"
    assert not (await health(b))["nodes"]["policies_differ"]
    assert await count(a, "settings_changed") == 2


async def test_the_settings_that_remain_apply_once_the_other_node_is_gone(node):
    a = await node()
    request = await a.gate.submit("refund")
    b = await node(STRICT)
    await a.stop()
    assert (await b.gate.wait(request)).cause == "policy_changed"


async def test_doctor_tells_when_the_policies_differ(node):
    a, b = await node(), await node(STRICT)
    a.config.chmod(0o600)
    assert "different policies" in (await nodgate("doctor", config=a.config)).out
    await b.stop()
    done = await nodgate("doctor", config=a.config)
    assert done.status == 0 and "different policies" not in done.out, done.out
