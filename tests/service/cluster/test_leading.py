"""One node leads, and nodes that differ say so."""

import asyncio
from typing import Any

import aiohttp
import pytest

from nodgate.channels.telegram import bot
from nodgate.core.actor import SERVICE
from nodgate.errors import ConfigError, NodgateError
from nodgate.service import timers
from nodgate.service.admin import reconfigure
from nodgate.service.cluster import nodes
from nodgate.store.records import Record
from support.processes import nodgate
from support.world import ADMIN, LEAD, TEAM, until, write_config

pytestmark = pytest.mark.postgres

SILENCE = 'timeout = 60\non_timeout = "approve"'
STRICT = '[tools.refund]\npolicy = "always_deny"'


async def health(world):
    async with aiohttp.ClientSession() as session, session.get(f"{world.url}/healthz") as response:
        return await response.json()


async def count(world, kind):
    return [event.type for event in await world.events()].count(kind)


async def telegram_is_up(world):
    return (await health(world)).get("channels", {}).get("telegram") == "up"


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
    await until(lambda: world.ctx.db.read("SELECT 1 FROM cards WHERE fully_shown_at IS NOT NULL"))
    if takeover:
        old, world = world, await node(SILENCE, telegram=telegram)
        await old.stop()
        await until(lambda: world.service.node.held() and telegram_is_up(world))
    await world.advance(61)
    assert (await world.gate.wait(request)).status == status


async def test_a_leader_that_was_replaced_unawares_can_do_none_of_its_work(relay, node):
    a = await node(database=relay.url)
    b, work = await node(), a.service.node.fenced
    await work.db.write(timers.tidy)
    relay.cut = True
    await relay.disconnect()
    await b.advance(nodes.LEASE_MS / 1000, run_timers=False)  # While a's own clock stands still.
    await until(b.service.node.held)
    assert a.service.node.held()
    relay.cut = False
    with pytest.raises(NodgateError, match="no longer leads"):
        await work.db.write(lambda tx: Record("stale", Any).put(tx, value=True))
    await until(lambda: not a.service.node.held())
    with pytest.raises(NodgateError, match="no longer leads"):
        await work.db.read("SELECT 1")
    assert (await a.gate.submit("refund")).status == "pending"


async def test_a_leader_that_is_cut_off_stops_polling_even_amid_a_reload(telegram, relay, node, monkeypatch):
    monkeypatch.setattr(nodes, "LEASE_MS", 2000)
    world = await node(telegram=telegram, database=relay.url)
    await until(lambda: telegram_is_up(world))
    stuck = asyncio.Event()
    monkeypatch.setattr(reconfigure, "adopt", lambda *_: stuck.set() or asyncio.Future())
    reloading = asyncio.ensure_future(world.service.reload(SERVICE))
    await stuck.wait()
    relay.cut = True
    await relay.disconnect()
    await until(lambda: not any("Telegram.run" in repr(task) for task in asyncio.all_tasks()))
    reloading.cancel()


async def test_a_tap_that_the_leader_could_not_store_counts_on_the_next(telegram, relay, node):
    a, b = await node(telegram=telegram, database=relay.url), await node(telegram=telegram)
    request = await b.gate.submit("refund")
    card = await telegram.card(request.code)
    await until(lambda: b.ctx.db.read("SELECT 1 FROM cards WHERE fully_shown_at IS NOT NULL"))
    relay.cut = True
    await relay.disconnect()
    telegram.press(card, "Reject")
    await until(lambda: a.ctx.listeners["telegram"].state.state == "down")
    await a.stop()
    await b.ctx.db.write(lambda tx: Record("nodes", Any).delete(tx))  # As when its lease has run out.
    assert (await b.gate.wait(request)).cause == "person"


async def test_a_reload_holds_at_once_for_the_leaders_work(telegram, node):
    world = await node(telegram=telegram, approvers=TEAM)
    card = await telegram.card((await world.gate.submit("refund")).code, LEAD)
    write_config(world.config.parent, telegram=telegram)
    await world.service.reload(SERVICE)
    assert str(LEAD) in await telegram.tap(card, "Approve")  # The reply that any stranger gets.
    assert await world.operator.pending()


async def test_a_node_that_could_not_lead_does_not_start(node):
    await node()
    with pytest.raises(ConfigError, match="Apprise cannot use URL"):
        await node('notification.urls = ["nonsense://"]')


async def test_a_node_that_cannot_start_its_channels_passes_the_lead_on(telegram, node, monkeypatch):
    a, b = await node(telegram=telegram), await node(telegram=telegram)
    failures, connect = [], bot.connect

    def connect_unless_on_b(*arguments):
        if b.service.node.held():
            failures.append(1)
            raise OSError("too many open files")
        return connect(*arguments)

    monkeypatch.setattr(bot, "connect", connect_unless_on_b)
    await a.stop()
    await until(lambda: failures)
    c = await node(telegram=telegram)
    await telegram.card((await b.gate.submit("refund")).code)
    assert c.service.node.held()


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


async def test_doctor_reports_when_the_policies_differ(node):
    a, b = await node(), await node(STRICT)
    a.config.chmod(0o600)
    assert "different policies" in (await nodgate("doctor", config=a.config)).out
    await b.stop()
    done = await nodgate("doctor", config=a.config)
    assert done.status == 0 and "different policies" not in done.out, done.out
