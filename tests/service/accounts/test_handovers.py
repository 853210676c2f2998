"""What the operator hands out, and who must agree."""

import asyncio

import pytest

from nodgate import Approver, NodgateError
from nodgate.protocol.accounts import Credential
from nodgate.protocol.panel import SignInLink
from nodgate.service.accounts import sign_in
from support.world import ADMIN, LEAD, TEAM

CHAIN = '[chains.deploy]\napprovers = ["admin", "lead"]\nrequired_approvals = 2'
OPERATIONS = ("approver_token", "invite_approver", "begin_enrolment")


async def asked(world, operation):
    with pytest.raises(NodgateError) as refusal:
        await world.operator.call(operation, object, name="lead")
    assert refusal.value.code == "sent_for_approval"
    return (await world.operator.pending())[-1]


async def test_nobody_else_consents_and_a_yes_covers_one_thing_for_an_hour(telegram, start):
    world = await start(telegram=telegram, approvers=TEAM)
    admin, lead = await world.approver("admin"), await world.approver("lead")
    await lead.delegate("admin")

    for operation in OPERATIONS:
        request = await asked(world, operation)
        for other in (world.operator, admin):
            with pytest.raises(NodgateError, match="Only these approvers"):
                await other.approve(request)
        await telegram.tap(await telegram.card(request.code, LEAD), "Approve")
    await world.advance(3601)

    for operation in OPERATIONS:
        await asked(world, operation)


@pytest.mark.parametrize(("button", "status"), [("Approve", 0), ("Reject", 1)])
async def test_the_command_waits_for_the_tap(telegram, start, cli, button, status):
    world = await start(telegram=telegram)
    command = asyncio.create_task(cli(world, "approver", "token", "admin"))
    await telegram.tap(await telegram.card(chat_id=ADMIN), button)

    done = await command

    assert (done.status, done.out.startswith("nodgate_")) == (status, not status)
    assert "Waiting for admin" in done.err


async def test_without_a_chat_it_is_issued_and_shown_to_all(start, cli):
    world = await start(CHAIN, approvers={"admin": {}, "lead": {}})
    request = await world.gate.submit("deploy")
    refused = await cli(world, "approval", "approve", request.code, "--yes")
    assert "/web" in refused.err and "nodgate approver token NAME" in refused.err

    token = (await world.operator.call("approver_token", Credential, name="admin")).token
    async with Approver.connect(world.url, token) as admin:
        await admin.approve(request)
    assert 'add "web"' in (await cli(world, "approver", "invite", "lead")).err

    assert "admin (by token)" in (await cli(world, "approval", "show", request.code)).out
    told = (await cli(world, "status")).out
    assert "A token" in told and "signs in as lead" in told
    assert "admin, lead" in (await cli(world, "approver", "invite", "laed")).err


async def test_an_invitation_works_once_within_a_day_and_ends_the_last(start):
    world = await start(approvers={"lead": {}})

    async def invite():
        return (await world.operator.call("invite_approver", SignInLink, name="lead")).code

    async def is_refused(signing_in):
        with pytest.raises(NodgateError) as refusal:
            await signing_in
        return refusal.value.code == "unauthenticated"

    session = await sign_in.redeem(world.ctx, used := await invite())
    assert await is_refused(sign_in.redeem(world.ctx, used))
    await world.advance(89 * 86400)
    assert (await sign_in.holder(world.ctx, session.cookie)).by_token

    replaced, late = await invite(), await invite()
    assert await is_refused(sign_in.holder(world.ctx, session.cookie))
    assert await is_refused(sign_in.redeem(world.ctx, replaced))
    await world.advance(86401)
    assert await is_refused(sign_in.redeem(world.ctx, late))
