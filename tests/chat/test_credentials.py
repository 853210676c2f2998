"""Tokens, sign-in links and authenticator codes, as they are met in a chat."""

import asyncio
import re

import pytest

from nodgate import Approver, NodgateError
from nodgate.protocol.accounts import Credential
from nodgate.service.accounts import sign_in
from support.authenticator import enrol
from support.world import ADMIN, GROUP, LEAD, TEAM

POLICY = """
[tools.pay]
second_factor = true
[chains.deploy]
approvers = ["admin", "lead"]
required_approvals = 2
"""


async def test_a_token_takes_its_owners_tap_and_its_votes_say_so(chat, start_chat):
    world = await start_chat(POLICY, approvers=TEAM)

    async def issue():
        return (await world.operator.call("approver_token", Credential, name="lead")).token

    for _ in range(2):
        with pytest.raises(NodgateError, match="Nothing is issued yet"):
            await issue()
    [asked] = await world.pending()
    card = await chat.card(asked.code, LEAD)
    assert "decides as lead" in card.text
    await chat.tap(card, "Approve")

    async with Approver.connect(world.url, await issue()) as lead:
        await chat.message("A token", ADMIN)
        request = await lead.approve(await world.gate.submit("deploy"))
        for person in (ADMIN, LEAD):  # A copy that is not out by the decision is never sent.
            await chat.message("lead (by token)", person)
        await chat.tap(await chat.card(request.code, ADMIN), "Approve")
        await chat.message("lead (by token), admin", LEAD)
        with pytest.raises(NodgateError, match="Nothing is issued yet"):
            await issue()
        with pytest.raises(NodgateError, match="your own chat"):
            await lead.approve((await world.pending())[0])


async def test_web_gives_a_link_of_ones_own_and_never_in_a_group(chat, start_chat):
    chat.use_group(GROUP)
    world = await start_chat(approvers=TEAM)
    assert "sign-in" not in (await chat.command(LEAD, "/web", chat_id=GROUP)).text

    said = (await chat.command(LEAD, "/web")).text
    assert 'add "web"' in said
    session = await sign_in.redeem(world.ctx, re.search(f"{world.url}/sign-in#(\\w+)", said)[1])
    actor = await sign_in.holder(world.ctx, session.cookie)
    assert (actor.label, actor.channel, actor.by_token) == ("approver:lead", "web", False)

    await chat.command(LEAD, "/web off")
    with pytest.raises(NodgateError, match="revoked"):
        await sign_in.holder(world.ctx, session.cookie)


async def test_a_code_is_given_in_a_box_a_reply_or_a_command(chat, start_chat):
    world = await start_chat(POLICY, approvers=TEAM)
    app, cards = await enrol(world, "lead"), []
    for n in range(3):
        request = await world.gate.submit("pay", {"n": n})
        cards.append(await chat.card(request.code, LEAD))
    assert "authenticator" in cards[0].text
    assert "123456" in (await chat.command(LEAD, f"/approve {request.code}")).text
    assert "not the code" in (await chat.command(LEAD, f"/approve {request.code} {app.wrong()}")).text

    if chat.limits.input_length:
        await chat.type_in(cards[0], "Approve", lambda _: app.fresh())
    else:
        assert "six digits" in await chat.tap(cards[0], "Approve")
        await chat.command(LEAD, f"/approve {app.fresh()}", reply_to=cards[0])
    await chat.command(LEAD, app.fresh(), reply_to=cards[1])
    await chat.command(LEAD, f"/approve {request.code} {app.fresh()} as agreed")

    decided = [(request.status, request.note) for request in await world.operator.history()]
    assert decided == [("approved", "as agreed"), ("approved", None), ("approved", None)]


@pytest.mark.sqlite_only
async def test_a_code_that_stands_in_a_chat_is_used_up(memory, start):
    world = await start(POLICY, chats=[memory], approvers=TEAM)
    app, lead = await enrol(world, "lead"), await world.approver("lead")
    request = await world.gate.submit("pay")
    await memory.card(request.code, LEAD)

    assert "reply to the card" in (await memory.command(LEAD, app.fresh())).text
    for words in (
        "{}",
        "/approve zzz999 {}",
        "/aprove {}",
        f"/approve {request.code} {app.wrong()} oops {{}}",
    ):
        otp = app.fresh()
        await memory.command(LEAD, words.format(otp))
        with pytest.raises(NodgateError, match="has been used"):
            await lead.approve(request, otp=otp)


@pytest.mark.sqlite_only
async def test_one_code_approves_no_batch(memory, start):
    world = await start(POLICY, chats=[memory])
    app = await enrol(world, "admin")
    await world.all_sent()
    async with memory.busy(world):
        requests = await asyncio.gather(*(world.gate.submit("pay", {"n": n}) for n in range(8)))
    listed = await memory.message(requests[-1].code)
    assert not [data for data in listed.buttons.values() if data.startswith("batch")]
    for request in requests[:2]:
        await memory.tap(listed, request.code)
        await memory.card(request.code)

    await memory.command(ADMIN, f"/approve {requests[0].code} {requests[1].code} {app.fresh()}")

    assert len(await world.operator.pending()) == 7


async def test_no_library_logs_a_code_or_a_link(chat, start_chat, caplog):
    """A program that embeds the service may well log everything."""
    caplog.set_level("DEBUG")
    world = await start_chat(POLICY)
    app, request = await enrol(world, "admin"), await world.gate.submit("pay")
    await chat.card(request.code)

    said = await chat.command(ADMIN, f"/approve {request.code} {(otp := app.fresh())} fine")
    link = re.search(r"sign-in#(\w+)", (await chat.command(ADMIN, "/web")).text)[1]

    assert "Approved" in said.text
    assert not {
        record.name for record in caplog.records if re.search(f"{link}|{otp} fine", record.getMessage())
    }
