"""An approver's command that comes from the wrong place, or too late, changes nothing."""

from support.world import ADMIN, GROUP, TEAM


async def test_nothing_is_obeyed_or_shown_in_a_group_that_the_settings_do_not_name(chat, start_chat):
    world = await start_chat()
    request = await world.gate.submit("deploy")
    await chat.card(request.code)
    await world.all_sent()

    for text in ("/pending", f"/approve {request.code}"):
        chat.say(ADMIN, text, chat_id=GROUP)
    await chat.drained()
    await world.all_sent()

    assert (await world.operator.get(request.id)).status == "pending"
    assert chat.inbox(GROUP) == []


async def test_an_old_command_lends_no_vote(chat, start_chat):
    world = await start_chat(approvers=TEAM)

    reply = await chat.command(ADMIN, "/delegate lead", age=3600)

    assert "over ten minutes old" in reply.text
    assert "delegated" not in [event.type for event in await world.events()]
