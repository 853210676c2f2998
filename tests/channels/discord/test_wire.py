"""What only Discord has."""

import logging

import pytest

from nodgate.channels.discord import gateway
from support import read_back
from support.chats import discord_objects as objects
from support.chats.discord import BOT
from support.world import ADMIN, GROUP, LEAD, STRANGER, TEAM, until

pytestmark = [pytest.mark.platforms, pytest.mark.sqlite_only]

HOSTILE = "``` @everyone <@300000000000000111> `a` [b](https://c.example) ||d|| :smile: <t:1> \\"


async def shown(world, discord, *call, **how):
    request = await world.gate.submit(*call or ("tidy",), **how)
    card = await discord.card(request.code)
    await world.all_sent()
    return request, card


async def test_an_agents_text_stays_text_on_the_card_and_in_the_answer_to_a_click(discord, connected):
    world = await connected()
    sent = {"command": f"{HOSTILE}\n```\n# ‵", "path": HOSTILE}
    request, card = await shown(world, discord, "a`b", sent, reason=HOSTILE)
    assert {entity.type for entity in card.entities} == {"code", "pre"}
    assert read_back.from_card(card) == sent | {"Agent says": HOSTILE}

    await world.operator.reject(request, HOSTILE)
    await discord.until(lambda: "Rejected" in card.text)
    await discord.tap(card, data=f"approve:{request.code}")
    assert {entity.type for entity in card.entities + discord.popup.entities} == {"code", "pre"}


async def test_a_notice_at_the_limit_arrives_whole_for_all_its_markup(discord, connected):
    world = await connected()
    for length in range(1960, 2000, 4):
        await world.gate.notify(text := f"{length}\n".ljust(length, "b"))
        await world.all_sent()
        assert any(text in (m.document.decode() if m.document else m.text) for m in discord.messages)


@pytest.mark.parametrize(
    ("text", "fields", "status"),
    [
        (f"<@{BOT}> reject CODE", {}, "denied"),
        (f"<@!{BOT}>  ！reject CODE", {}, "denied"),
        ("!reject CODE", {}, "pending"),
        (f"ask <@{BOT}> to !reject CODE", {}, "pending"),
        (f"<@{BOT}> reject CODE", {"webhook_id": BOT}, "pending"),
        (f"<@{BOT}> reject CODE", {"type": 18}, "pending"),
        (f"<@{BOT}> reject CODE", {"author": objects.user("300000000000000111", bot=True)}, "pending"),
    ],
)
async def test_which_messages_in_a_channel_are_commands(discord, connected, text, fields, status):
    discord.use_group(GROUP)
    world = await connected()
    request, _ = await shown(world, discord)
    discord.say(ADMIN, text.replace("CODE", request.code), chat_id=GROUP, **fields)
    await discord.drained()
    assert (await world.operator.get(request)).status == status


async def test_a_slash_command_is_obeyed_from_an_approver_and_then_answered(discord, connected):
    discord.use_group(GROUP)
    world = await connected()
    request, _ = await shown(world, discord)
    await discord.until(lambda: discord.commands)
    for who, status in ((STRANGER, "pending"), (ADMIN, "denied")):
        picked = discord.pick(who, "reject", f"{request.code} not now")
        assert (
            await discord.until(lambda key=picked: discord.answers.get(key))
            == f"/reject {request.code} not now"
        )
        assert (await world.operator.get(request)).status == status
    # In a person's own chat it would take the place of a message, and be lost while the service is down.
    assert discord.commands["stop"]["contexts"] == [0]


async def test_a_click_counts_only_from_an_approver_on_a_message_of_ours(discord, connected):
    discord.use_group(GROUP)
    world = await connected()
    request, card = await shown(world, discord)
    assert "not an approver" in await discord.tap(card, "Approve", by=STRANGER)
    card.author = discord.id(STRANGER)
    assert "out of date" in await discord.tap(card, "Approve", by=ADMIN)
    assert (await world.operator.get(request)).status == "pending"


async def test_a_form_outlasts_a_redrawing_of_its_card(discord, connected):
    discord.use_group(GROUP)
    world = await connected(approvers=TEAM)
    request, card = await shown(world, discord)
    await discord.tap(card, "More", by=ADMIN)
    await discord.until(lambda: "← Back" in card.buttons)
    opened = discord.press(card, "say why", by=ADMIN)
    await discord.until(lambda: opened in discord.forms)
    await discord.tap(card, "Back", by=LEAD)
    await discord.until(lambda: "← Back" not in card.buttons)
    discord.fill_in(opened, "not now")
    assert (await world.gate.wait(request)).note == "not now"


async def test_a_click_whose_answer_comes_too_late_still_counts_and_logs_no_token(discord, connected, caplog):
    caplog.set_level(1)
    world = await connected()
    _, card = await shown(world, discord)
    discord.ack_seconds = -1
    discord.press(card, "Reject")
    await discord.until(lambda: "Rejected" in card.text)
    assert not discord.answers and await world.channel_is(discord, "up")
    logged = "\n".join(map(logging.Formatter().format, caplog.records))
    assert not [secret for secret in (discord.token, *discord.tickets) if secret in logged]


async def test_a_second_installation_is_a_conflict_for_a_while(discord, connected, monkeypatch):
    world = await connected()
    _, card = await shown(world, discord)
    discord.rival = True
    discord.press(card, "More")
    assert "Another program" in (await world.channel_is(discord, "conflict")).detail
    monkeypatch.setattr(gateway, "RIVAL_SECONDS", 0)
    discord.press(card, data="back:" + "2b2b2b")
    await world.channel_is(discord, "up")


@pytest.mark.parametrize("cause", ["an endpoint takes the clicks", "the server is down"])
async def test_silence_approves_nothing_where_clicks_were_lost(discord, connected, cause):
    world = await connected('on_timeout = "approve"')
    request, card = await shown(world, discord)
    await world.advance(1)
    if "endpoint" in cause:
        discord.endpoint = "https://hooks.example/clicks"
        discord.press(card, "Reject")
    else:
        discord.push("gone", ("GUILD_DELETE", {"id": objects.SERVER, "unavailable": True}), retried=True)
    await world.advance(299)
    assert (await world.gate.wait(request)).status == "expired"


async def test_the_days_last_sessions_are_left_unused(discord, start):
    discord.sessions_left = gateway.SESSIONS_KEPT
    world = await start(chats=[discord])
    assert "too often" in (await world.channel_is(discord, "down")).detail
    assert not discord.sessions
    discord.sessions_left = 1000
    await world.channel_is(discord, "up")


async def test_the_same_words_twice_are_two_messages(discord, connected):
    await connected()
    replies = [await discord.command(ADMIN, "/pending") for _ in range(2)]
    assert [reply.text for reply in replies] == ["Nothing is waiting."] * 2


async def test_the_log_says_why_a_person_cannot_be_reached(discord, connected, caplog):
    discord.outsiders.add(discord.id(ADMIN))
    await (await connected()).gate.submit("tidy")
    await until(lambda: "must share a server" in caplog.text)


async def test_a_card_in_an_archived_thread_is_sent_again(discord, connected):
    discord.use_group(GROUP, 7)
    world = await connected()
    request, old = await shown(world, discord)
    discord.archived = True
    await discord.tap(old, "More", by=ADMIN)
    await discord.until(lambda: len(discord.messages) == 2)
    assert "Approved" in await discord.tap(await discord.card(request.code), "Approve", by=ADMIN)
