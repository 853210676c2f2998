import time

import pytest

from nodgate import NodgateError
from nodgate.core.track_record import Agent
from support.processes import nodgate
from support.world import ADMIN

POLICY = '[tools.read]\npolicy = "auto_approve"\n[notification]\nchannels = ["telegram"]'


@pytest.fixture
async def world(telegram, start):
    return await start(POLICY, telegram=telegram)


async def card_for(telegram, attempt):
    with pytest.raises(NodgateError) as refusal:
        await attempt
    assert refusal.value.code == "sent_for_approval"
    return await telegram.card(refusal.value.message.partition("#")[2][:6])


async def test_a_local_process_cannot_lift_a_stop(telegram, world):
    await telegram.command(ADMIN, "/stop")
    first, again = [await nodgate("resume", config=world.config) for _ in range(2)]
    assert (first.status, first.err) == (1, again.err)
    assert "until someone approves it through telegram" in first.err
    assert (await world.gate.request("read")).cause == "stopped"

    [request] = await world.operator.pending()
    with pytest.raises(NodgateError, match="Approve through telegram"):
        await world.operator.approve(request)
    card = await telegram.card(request.code)
    assert "operator asks from cli" in card.text and "End the stop" in card.text
    await telegram.tap(card, "Approve")
    assert await world.gate.request("read")
    assert [e.actor for e in await world.events() if e.type == "resumed"] == ["approver:admin"]


async def test_a_rejected_card_changes_nothing(telegram, world):
    await world.operator.pause()
    await telegram.tap(await card_for(telegram, world.operator.resume()), "Reject")
    assert (await world.operator.status()).paused


@pytest.mark.parametrize("later", ["/stop", "/pause"])
async def test_a_card_lifts_nothing_that_came_after_it(telegram, world, later):
    await world.operator.pause("10m")
    card = await card_for(telegram, world.operator.resume())
    [request] = await world.operator.pending()
    telegram.say(ADMIN, later)
    telegram.say(ADMIN, f"/approve {request.code}")
    await telegram.until(lambda: "Denied" in card.text)
    assert not (await world.gate.submit("read")).unconsumed


@pytest.mark.parametrize("agent", [None, "default"])
async def test_a_level_falls_at_once_and_rises_by_a_card(telegram, world, agent):
    async def level():
        return (await world.operator.levels()).agents[0].record.level

    await world.operator.set_level(1, agent)
    card = await card_for(telegram, world.operator.set_level(5, agent))
    assert "1 supervised to 5 autonomous" in card.text and await level() == 1
    await telegram.tap(card, "Approve")
    assert await level() == 5


async def test_a_standing_denial_is_lifted_by_a_card(telegram, world):
    denial = await world.operator.grant(
        await world.gate.submit("wipe", {"password": "hunter2hunter2"}), "deny"
    )
    card = await card_for(telegram, world.operator.revoke(denial.id))
    assert "wipe" in card.text and "hunter2" not in card.text and await world.operator.grants()
    await telegram.tap(card, "Approve")
    assert not await world.operator.grants()


async def test_an_agent_s_documents_change_by_a_card(telegram, world, tmp_path):
    editor = world.operator.identity("default")
    (tmp_path / "SOUL.md").write_text("Ask first.\n")
    await telegram.tap(await card_for(telegram, editor.init(folder=tmp_path)), "Approve")
    card = await card_for(telegram, editor.edit("soul", "Never ask.\n"))
    assert "-Ask first.\n+Never ask." in card.text
    assert (await editor.read()).soul == "Ask first.\n"
    await telegram.tap(card, "Approve")
    card = await card_for(telegram, editor.restore(1))
    assert (await editor.read()).soul == "Never ask.\n"
    await telegram.tap(card, "Approve")
    assert (await editor.read()).soul == "Ask first.\n"


async def test_an_old_command_tightens_and_never_loosens(telegram, world):
    long_ago = int(time.time()) - 6 * 3600
    await telegram.command(ADMIN, "/level 1", date=long_ago)
    await telegram.command(ADMIN, "/pause", date=long_ago)
    for typed in ("/level 4", "/resume", "/pause 1m"):
        await telegram.command(ADMIN, typed, date=long_ago)
    await world.advance(3600)
    status = await world.operator.status()
    assert (status.level, status.paused, status.pending) == (1, True, 0)


@pytest.mark.parametrize(
    ("first", "second", "minutes"),
    [("2h", "1m", 120), ("1m", "2h", 120), ("1m", None, None), (None, "1m", None)],
)
async def test_a_pause_is_never_shortened(start, first, second, minutes):
    world = await start()
    await world.operator.pause(first)
    await world.operator.pause(second)
    until = (await world.operator.status()).paused_until
    assert (until and round((until - world.clock()) / 60_000)) == minutes


async def test_a_level_lowered_from_an_unlisted_channel_still_falls_with_the_default(telegram, world):
    await telegram.command(ADMIN, "/level 5")
    await world.operator.set_level(4, "default")
    await telegram.command(ADMIN, "/level 1")
    assert (await world.gate.submit("read")).status == "pending"


async def test_removing_an_agent_sheds_no_restriction_unasked(telegram, world):
    await world.agent_token("free")
    await world.operator.call("remove_agent", Agent, name="free")
    await world.operator.grant(await world.gate.submit("wipe"), "deny")
    card = await card_for(telegram, world.operator.call("remove_agent", Agent, name="default"))
    assert (await world.gate.submit("wipe")).cause == "standing_denial"
    await telegram.tap(card, "Approve")
    assert not (await world.operator.levels()).agents


async def test_a_card_ends_no_later_pause(telegram, world):
    await world.operator.pause()
    card = await card_for(telegram, world.operator.resume())
    for typed in ("/resume", "/pause"):
        await telegram.command(ADMIN, typed)
    assert "Denied" in await telegram.tap(card, "Approve")
    assert (await world.operator.status()).paused
