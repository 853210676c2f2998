import asyncio
import signal

import pytest

from nodgate import Gate
from nodgate.core.request import Request
from nodgate.service import backlog, timers, uptime
from support.processes import serving
from support.telegram import Refused
from support.world import ADMIN, until, write_config

POLICY = '[tools.read]\npolicy = "auto_approve"\n[tools.tidy]\non_timeout = "approve"'


async def leased(world):
    """A request as a hook makes it, which ends when nobody has waited on it for a minute."""
    return await world.transports["default"].call("submit", Request, {"tool": "deploy", "lease": 60})


async def test_a_stop_sent_during_an_outage_is_read_before_anything_runs(telegram, start):
    world = await start(POLICY, telegram=telegram)
    approved = await world.gate.submit("deploy")
    await world.operator.approve(approved)
    await world.stop()
    telegram.say(ADMIN, "/stop")
    telegram.fail("getUpdates", "drop")
    await world.start()
    decisions = await asyncio.gather(
        world.gate.wait(approved), *(world.gate.request("read") for _ in range(50))
    )
    assert {decision.cause for decision in decisions} == {"stopped"}


async def test_a_stop_sent_during_a_sleep_is_read_before_anything_runs(telegram, start):
    world = await start(POLICY, telegram=telegram)
    assert await world.gate.request("read")
    telegram.fail("getUpdates", "hang")  # The poll from before the sleep is dead, and nothing says so.
    telegram.interrupt_poll()
    await telegram.until(lambda: telegram.hanging)
    telegram.say(ADMIN, "/stop")
    world.sleep(600)
    assert (await world.gate.request("read")).cause == "stopped"


async def test_calls_wait_only_so_long_for_a_chat_that_is_down_and_cards_not_at_all(
    telegram, start, monkeypatch
):
    monkeypatch.setattr(backlog, "WAIT_SECONDS", 3600)
    telegram.down = True
    world = await start(POLICY, telegram=telegram)
    reading = asyncio.ensure_future(world.gate.request("read"))
    assert (await world.gate.submit("deploy")).status == "pending"
    assert not reading.done()
    world.ctx.uptime.woke_at -= 3600
    assert await reading


@pytest.mark.sqlite_only
async def test_a_really_frozen_service_reads_the_chat_first(telegram, tmp_path):
    config = write_config(tmp_path, POLICY, telegram=telegram)
    async with serving(config) as service, Gate.connect(config=config) as gate:
        assert await gate.request("read")
        telegram.fail("getUpdates", "hang")
        telegram.interrupt_poll()
        await telegram.until(lambda: telegram.hanging)
        service.send_signal(signal.SIGSTOP)
        telegram.say(ADMIN, "/stop")
        reading = asyncio.ensure_future(gate.request("read"))
        await asyncio.sleep(uptime.FROZEN_SECONDS + 0.2)
        service.send_signal(signal.SIGCONT)
        assert (await reading).cause == "stopped"


@pytest.mark.parametrize("timers_first", [True, False])
async def test_a_tap_counts_after_a_sleep_in_which_the_caller_could_not_renew(telegram, start, timers_first):
    world = await start(telegram=telegram)
    request = await leased(world)
    card = await telegram.card(request.code)
    world.sleep(65)
    if timers_first:
        await timers.sweep(world.ctx)
    assert "Approved by admin" in await telegram.tap(card, "Approve")
    assert await world.gate.wait(request)


async def test_a_caller_that_does_not_return_after_a_sleep_is_given_up(start):
    world = await start()
    request = await leased(world)
    world.sleep(65)
    await world.advance(0)
    assert (await world.operator.get(request)).status == "pending"
    await world.advance(31)
    assert (await world.operator.get(request)).cause == "abandoned"


async def test_silence_never_approves_across_a_sleep(telegram, start):
    world = await start(POLICY, telegram=telegram)
    request = await world.gate.submit("tidy")
    await telegram.message("This RUNS if nobody answers")
    world.sleep(200)
    await world.advance(0)
    await until(lambda: world.ctx.uptime.awake_since > request.created_at)
    await world.advance(101)
    assert (await world.gate.wait(request)).status == "expired"


@pytest.mark.parametrize("fault", [Refused("Bad Gateway", 502), "drop", "hang"], ids=str)
async def test_a_failing_menu_keeps_no_answer_out(telegram, start, fault):
    telegram.fail("setMyCommands", fault, times=1000)
    world = await start(telegram=telegram)
    request = await world.gate.submit("deploy")
    await telegram.tap(await telegram.card(), "Approve")
    assert await world.gate.wait(request)
