"""Reasons, edits and answers, typed into the platform's own input where it has one."""

import asyncio

import pytest

from support.world import LEAD, TEAM


@pytest.fixture
async def world(chat, start_chat):
    return await start_chat(approvers=TEAM)


async def has_forms(chat, card):
    """A platform without them must offer no button that would need one."""
    await chat.tap(card, "More")
    await chat.until(lambda: "← Back" in card.buttons)
    offered = any(data.startswith("type:") for data in card.buttons.values())
    assert offered == bool(chat.limits.input_length)
    return offered


async def test_a_typed_reason_reaches_the_agent_unaltered(chat, world):
    request = await world.gate.submit("deploy", {"to": "production"})
    if await has_forms(chat, card := await chat.card(request.code, LEAD)):
        reason = 'not <today> & "not" :smile: https://a.example/?x=1'
        assert "Rejected" in await chat.type_in(card, "say why", lambda _: reason)
        decision = await world.gate.wait(request)
        assert (bool(decision), decision.approver, decision.note) == (False, "lead", reason)


async def test_an_edit_starts_from_the_command_and_is_confirmed_by_its_diff(chat, world):
    asking = asyncio.create_task(world.gate.request("sh", {"command": "echo a > b"}, accept_edits=True))
    if not await has_forms(chat, card := await chat.card(chat_id=LEAD)):
        asking.cancel()
        return
    await chat.type_in(card, "Edit", lambda text: text + " && ls")
    await chat.tap(await chat.message("like this?", LEAD), "with this change")
    assert (await asking).arguments == {"command": "echo a > b && ls"}


async def test_a_question_takes_a_typed_answer(chat, world):
    asking = asyncio.create_task(world.gate.question("Which database?"))
    if not await has_forms(chat, card := await chat.card(chat_id=LEAD)):
        asking.cancel()
        return
    await chat.type_in(card, "Type an answer", lambda _: "Postgres")
    assert (await asking).text == "Postgres"


async def test_what_is_in_the_box_is_what_runs(chat, world):
    asking = asyncio.create_task(world.gate.request("push", {"to": "main", "force": True}, accept_edits=True))
    if not await has_forms(chat, card := await chat.card(chat_id=LEAD)):
        asking.cancel()
        return
    assert "JSON" in await chat.type_in(card, "Edit", lambda _: '{"to": "main",}')
    await chat.type_in(card, "Edit", lambda _: '{"to": "main"}')
    await chat.tap(await chat.message("like this?", LEAD), "with this change")
    assert (await asking).arguments == {"to": "main"}
