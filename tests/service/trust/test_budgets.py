import asyncio
from decimal import Decimal

import pytest

from nodgate.config import load
from nodgate.errors import ConfigError
from nodgate.policy.entries import Rule
from nodgate.service import timers
from support.processes import nodgate
from support.world import write_config

POLICY = """
[tools.refund]
policy = "auto_approve"
budget = { sum = "args.amount", limit = 200, per = "args.order", period = "1d" }
[tools.tip]
policy = "auto_approve"
budget = { sum = "args.payment.total", limit = 0.3, calls = 3, period = "1h" }
[tools.mail]
policy = "auto_approve"
budget = { calls = 1, per = ["agent", "args.to"], period = "1h" }
"""


@pytest.fixture
async def world(start):
    return await start(POLICY)


async def runs(world, amount, order="A-1"):
    return (await world.gate.submit("refund", {"order": order, "amount": amount})).status == "approved"


async def test_racing_refunds_stop_at_the_limit_of_each_order(start_either):
    world = await start_either(POLICY)
    ran = await asyncio.gather(*(runs(world, 50, order) for _ in range(20) for order in ("A-1", 7)))
    assert (sum(ran[::2]), sum(ran[1::2])) == (4, 4)
    await world.restart()
    assert [await runs(world, 1, order) for order in (" a-1", "Ａ-1", "7", 7.0, "A-2")] == [False] * 4 + [
        True
    ]


async def test_the_period_slides(world):
    assert await runs(world, 150)
    await world.advance(20 * 3600)
    assert [await runs(world, amount) for amount in (51, 49.99, Decimal("0.01"), 0, 1e-30)] == [0, 1, 1, 1, 0]
    await world.advance(-3600)  # A clock that steps back frees nothing.
    assert [await runs(world, amount) for amount in (0, 1)] == [True, False]
    await world.advance(5 * 3600)
    await world.ctx.db.write(timers.tidy)
    assert [await runs(world, amount) for amount in (151, 150, 1)] == [False, True, False]


async def test_decimals_are_exact_and_calls_count_too(world):
    async def tip(total):
        return (await world.gate.submit("tip", {"payment": {"total": total}})).status == "approved"

    assert [await tip(total) for total in (0.1, 0.2, Decimal("1e-38"), 0, 0)] == [1, 1, 0, 1, 0]


async def test_what_cannot_be_counted_asks_and_frees_nothing(world):
    assert await runs(world, 199)
    for amount in (-50, -0.01, "1", None, True, [1], {}, Decimal("1e-999999"), Decimal("1e999999"), 10**400):
        request = await world.gate.submit("refund", {"order": "A-1", "amount": amount})
        assert (request.status, request.budget.unreadable) == ("pending", "args.amount")
        await world.operator.approve(request)
        assert await world.gate.wait(request)
    assert not any([await runs(world, 1, order) for order in (None, "", " ", ["A-2"], {}, False)])
    assert (await world.gate.submit("refund", {"order": "A-1"})).status == "pending"
    assert [await runs(world, amount) for amount in (2, 1)] == [False, True]


async def test_a_second_rule_caps_the_total(start):
    world = await start("""
        [[rules]]
        tools = "refund"
        policy = "auto_approve"
        budget = { sum = "args.amount", limit = 100, per = "args.order", period = "1d" }
        [[rules]]
        tools = "refund"
        policy = "auto_approve"
        budget = { sum = "args.amount", limit = 250, period = "1d" }""")
    assert [await runs(world, 100, order) for order in "aabc"] == [True, False, True, False]


@pytest.mark.parametrize(
    ("narrower", "ran"),
    [
        ('policy = "auto_approve"', 2),
        ('risk_level = "low"', 2),
        ('policy = "auto_approve", budget = { calls = 9, period = "1d" }', 2),
        ('policy = "auto_approve", budget = { sum = "args.amount", limit = 150, period = "1d" }', 3),
    ],
)
async def test_only_another_limit_on_money_replaces_one(start, narrower, ran):
    world = await start(f"""
        rules = [{{ tools = "refund", when = "args.amount <= 50", {narrower} }}]
        [tools.refund]
        policy = "auto_approve"
        budget = {{ sum = "args.amount", limit = 100, period = "1d" }}""")
    assert sum([await runs(world, 50, "a") for _ in range(4)]) == ran


async def test_explain_shows_the_budget(tmp_path):
    done = await nodgate("explain", "refund", config=write_config(tmp_path, POLICY))
    assert "args.amount ≤ 200 in any 86400 s, for each args.order" in done.out


def test_an_unnamed_rule_keeps_the_label_that_its_uses_are_stored_under():
    rule = Rule(tools=["read"], policy="auto_approve", budget={"calls": 2, "period": "1h"})
    assert rule.label == "read #aef3d4"


async def test_calls_can_be_counted_apart(world):
    other = await world.agent("other")
    sent = [await gate.submit("mail", {"to": to}) for gate in (world.gate, other) for to in "aab"]
    assert [request.status for request in sent] == ["approved", "pending", "approved"] * 2


@pytest.mark.sqlite_only
async def test_the_card_says_how_much_is_used_and_offers_no_grant(telegram, start):
    world = await start(POLICY, telegram=telegram)
    assert [await runs(world, amount) for amount in (180.5, 50, "50")] == [True, False, False]
    card = await telegram.message("Over budget: 180.5 of 200 used in 1 d for this order, and this adds 50.")
    assert not any("allow" in label for label in card.buttons)
    await telegram.message("cannot count args.amount")


@pytest.mark.parametrize(
    ("budget", "fault"),
    [
        ({}, "needs calls"),
        ({"sum": "args.amount"}, "both sum"),
        ({"calls": 1, "limit": 5}, "both sum"),
        ({"sum": "amount", "limit": 5}, "sum: must name one argument"),
        ({"sum": "args.a * 2", "limit": 5}, "sum: must name one argument"),
        *(({"sum": "args.a", "limit": bad}, "limit: must be a number") for bad in (0, -1, "$5", True, "nan")),
        ({"calls": 1, "per": "order"}, "args.order"),
    ],
)
def test_a_bad_budget_is_named(budget, fault):
    entry = {"policy": "auto_approve", "budget": budget | {"period": "1d"}}
    with pytest.raises(ConfigError) as caught:
        load.parse({"security": {"approval": {"tools": {"refund": entry}}}}, None)
    assert [fault in each for each in caught.value.faults] == [True]


@pytest.mark.postgres
async def test_nodes_share_one_budget(start, new_schema):
    url = new_schema()
    nodes = [await start(POLICY, database=url) for _ in range(2)]
    assert sum(await asyncio.gather(*(runs(node, 12.5) for _ in range(20) for node in nodes))) == 16
