"""An approval that no person gave survives a reload only if the new policy would give it too."""

import pytest

from support.world import write_config

SILENCE = 'on_timeout = "approve"\n'
UNRELATED = 'tools.other.risk_level = "high"'


async def reload(world, policy, **settings):
    write_config(world.config.parent, policy, **settings)
    assert await world.operator.call("reload", list[str])


@pytest.mark.parametrize(
    ("policy", "cause"), [(UNRELATED, "grant"), ("tools.tidy.allow_grants = false", "policy_changed")]
)
async def test_one_by_a_grant(start, policy, cause):
    world = await start()
    await world.operator.grant(await world.gate.submit("tidy"), "tool", "1h")
    request = await world.gate.submit("tidy", {"n": 2})
    assert request.cause == "grant"

    await reload(world, policy)

    decision = await world.gate.wait(request)
    assert (bool(decision), decision.cause) == (cause == "grant", cause)


@pytest.mark.parametrize(("policy", "cause"), [(SILENCE + UNRELATED, "timeout"), ("", "policy_changed")])
async def test_one_by_silence(telegram, start, policy, cause):
    world = await start(SILENCE, telegram=telegram)
    await world.channel_is(telegram, "up")
    request = await world.gate.submit("tidy")
    await telegram.card(request.code)
    await world.all_sent()
    await world.advance(300)
    assert (await world.operator.get(request.id)).status == "approved"

    await reload(world, policy, telegram=telegram)

    decision = await world.gate.wait(request)
    assert (bool(decision), decision.cause) == (cause == "timeout", cause)
