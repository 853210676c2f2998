"""Grants, typed answers and the emergency commands, on every platform."""

import asyncio

import pytest

from nodgate.chat.listener import with_slash
from nodgate.chat.platform import Place, Said
from support.world import ADMIN, GROUP

pytestmark = pytest.mark.sqlite_only


async def test_a_grant_yields_to_pause_and_stop_and_is_revoked(chat, start_chat):
    world = await start_chat()

    async def cause():
        push = {"command": "git push origin main"}
        return (await world.gate.submit("Bash", push, cwd="/a", session_id="s")).cause

    assert await cause() is None
    await chat.tap(card := await chat.card(), "More")
    await chat.message("This effect: git push origin main")
    await chat.tap(card, "This effect · session")
    for typed, expected in (("/pause", None), ("/stop", "stopped"), ("/resume", "grant")):
        chat.say(ADMIN, typed)
        await chat.drained()
        assert await cause() == expected
    await world.all_sent()
    await chat.tap(await chat.command(ADMIN, "/grants"), "Revoke")
    assert await cause() is None


@pytest.mark.parametrize("group", [None, GROUP])
async def test_a_reply_reaches_the_agent_as_it_was_typed(chat, start_chat, group):
    if group:
        chat.use_group(group)
    world = await start_chat()
    asking = asyncio.create_task(world.gate.question("Which flag?"))
    card = await chat.card()
    await world.all_sent()
    chat.say(ADMIN, typed := "!important <b> & stop", reply_to=card)
    assert (await asyncio.wait_for(asking, 20)).text == typed


@pytest.mark.parametrize(
    ("typed", "addressed", "reply_to", "read"),
    [
        (" !stop", False, None, "/stop"),
        ("！Approve k7m2qx", False, "card", "/Approve k7m2qx"),
        ("!start abc", False, None, "/start abc"),
        ("!important", False, "card", "!important"),
        ("stop", False, None, "stop"),
        ("stop", True, None, "/stop"),
        ("/stop", True, None, "/stop"),
        ("hello", True, None, "/hello"),
        ("stop the migration", True, "card", "stop the migration"),
        ("approve? not sure", True, "card", "approve? not sure"),
        ("reject too risky", True, "card", "/reject too risky"),
    ],
)
def test_what_counts_as_a_command(typed, addressed, reply_to, read):
    said = Said("1", Place("1"), "m", typed, 0, addressed=addressed, reply_to=reply_to)
    assert with_slash(said).text == read


@pytest.mark.parametrize(
    ("tightening", "loosening"), [("stop", "/resume"), ("pause", "/resume"), ("set_level", "/level 5")]
)
async def test_a_command_lifts_nothing_that_came_after_it_was_typed(memory, start, tightening, loosening):
    world = await start(chats=[memory])
    await world.operator.call(tightening, object, level=1 if tightening == "set_level" else None)
    await world.all_sent()

    async def is_tight():
        status = await world.operator.status()
        return status.stopped or status.paused or status.level == 1

    assert "not carried out" in (await memory.command(ADMIN, loosening, age=5)).text
    assert await is_tight()
    await memory.command(ADMIN, loosening)
    assert not await is_tight()


async def test_late_commands_that_keep_their_order_all_count(memory, start):
    world = await start(chats=[memory])
    await memory.command(ADMIN, "/stop", age=60)
    await memory.command(ADMIN, "/resume", age=50)
    assert not (await world.operator.status()).stopped


async def test_a_level_that_already_holds_gets_a_reply(memory, start):
    await start(chats=[memory])
    assert "assisted" in (await memory.command(ADMIN, "/level 3")).text


async def test_the_list_of_levels_says_how_many_agents_it_leaves_out(memory, start):
    world = await start(chats=[memory])
    for number in range(60):
        await world.operator.call("add_agent", object, name=f"worker-{number}")
    await world.all_sent()
    lines = (await memory.command(ADMIN, "/level")).text.split("\n")
    everyone = len(await world.operator.call("agents", list))
    assert f" {everyone - len(lines[2:-1])} more" in lines[-1]
