"""What was typed while the service was down."""

import time
from types import SimpleNamespace

import pytest

from nodgate.chat import history
from nodgate.store.records import Record
from support.world import ADMIN, GROUP, LEAD, STRANGER, TEAM

pytestmark = [pytest.mark.platforms, pytest.mark.sqlite_only]


async def back_up(world, discord):
    await world.start()
    await world.channel_is(discord, "up")
    return await world.operator.status()


@pytest.mark.parametrize("group", [None, GROUP])
async def test_a_stop_is_obeyed_before_anything_runs(discord, connected, group):
    if group:
        discord.use_group(group)
    world = await connected('default_policy = "auto_approve"')
    await world.stop()
    for n in range(120):  # More than a page.
        discord.say(STRANGER, f"chatter {n}", chat_id=GROUP, unheard=True)
    discord.say(ADMIN, "/stop", chat_id=group, unheard=True)
    await world.start()
    assert (await world.gate.request("tidy")).cause == "stopped"


@pytest.mark.parametrize("words", [("/stop", "/resume"), ("/resume", "/stop")])
@pytest.mark.parametrize("people", [(ADMIN, LEAD), (LEAD, ADMIN)])
async def test_chats_are_read_in_the_order_of_typing(discord, connected, words, people):
    world = await connected(approvers=TEAM)
    await world.stop()
    for who, text in zip(people, words, strict=True):
        discord.say(who, text, unheard=True)
    assert bool((await back_up(world, discord)).stopped) == (words[-1] == "/stop")


async def test_a_reply_rejects_its_card(discord, connected):
    world = await connected()
    request = await world.gate.submit("deploy")
    card = await discord.card()
    await world.all_sent()
    await world.stop()
    discord.say(ADMIN, "!reject not now", reply_to=card, unheard=True)
    await back_up(world, discord)
    assert (await world.operator.get(request)).note == "not now"


async def test_nothing_from_before_the_first_start_is_obeyed(discord, start):
    discord.say(ADMIN, "/stop", unheard=True)
    later = time.time() + 5
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(history, "time", SimpleNamespace(time=lambda: later))
        world = await start(chats=[discord])
        await world.channel_is(discord, "up")
    assert not (await world.operator.status()).stopped


async def test_nothing_is_answered_again_after_a_restart(discord, connected):
    discord.use_group(GROUP)
    world = await connected()
    await discord.command(STRANGER, "/pending", chat_id=GROUP)
    await discord.drained()
    await world.all_sent()
    await world.stop()
    await back_up(world, discord)
    await world.all_sent()
    assert len(discord.messages) == 1


async def test_the_bookmark_of_a_quiet_chat_moves_on(discord, connected, monkeypatch):
    world = await connected()
    later = time.time() + 3600
    monkeypatch.setattr(history, "time", SimpleNamespace(time=lambda: later))
    discord.drop_sockets()
    await discord.until(lambda: discord.listening)
    await world.channel_is(discord, "up")
    await discord.command(ADMIN, "/help")
    await discord.drained()
    assert await Record("read_until", int).read(world.ctx.db, "discord") == int((later - 300) * 1000)


async def test_it_is_not_up_until_the_history_has_been_read(discord, connected):
    world = await connected()
    await world.stop()
    discord.say(ADMIN, "/stop", unheard=True)
    discord.fail("history", "drop", times=1000)
    await world.start()
    await world.channel_is(discord, "down")
    discord.mend()
    await world.channel_is(discord, "up")
    assert (await world.operator.status()).stopped


@pytest.mark.parametrize("fault", ["no access", "an unreadable message"])
async def test_a_chat_that_cannot_be_read_holds_up_no_other(discord, connected, caplog, fault):
    discord.use_group(GROUP)
    world = await connected()
    await world.stop()
    if fault == "no access":
        discord.block(GROUP)
    else:
        discord.say(STRANGER, "hello", chat_id=GROUP, unheard=True, timestamp=None)
    discord.say(ADMIN, "/stop", unheard=True)
    assert (await back_up(world, discord)).stopped
    assert f"the history of {discord.id(GROUP)} cannot be read" in caplog.text


@pytest.mark.parametrize(("resumable", "sessions"), [(True, 1), (False, 2)])
async def test_a_stop_in_an_outage_is_obeyed(discord, connected, resumable, sessions):
    world = await connected()
    discord.down = True
    discord.drop_sockets()
    await world.channel_is(discord, "down")
    discord.say(ADMIN, "/stop")
    if not resumable:
        discord.sessions.clear()
    discord.down = False
    await world.channel_is(discord, "up")
    assert ((await world.operator.status()).stopped, 1000 - discord.sessions_left) == (True, sessions)
