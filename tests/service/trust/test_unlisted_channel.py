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

    with pytest.raises(NodgateError) as refusal:
        await world.operator.set_level(before.record.level, "default")

    assert refusal.value.code == "sent_for_approval"
    assert (await world.operator.levels()).agents == [before]
