"""Less obvious ways to loosen the gate, from a channel that may not approve."""

import pytest

from nodgate import NodgateError
from support.world import TEAM

POLICY = '[tools.read]\npolicy = "auto_approve"\n[notification]\nchannels = ["telegram"]'


async def test_no_vote_is_lent(telegram, start):
    world = await start(POLICY, telegram=telegram, approvers=TEAM)

    with pytest.raises(NodgateError, match="Approve through telegram"):
        await (await world.approver("admin")).delegate("lead")

    assert "delegated" not in [event.type for event in await world.events()]


async def test_the_same_level_again_wipes_no_record(telegram, start):
    world = await start(POLICY, telegram=telegram)
    request = await world.gate.submit("deploy")
    await telegram.tap(await telegram.card(request.code), "Approve")
    await (await world.gate.wait(request)).report("failed")
    [before] = (await world.operator.levels()).agents
    assert before.record.executions == 1

    await world.operator.set_level(before.record.level, "default")

    assert await world.operator.pending() == []
    [after] = (await world.operator.levels()).agents
    assert after.record == before.record
    await world.operator.set_level(2)
    assert (await world.operator.levels()).agents[0].record.level == 2  # It still falls with the default.
