"""From a channel that may not approve, a new name is no way around an agent's restrictions."""

import pytest

from nodgate import Gate, NodgateError
from support.processes import nodgate
from support.world import ADMIN

POLICY = '[tools.read]\npolicy = "auto_approve"\n[notification]\nchannels = ["telegram"]\n'
BY_NAME = "[[rules]]\ntools = ['refund']\nwhen = 'agent == \"fresh\"'\npolicy = 'auto_approve'"
BY_BUDGET = "[tools.refund]\npolicy = 'auto_approve'\nbudget = { calls = 1, per = 'agent', period = '1d' }"


@pytest.mark.parametrize("restriction", ["level", "denial", "rule", "budget"])
async def test_adding_an_agent_takes_a_card(telegram, start, restriction):
    entries = {"rule": BY_NAME, "budget": BY_BUDGET}.get(restriction, "")
    world = await start(POLICY + entries, telegram=telegram)
    if restriction == "level":
        await telegram.command(ADMIN, "/level default 1")
    elif restriction == "denial":
        await world.operator.grant(await world.gate.submit("wipe"), "deny")

    with pytest.raises(NodgateError) as refusal:
        await world.agent_token("fresh")
    assert refusal.value.code == "sent_for_approval"
    card = await telegram.card((await world.operator.pending())[0].code)
    assert "added as fresh" in card.text
    await telegram.tap(card, "Approve")

    with pytest.raises(NodgateError, match="Nothing has changed"):
        await world.agent_token("another")
    assert await world.agent_token("fresh")
    await world.operator.call("remove_agent", dict, name="fresh")
    with pytest.raises(NodgateError, match="Nothing has changed"):
        await world.agent_token("fresh")


async def test_so_does_provisioning_or_renaming_an_instance(telegram, start, http):
    world = await start(POLICY + BY_NAME, telegram=telegram)
    [agent] = (await world.operator.levels()).agents
    for route in ("POST /v1/instances", f"PATCH /v1/instances/{agent.id}"):
        sent = world, route, {"instance_name": "fresh"}
        assert (await http(*sent, token=world.token("operator"))).refusal == (403, "sent_for_approval")
        await telegram.tap(await telegram.card((await world.operator.pending())[0].code), "Approve")
        assert (await http(*sent, token=world.token("operator"))).status < 300


async def test_the_operator_s_own_calls_ask_once_there_is_something_to_escape(telegram, start):
    world = await start(POLICY, telegram=telegram)
    assert (await nodgate("agent", "add", "free", config=world.config)).status == 0
    async with Gate.connect(world.url, world.token("operator")) as gate:
        assert await gate.request("read")
        await telegram.command(ADMIN, "/level default 1")
        assert (await gate.submit("read")).status == "pending"
