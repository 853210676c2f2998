import pytest

from nodgate import NodgateError


async def test_a_caller_that_lost_the_approval_cannot_report_on_the_run_that_won_it(start):
    world = await start()
    request = await world.operator.approve(await world.gate.submit("refund"))
    won, lost = await world.gate.wait(request), await world.gate.wait(request)

    with pytest.raises(NodgateError) as refusal:
        await lost.report("failed")
    await won.report("succeeded")

    assert refusal.value.code == "not_consumed"
    assert (await world.operator.get(request.id)).outcome == "succeeded"
