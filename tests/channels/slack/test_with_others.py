"""Slack beside the other platforms."""

from contextlib import AsyncExitStack

import pytest

from nodgate.core.actor import OPERATOR
from nodgate.protocol.accounts import ApproverInfo
from support.chats.fixtures import EXTRAS, STAND_INS
from support.world import ADMIN, STRANGER, TEAM, write_config

pytestmark = [pytest.mark.platforms, pytest.mark.sqlite_only]


@pytest.fixture
async def chats(no_waits):
    async with AsyncExitStack() as stack:
        yield [await stack.enter_async_context(STAND_INS[name]()) for name in ("telegram", *EXTRAS)]


async def test_a_chain_passes_with_one_vote_from_each_platform(chats, start):
    people = {f"on_{chat.name}": 100 + n for n, chat in enumerate(chats)}
    chain = f"[chains.deploy]\napprovers = {list(people)}\nrequired_approvals = {len(people)}"
    world = await start(chain, chats=chats, approvers=people)
    request = await world.gate.submit("deploy")
    await world.all_sent()
    for chat in chats:  # One person's votes on all of them are one vote.
        await chat.tap(await chat.card(request.code, 100), "Approve")
    for chat in chats[1:]:
        assert (await world.operator.get(request)).status == "pending"
        await chat.tap(await chat.card(request.code, people[f"on_{chat.name}"]), "Approve")
    assert await world.gate.wait(request)
    await world.all_sent()
    assert all("Approved by" in card.text and not card.buttons for chat in chats for card in chat.messages)


async def test_a_new_slack_id_revokes_the_vote_the_token_and_the_grants(telegram, slack, start):
    policy, both = '[chains.deploy]\napprovers = ["admin", "lead"]\nrequired_approvals = 2', [telegram, slack]
    world = await start(policy, chats=both, approvers=TEAM)
    await world.approver_token("admin")
    await (await world.approver()).grant(await world.gate.submit("tidy"), scope="tool", duration="1h")
    request = await world.gate.submit("deploy")
    await telegram.tap(await telegram.card(request.code, ADMIN), "Approve")

    async def held():
        people = await world.operator.call("approvers", list[ApproverInfo])
        votes, grants = (await world.operator.get(request)).votes, await world.operator.grants()
        return len(votes), sum(person.has_token for person in people), len(grants)

    assert await held() == (1, 1, 1)
    admin = {"telegram_id": ADMIN, "slack_id": slack.id(STRANGER)}
    write_config(world.config.parent, policy, chats=both, approvers=TEAM | {"admin": admin})
    await world.service.reload(OPERATOR)
    assert await held() == (0, 0, 0)
