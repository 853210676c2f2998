import asyncio

import pytest

from support.processes import nodgate
from support.world import ADMIN, until

POLICY = '[tools.read]\npolicy = "auto_approve"\n[tools.wipe]\npolicy = "always_deny"'


async def test_a_pause_makes_everything_ask_until_it_ends(telegram, start):
    world = await start(POLICY, telegram=telegram)
    await world.operator.grant(await world.gate.submit("tidy"), "tool", "1d")
    telegram.say(ADMIN, "/pause 30m")
    await telegram.message("everything asks for 30 min")
    await world.restart()

    statuses = [(await world.gate.submit(tool)).status for tool in ("read", "tidy", "wipe")]
    assert statuses == ["pending", "pending", "denied"]
    await telegram.message("Asked because nodgate is paused")
    await world.advance(1800)
    assert [(await world.gate.submit(tool)).cause for tool in ("read", "tidy")] == ["rule", "grant"]


@pytest.mark.parametrize("typed", ["/pause", "/pause for a bit"])
async def test_a_pause_without_a_readable_time_lasts_until_resume(telegram, start, typed):
    world = await start(POLICY, telegram=telegram)
    telegram.say(ADMIN, typed)
    await telegram.message("until /resume")
    await world.all_sent()  # Or a late reply passes for the answer to /status.
    await world.advance(86400 * 30)
    assert "Paused" in (await telegram.command(ADMIN, "/status")).text
    await telegram.command(ADMIN, "/resume")
    assert await world.gate.request("read")


async def test_a_bare_number_is_minutes_on_the_command_line_too(start):
    world = await start(POLICY)
    await nodgate("pause", "30", config=world.config)
    await world.advance(29 * 60)
    assert (await world.operator.status()).paused
    await world.advance(60)
    assert not (await world.operator.status()).paused


async def test_a_stop_ends_all_that_is_in_flight_and_holds_until_resume(telegram, start):
    world = await start(POLICY, telegram=telegram)
    waiting, approved, unasked = [await world.gate.submit(tool) for tool in ("deploy", "deploy", "read")]
    running = await world.gate.request("read")
    await world.operator.approve(approved)
    telegram.say(ADMIN, "/stop")
    await telegram.message("Requests ended: 3")
    await world.restart()

    assert (await world.gate.request("read")).cause == "stopped"
    assert (await world.gate.question("May I?")).status == "denied"
    assert "denied (stopped)" in (await nodgate("ask", "May I?", config=world.config)).err
    await world.operator.resume()
    for request in (waiting, approved, unasked):
        decision = await world.gate.wait(request)
        assert (bool(decision), decision.status, decision.cause) == (False, "denied", "stopped")
    assert (await world.operator.get(running.request_id)).stage == "started"
    assert await world.gate.request("read")


async def test_a_pause_takes_back_unspent_approvals_that_no_person_gave(start_either):
    world = await start_either(POLICY)
    by_person = await world.gate.submit("tidy")
    await world.operator.grant(by_person, "tool", "1d")
    by_grant, by_rule = await world.gate.submit("tidy"), await world.gate.submit("read")
    await world.operator.pause()
    assert [bool(await world.gate.wait(r)) for r in (by_person, by_grant, by_rule)] == [True, False, False]


@pytest.mark.parametrize("brake", ["pause", "stop"])
async def test_nothing_starts_after_the_brake_however_hard_agents_ask(start_either, brake):
    world = await start_either(POLICY)

    async def agent(splits):
        while await (world.gate.wait(await world.gate.submit("read", timeout=0.01)) if splits else ask()):
            pass
        assert not await ask()

    def ask():
        return world.gate.request("read", timeout=0.01)

    agents = asyncio.gather(*(agent(n % 2) for n in range(10)))
    await until(lambda: world.operator.history(1, status="approved"))
    await getattr(world.operator, brake)()
    await agents
    events = await world.events()
    braked = next(event.seq for event in events if event.type in ("paused", "stopped"))
    assert not [e for e in events[braked:] if e.type == "consumed" or '"consumed"' in e.data]
