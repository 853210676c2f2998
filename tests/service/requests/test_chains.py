import asyncio

import pytest

from nodgate import NodgateError
from support.world import ADMIN, LEAD, TEAM, THIRD

POLICY = """
[chains.deploy]
required_approvals = 2
approvers = ["admin", "lead", "third"]
timeout = "30m"
[chains.refund]
required_approvals = 2
approvers = ["admin", "lead", "third"]
any_can_reject = false
[chains.security]
approvers = ["third"]
[chains.unpaired]
required_approvals = 2
approvers = ["admin", "newcomer"]
[tools.deploy_keys]
chain = "deploy"
[patterns."*_keys"]
chain = "security"
[chains.review]
approvers = ["admin", "lead"]
[chains.audit]
approvers = ["third"]
escalate_after = "2m"
escalate_to = ["admin"]
[tools.audit]
chain = "review"
[tools.billing]
approvers = ["lead"]
escalate_after = "2m"
escalate_to = ["third"]
"""


@pytest.fixture
async def world(telegram, start):
    world = await start(POLICY, telegram=telegram, approvers=TEAM)
    world.admin, world.lead, world.third = [await world.approver(name) for name in TEAM]
    return world


async def refused(attempt):
    with pytest.raises(NodgateError) as refusal:
        await attempt
    return refusal.value.code


async def test_one_vote_each_across_channels_with_a_tally_on_every_copy(telegram, world):
    request = await world.gate.submit("deploy")
    assert request.deadline_at - request.created_at == 1800_000
    cards = [await telegram.card(request.code, chat) for chat in TEAM.values()]
    assert "waits for others" in await telegram.tap(cards[0], "Approve")
    await telegram.until(
        lambda: all("deploy: 1 of 2  ✓ admin  ○ lead  ○ third" in card.text for card in cards)
    )

    assert "already counted" in await telegram.tap(cards[0], "Approve")
    assert await refused(world.admin.approve(request)) == "already_voted"
    assert await refused(world.operator.approve(request)) == "not_eligible"
    assert await refused(world.lead.grant(request, "call", "1h")) == "not_grantable"
    await world.lead.approve(request)
    assert (await world.gate.wait(request)).approver == "admin, lead"
    assert [e.actor for e in await world.events(request) if e.type == "voted"] == [
        "approver:admin",
        "approver:lead",
    ]


async def test_a_veto(world):
    request = await world.gate.submit("deploy")
    await world.admin.approve(request)
    assert (await world.third.reject(request)).status == "denied"


@pytest.mark.parametrize(("last", "status"), [("approve", "approved"), ("reject", "denied")])
async def test_without_a_veto_it_is_denied_once_out_of_reach(world, last, status):
    request = await world.gate.submit("refund")
    await world.admin.reject(request)
    assert (await world.lead.approve(request)).status == "pending"
    assert (await getattr(world.third, last)(request)).status == status


async def test_several_chains_must_each_be_met(world):
    request = await world.gate.submit("deploy_keys")
    await world.admin.approve(request)
    assert (await world.lead.approve(request)).status == "pending"
    assert (await world.third.approve(request)).status == "approved"


async def test_nobody_votes_for_their_own_request(world):
    for tool, name in (("deploy", " Admin"), ("anything", "@ａdmin")):
        request = await world.gate.submit(tool, on_behalf_of=name)
        assert await refused(world.admin.approve(request)) == "not_eligible"
        assert (await world.admin.reject(request)).status == "denied"
    assert (await world.gate.submit("security", on_behalf_of="third")).cause == "unreachable"


async def test_an_unpaired_member_blocks_only_that_chain(world):
    assert (await world.gate.submit("unpaired")).cause == "unreachable"
    assert (await world.gate.submit("deploy")).status == "pending"


async def test_routing_a_reminder_and_escalation(telegram, world):
    request = await world.gate.submit("billing")
    await telegram.card(request.code, LEAD)
    for outsider in (world.admin, world.third, world.operator):
        assert await refused(outsider.approve(request)) == "not_eligible"
    assert (await telegram.command(ADMIN, "/pending")).text == "Nothing is waiting."
    assert not telegram.inbox(THIRD)

    await world.advance(120)
    card = await telegram.card(request.code, THIRD)
    await telegram.tap(card, "More")
    await world.advance(120)
    await world.advance(1)
    for chat in (LEAD, THIRD):
        assert (await telegram.message("⏰", chat)).text.startswith(f"⏰ #{request.code} expires in 5")
    assert "Approved by third" in await telegram.tap(card, "Approve")
    assert sum("⏰" in message.text for message in telegram.messages) == 2


async def test_a_lent_vote(telegram, world):
    request = await world.gate.submit("billing")
    telegram.say(LEAD, "/delegate @Admin 1m")
    await telegram.message("lead lent their vote to admin for 1 min", THIRD)
    assert "Approved by admin" in await telegram.tap(await telegram.card(request.code, ADMIN), "Approve")
    assert '"lent_by":["lead"]' in (await world.events(request))[1].data
    assert "delegated" in [event.type for event in await world.events()]

    await world.admin.delegate("third")
    assert await refused(world.third.approve(await world.gate.submit("billing"))) == "not_eligible"
    await world.advance(61)
    assert await refused(world.admin.approve(await world.gate.submit("billing"))) == "not_eligible"


async def test_a_lent_vote_never_lets_one_person_count_twice(world):
    await world.lead.delegate("admin")
    request = await world.gate.submit("deploy")
    assert (await world.admin.approve(request)).status == "pending"
    assert await refused(world.admin.approve(request)) == "already_voted"

    await world.third.delegate("admin")
    own = await world.gate.submit("billing", on_behalf_of="admin")
    assert await refused(world.admin.approve(own)) == "not_eligible"
    await world.lead.delegate(None)
    assert await refused(world.admin.approve(await world.gate.submit("billing"))) == "not_eligible"
    assert await refused(world.admin.delegate("admin")) == "not_found"


async def test_a_lent_vote_does_not_let_one_person_meet_two_chains(world):
    await world.third.delegate("admin")
    request = await world.gate.submit("audit")
    assert (await world.admin.approve(request)).status == "pending"
    assert await refused(world.admin.approve(request)) == "already_voted"
    # Once lead has filled the place in `review`, admin is free to stand for third.
    assert (await world.lead.approve(request)).status == "pending"
    assert (await world.admin.approve(request)).approver == "lead, admin"


async def test_an_earlier_yes_does_not_bar_a_place_that_escalation_opens(telegram, world):
    request = await world.gate.submit("audit")
    card = await telegram.card(request.code, ADMIN)
    assert "waits for others" in await telegram.tap(card, "Approve")
    await world.advance(120)
    assert "Approved by admin" in await telegram.tap(card, "Approve")


async def test_a_change_with_a_lent_vote_is_logged_as_such(world):
    await world.lead.delegate("admin")
    request = await world.gate.submit("billing", {"n": 1})
    await world.admin.edit(request, {"n": 2})
    assert '"lent_by":["lead"]' in (await world.events(request))[1].data


async def test_two_votes_at_once_both_count(world):
    request = await world.gate.submit("deploy")
    results = await asyncio.gather(world.admin.approve(request), world.lead.approve(request))
    assert [result.status for result in results] == ["pending", "approved"]


async def test_whoever_approved_can_still_reject_while_it_waits(telegram, world):
    request = await world.gate.submit("deploy")
    card = await telegram.card(request.code, ADMIN)
    await telegram.tap(card, "Approve")
    assert "Rejected by admin" in await telegram.tap(card, "Reject")


async def test_without_a_veto_a_no_takes_the_yes_back(world):
    request = await world.gate.submit("refund")
    await world.admin.approve(request)
    await world.admin.reject(request)
    assert await refused(world.admin.approve(request)) == "already_voted"
    assert (await world.lead.approve(request)).status == "pending"
    assert (await world.third.approve(request)).approver == "lead, third"


async def test_a_no_takes_back_the_yes_of_one_s_delegate(start):
    policy = '[chains.pay]\nrequired_approvals = 2\napprovers = ["admin", "lead"]\nany_can_reject = false'
    world = await start(policy, approvers=TEAM)
    admin, third = await world.approver("admin"), await world.approver("third")
    for whose_no in (admin, third):
        await admin.delegate("third")
        await third.approve(request := await world.gate.submit("pay"))
        await admin.delegate(None)
        assert (await whose_no.reject(request)).status == "denied"


async def test_whoever_approved_can_still_edit(world):
    request = await world.gate.submit("deploy", {"to": "prod"}, accept_edits=True)
    await world.admin.approve(request)
    assert (await world.admin.edit(request, {"to": "staging"})).replaces == request.id
