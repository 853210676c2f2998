"""A control does what its user saw and meant."""

import pytest

from nodgate import NodgateError
from nodgate.protocol.trust import Controls, typed_pause
from support.world import TEAM


@pytest.mark.parametrize(("typed", "seconds"), [("30", 1800), ("３０", 1800), ("1.5", 90), ("2 h", 7200)])
async def test_a_typed_pause_gets_its_unit_before_it_reaches_the_service(start, typed, seconds):
    world = await start()
    if typed_pause(typed) != typed:
        with pytest.raises(NodgateError, match="a unit"):
            await world.operator.pause(typed)
    await world.operator.pause(typed_pause(typed))
    assert (await world.operator.status()).paused_until == (await world.events())[-1].at + seconds * 1000


@pytest.mark.parametrize("since", [["stop"], ["pause"], ["resume", "pause"]])
async def test_a_resume_lifts_only_the_hold_that_it_names(start, since):
    world = await start()
    await world.operator.pause("5m")
    seen = (await world.operator.status()).hold
    for operation in since:
        await world.operator.call(operation, Controls)
    with pytest.raises(NodgateError, match="Someone has paused, stopped or resumed"):
        await world.operator.call("resume", Controls, hold=seen)
    status = await world.operator.status()
    assert status.paused
    await world.operator.call("resume", Controls, hold=status.hold)
    assert not (await world.operator.status()).paused


async def test_following_the_default_takes_a_channel_that_may_approve(telegram, start):
    world = await start('notification.channels = ["telegram"]', telegram=telegram, approvers=TEAM)
    await world.operator.set_level(3, "default")
    with pytest.raises(NodgateError, match="loosens the gate"):
        await world.operator.set_level("default", "default")
    assert (await world.operator.levels()).agents[0].level == 3
    card = await telegram.card()
    assert "follow the default" in card.text
    await telegram.tap(card, "Approve")
    assert (await world.operator.levels()).agents[0].level is None
