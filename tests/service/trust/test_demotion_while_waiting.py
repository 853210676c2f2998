import pytest


@pytest.mark.parametrize(("level", "status"), [(2, "approved"), (1, "expired")])
async def test_silence_approves_nothing_for_an_agent_that_is_now_supervised(telegram, start, level, status):
    world = await start('on_timeout = "approve"\nlevel = 2', telegram=telegram)
    await world.channel_is(telegram, "up")
    request = await world.gate.submit("tidy")
    assert "This RUNS if nobody answers" in (await telegram.card(request.code)).text
    await world.all_sent()

    await world.operator.set_level(level, "default")
    await world.advance(300)

    assert (await world.gate.wait(request)).status == status
