import json

import pytest

from nodgate import NodgateError
from support.world import ADMIN, write_config

POLICY = """
[promotion]
executions = 10
success_rate = 0.9
override_rate = 0.1
[tools.read]
policy = "auto_approve"
[tools.tidy]
risk_level = "medium"
[tools.push]
risk_level = "high"
"""


@pytest.fixture
async def world(start):
    return await start(POLICY)


async def work(world, times=1, tool="tidy", outcome="succeeded"):
    for number in range(times):
        request = await world.gate.submit(tool, {"n": number})
        if request.status == "pending":
            await (world.operator.reject if outcome == "rejected" else world.operator.approve)(request)
        if (decision := await world.gate.wait(request)) and outcome:
            await decision.report(outcome)


async def record(world):
    return (await world.operator.levels()).agents[0].record


async def test_levels_are_shown_set_announced_and_kept(telegram, start):
    world = await start(POLICY, telegram=telegram)
    await world.agent("other")
    assert (
        "moved default from level 3 assisted to 4 delegated"
        in (await telegram.command(ADMIN, "/level default ４")).text
    )
    assert (
        "default level from 3 assisted to 1 supervised"
        in (await telegram.command(ADMIN, "/level Supervised")).text
    )
    assert "must be 1 to 5" in (await telegram.command(ADMIN, "/level other 6")).text
    await world.restart()

    other = await world.agent("other")
    assert [(await gate.submit("read")).status for gate in (world.gate, other)] == ["approved", "pending"]
    await telegram.message("supervised (level 1)")
    assert [(await world.gate.submit(tool)).cause for tool in ("tidy", "push", "unknown")] == [
        "level",
        None,
        None,
    ]
    telegram.say(ADMIN, "/level")
    assert "default: 4 delegated · 0 ran" in (await telegram.message("Default level: 1 supervised")).text
    assert sum(event.type == "level_changed" for event in await world.events()) == 2


async def test_low_confidence_asks_or_is_handed_over(telegram, start):
    world = await start(POLICY, telegram=telegram)
    request = await world.gate.submit("read", confidence=0.8)
    assert "The agent claims 80% confidence" in (await telegram.card(request.code)).text
    decision = await world.gate.request("push", {"branch": "main"}, confidence=0.7, reason="Tests are flaky")
    assert (decision.cause, "a person will take it over" in decision.message) == ("handed_over", True)
    assert {'push branch: "main"', "Tests are flaky"} <= set(
        (await telegram.message("take over")).spans("code")
    )


async def test_a_good_record_earns_one_offer_that_shows_what_would_change(telegram, start):
    world = await start(POLICY, telegram=telegram)
    await work(world, outcome="rejected")
    await work(world, 9)
    assert not await world.operator.pending()
    await work(world, 3)
    [offer] = await world.operator.pending()
    card = await telegram.card(offer.code)
    for told in (
        "Level 3 assisted → 4 delegated",
        "10 ran, 10 succeeded",
        "Rejected calls that would now run unasked: 1",
        'tidy {"n":8}',
    ):
        assert told in card.text
    assert (await record(world)).level == 3

    await telegram.tap(card, "Approve")
    assert ((await record(world)).level, (await record(world)).executions) == (4, 0)
    [change] = [json.loads(event.data) for event in await world.events() if event.type == "level_changed"]
    assert change["record"] == {"executions": 12, "successes": 12, "failures": 0, "overrides": 1}

    await work(world, 2, outcome="failed")
    await work(world)
    await work(world, 2, outcome="failed")
    assert (await record(world)).level == 4
    await work(world, outcome="failed")
    await telegram.message("After 3 failures in a row")
    await work(world, 5, outcome="failed")
    assert (await record(world)).level == 3


@pytest.mark.parametrize(
    ("tool", "flaw"),
    [("tidy", "failed"), ("tidy", "rejected"), ("tidy", None), ("push", "succeeded"), ("read", "succeeded")],
)
async def test_no_offer_on_a_poor_record_or_when_nothing_would_change(world, tool, flaw):
    await work(world, 2, tool, flaw)
    await work(world, 12, tool)
    assert not await world.operator.pending()


@pytest.mark.parametrize(("ending", "offers_later"), [("rejected", 0), ("expired", 1), ("overtaken", 0)])
async def test_only_a_persons_yes_promotes(start, ending, offers_later):
    world = await start('on_timeout = "approve"\n' + POLICY)
    await work(world, 10)
    [offer] = await world.operator.pending()
    if ending == "rejected":
        await world.operator.reject(offer)
    elif ending == "expired":
        await world.advance(7 * 86400)
    else:
        await world.operator.set_level(2, "default")
    assert (await record(world)).level <= 3 and not await world.operator.pending()
    await work(world, 9 if ending == "overtaken" else 10)
    assert len(await world.operator.pending()) == offers_later


async def test_a_level_that_a_person_set_is_not_lost_on_failures(world):
    await world.operator.set_level(4, "default")
    await work(world, 5, outcome="failed")
    assert ((await record(world)).level, (await record(world)).failures) == (4, 5)


@pytest.mark.parametrize(("flaw", "times"), [("failed", 3), ("rejected", 1)])
async def test_an_offer_is_withdrawn_once_its_card_no_longer_tells_the_truth(world, flaw, times):
    await work(world, 10)
    [offer] = await world.operator.pending()
    await work(world, times, outcome=flaw)
    assert (await world.operator.get(offer)).cause == "stale"


async def test_an_outcome_counts_only_at_the_level_at_which_its_call_began(world):
    old = [await world.gate.request("read") for _ in range(2)]
    await world.advance(1)
    await world.operator.set_level(4, "default")
    await work(world, outcome=None)
    for decision, outcome in zip(old, ("succeeded", "failed"), strict=True):
        await decision.report(outcome)
    counts = await record(world)
    assert (counts.executions, counts.successes, counts.failures) == (1, 0, 0)


@pytest.mark.parametrize("agent", ["default", None])
@pytest.mark.parametrize(("level", "read_runs"), [(3, True), (1, False)])
async def test_a_lower_level_takes_back_unspent_approvals_that_it_would_not_give(
    world, agent, level, read_runs
):
    await world.operator.set_level(4, agent)
    requests = [await world.gate.submit(tool) for tool in ("tidy", "read")]
    await world.operator.set_level(level, agent)
    assert [bool(await world.gate.wait(request)) for request in requests] == [False, read_runs]


async def test_a_default_that_the_config_replaced_does_not_come_back(world):
    await world.operator.set_level(5)
    for level in (1, 3):
        write_config(world.config.parent, f"level = {level}\n{POLICY}")
        await world.restart()
        assert (await world.operator.levels()).default == level


async def test_setting_the_level_that_holds_keeps_the_record_and_the_way_down(world):
    await work(world, 10)
    await world.operator.approve((await world.pending())[0])
    await work(world, 2)
    before, logged = await world.operator.levels(), await world.events()
    await world.operator.set_level(4, "default")
    await world.operator.set_level(3)
    assert (await world.operator.levels(), await world.events()) == (before, logged)
    await work(world, 3, outcome="failed")
    assert (await record(world)).level == 3


async def test_an_agent_leaves_the_default_and_follows_it_again(world):
    await work(world, 2)
    steps = [
        (3, "default", (3, 3, 2)),
        ("default", "default", (None, 3, 2)),
        (2, None, (None, 2, 0)),
        (5, "default", (5, 5, 0)),
        ("Default", "default", (None, 2, 0)),
    ]
    for level, name, expected in steps:
        await world.operator.set_level(level, name)
        [agent] = (await world.operator.levels()).agents
        assert (agent.level, agent.record.level, agent.record.executions) == expected
    with pytest.raises(NodgateError, match="must be 1 to 5"):
        await world.operator.set_level("default")
