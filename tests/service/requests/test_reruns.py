import asyncio

import pytest

from nodgate.core.request import Request
from support.world import until

REFUND = {"tool": "refund", "arguments": {"order": "A-1"}, "will_report": True}


async def submit(world, **changes):
    return await world.transports["default"].call("submit", Request, REFUND | changes)


@pytest.mark.parametrize("scope", ["call", "tool"])
async def test_a_call_that_never_reported_warns_its_rerun_and_no_grant_covers_that(telegram, start, scope):
    world = await start('on_timeout = "approve"', telegram=telegram)
    await world.operator.grant(first := await submit(world), scope, "1d")
    assert await world.gate.wait(first)
    await world.restart()
    await world.advance(120)

    rerun = await submit(world)
    assert (rerun.status, rerun.approves_on_timeout) == ("pending", False)
    card = await telegram.card(rerun.code)
    assert "The same call started 2 min ago and never reported" in card.text
    await telegram.tap(card, "Approve")
    await (await world.gate.wait(rerun)).report("succeeded")
    assert (await submit(world)).cause == "grant"


async def test_the_rerun_of_an_edited_call_is_warned_too(start):
    world = await start()
    await world.operator.edit(first := await submit(world, accept_edits=True), {"order": "A-2"})
    assert await world.gate.wait(first)
    assert (await submit(world)).unreported_since


async def test_a_caller_that_never_reports_keeps_its_grants(start):
    world = await start()
    await world.operator.grant(first := await submit(world, will_report=False), "call", "1h")
    assert await world.gate.wait(first)
    assert (await submit(world, will_report=False)).cause == "grant"


async def test_a_warned_rerun_is_not_approved_from_a_list(telegram, start):
    world = await start(telegram=telegram)
    await world.operator.approve(first := await submit(world))
    assert await world.gate.wait(first)
    telegram.down = True
    others = (submit(world, arguments={"order": order}) for order in range(3))
    *_, rerun = await asyncio.gather(*others, submit(world))
    telegram.down = False
    listing = await telegram.message("4 waiting")
    await until(lambda: world.ctx.db.read("SELECT 1 FROM cards WHERE list_message IS NOT NULL"))
    await telegram.tap(listing, "Approve the 3")
    assert [request.id for request in await world.operator.pending()] == [rerun.id]


async def test_no_exact_grant_is_offered_or_honoured_where_something_is_hidden(start):
    world = await start()
    await world.operator.grant(await submit(world, will_report=False), "call", "1h")
    hiding = await submit(world, hides_arguments=True)
    assert (hiding.status, hiding.grant_scopes) == ("pending", ("tool",))


async def test_a_grant_holds_only_for_the_guard_that_its_card_lifted(start):
    world = await start()
    fetch = {"tool": "Bash", "arguments": {"command": "npm install"}, "will_report": False}
    for scope, plain in [(scope, await submit(world, **fetch)) for scope in ("call", "prefix")]:
        await world.operator.grant(plain, scope, "1h")
    to_registry = await submit(world, **fetch, lifts="network:registry.example")
    await world.operator.grant(to_registry, "prefix", "1h")
    lifts = ("network:registry.example", "network:other.example", "sandbox")
    assert [(await submit(world, **fetch, lifts=lift)).cause for lift in lifts] == ["grant", None, None]
