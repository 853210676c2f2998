"""What a job that cannot stay alive needs: a lasting approval that can be withdrawn, and a key that lives."""

import asyncio

import pytest

from nodgate.errors import NodgateError
from nodgate.service.admin import restores
from support.world import TEAM, write_config

POLICY = """
tools.migrate.use_within = "8h"
tools.read.policy = "auto_approve"
tools.routed.approvers = ["lead"]
chains.deploy = { approvers = ["admin", "lead", "third"], required_approvals = 2, use_within = "2d" }
chains.majority = { approvers = ["admin", "lead", "third"], required_approvals = 2, any_can_reject = false }
"""


@pytest.fixture
async def world(start):
    return await start(POLICY, approvers=TEAM)


async def approved(world, tool="migrate", by=("admin",), **options):
    request = await world.gate.submit(tool, **options)
    for name in by:
        request = await (await world.approver(name)).approve(request)
    return request


async def refusal(call):
    with pytest.raises(NodgateError) as caught:
        await call
    return caught.value


@pytest.mark.parametrize(("tool", "seconds"), [("other", 300), ("migrate", 8 * 3600), ("deploy", 2 * 86400)])
async def test_an_approval_lasts_as_long_as_the_policy_says(world, tool, seconds):
    by = ("admin", "lead") if tool == "deploy" else ("admin",)
    used, late = await approved(world, tool, by), await approved(world, tool, by)
    await world.advance(seconds - 60)
    await world.restart()
    assert await world.gate.wait(used)
    await world.advance(60, run_timers=False)
    assert (await world.gate.wait(late)).cause == "lapsed"


async def test_a_new_policy_shortens_an_approval_and_never_lengthens_one(world):
    long, short = await approved(world), await approved(world, "other")
    waiting = await world.gate.submit("migrate")
    write_config(world.config.parent, 'tools.migrate.use_within = "1h"\ntools.other.use_within = "1d"')
    await world.operator.call("reload", list[str])
    assert (await world.operator.get(waiting)).use_within == 3600_000
    await world.advance(3601)
    assert [(await world.gate.wait(r)).cause for r in (long, short)] == ["policy_changed", "lapsed"]


async def test_rejecting_withdraws_an_approval_until_it_is_consumed(start_either):
    world = await start_either(POLICY, approvers=TEAM)
    request, ran = await approved(world), await approved(world)
    lead = await world.approver("lead")
    assert (await lead.reject(request, "Not today")).stage == "never_ran"
    decision = await world.gate.wait(request)
    assert (decision.status, decision.cause) == ("denied", "withdrawn")
    assert decision.message == "migrate was not run: lead withdrew its approval. Not today"
    event = (await world.events(request))[-1]
    assert event.type == "voided" and "lead" in event.actor and "Not today" in event.data
    assert (await world.gate.submit("migrate")).rejected_before
    assert await world.gate.wait(ran)
    assert [(await refusal(lead.reject(r))).code for r in (ran, request)] == ["already_terminal"] * 2


@pytest.mark.sqlite_only
async def test_who_may_withdraw(world):
    two = ("admin", "lead")
    for tool, by, name, allowed in [
        ("deploy", two, "third", True),
        ("deploy", two, None, False),
        ("majority", two, "lead", True),
        ("majority", two, "third", False),
        ("routed", ("lead",), "admin", False),
        ("routed", ("lead",), None, True),
        ("read", (), "admin", True),
    ]:
        request = await approved(world, tool, by)
        withdrawing = (await world.approver(name) if name else world.operator).reject(request)
        assert await withdrawing if allowed else (await refusal(withdrawing)).code == "not_eligible"
        assert bool(await world.gate.wait(request)) != allowed


async def test_of_withdrawing_and_consuming_one_wins(world):
    for order in (1, -1):
        request = await approved(world)
        consuming = world.transports["default"].call("consume", dict, {"id": request.id, "key": "k"})
        racing = [consuming, world.operator.reject(request)][::order]
        results = await asyncio.gather(*racing, return_exceptions=True)
        assert sum(isinstance(result, NodgateError) for result in results) == 1


async def test_a_withdrawal_ends_the_grant_that_came_with_the_approval(world):
    request = await world.gate.submit("migrate")
    await world.operator.call("grant", dict, id=request.id, scope="call", duration="1h")
    await world.operator.reject(request)
    assert (await world.gate.submit("migrate")).status == "pending"


async def test_a_key_asks_again_only_on_purpose_and_never_once_it_ran(start_either):
    world = await start_either(POLICY)

    async def lapse(request):
        await world.operator.approve(request)
        await world.advance(301)

    async def withdraw(request):
        await world.operator.reject(await world.operator.approve(request))

    request = await world.gate.submit("other", key="k")
    for end in (world.operator.reject, world.gate.cancel, lambda _: world.advance(301), lapse, withdraw):
        assert (await world.gate.submit("other", key="k", again=True)).id == request.id
        await end(request)
        assert (await world.gate.submit("other", key="k")).id == request.id
        new = await asyncio.gather(*(world.gate.submit("other", key="k", again=True) for _ in range(3)))
        assert [r.status for r in new] == ["pending"] * 3 and request.id != new[0].id == new[1].id == new[
            2
        ].id
        request = new[0]
    await world.operator.approve(request)
    await (await world.gate.request("other", key="k", again=True)).report("failed")
    assert (await world.gate.request("other", key="k", again=True)).cause == "already_consumed"


async def test_a_key_stays_taken_if_its_edit_ran_or_a_restore_hides_whether_it_did(world):
    edited = await world.gate.submit("migrate", key="edited", accept_edits=True)
    await world.operator.edit(edited, {"dry": True})
    assert await world.gate.wait(edited)
    assert (await world.gate.submit("migrate", key="edited", accept_edits=True, again=True)).id == edited.id
    in_doubt = await approved(world, key="restored")
    await world.ctx.db.write(restores.void_approvals)
    assert (await world.gate.submit("migrate", key="restored", again=True)).id == in_doubt.id


@pytest.mark.sqlite_only
async def test_a_conflict_names_what_differs(world):
    call = {"tool": "migrate", "arguments": {"to": 7, "dry": None}, "cwd": "/srv/a", "key": "k"}
    await world.gate.submit(**call)
    for change, named in [
        ({"cwd": "/srv/b"}, "the working folder (`cwd`)"),
        ({"tool": "other", "reason": "why"}, "`tool`, `reason`"),
        ({"arguments": {"to": 7.0, "dry": None}}, "`arguments.to`"),
        ({"arguments": {"to": 7}}, "`arguments.dry`"),
        ({"session_id": "s", "again": True}, "`session_id`"),
        ({"risk_level": "high"}, "`risk_level`"),
        ({"timeout": 60}, "`timeout`"),
    ]:
        error = await refusal(world.gate.submit(**call | change))
        assert error.code == "idempotency_conflict" and f"differs in {named}." in error.message


async def test_the_card_says_how_long_an_approval_lasts_and_withdraws_it(chat, start):
    world = await start(POLICY, chats=[chat])
    request = await world.gate.submit("migrate")
    card = await chat.card(request.code)
    assert "at any time within 8 h" in card.text
    await chat.tap(card, "Approve")
    await chat.message("It can run until")
    assert "admin withdrew the approval" in await chat.tap(card, "Withdraw")
    await chat.until(lambda: not card.buttons and "never ran" in card.text)

    request = await approved(world)
    chat.say(TEAM["admin"], f"/reject {request.code} Not today")
    await chat.message(f"#{request.code} 💤")
    assert (await world.gate.wait(request)).message.endswith("Not today")
