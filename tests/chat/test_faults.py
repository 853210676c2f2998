"""What goes wrong on any platform."""

import sqlite3

import pytest

from nodgate.cards.renderer import Renderer
from nodgate.core.notice import Notice
from nodgate.service.outbox import routing
from support.world import ADMIN, LEAD, TEAM, until, write_config


@pytest.mark.parametrize("action", ["listen", "send", "edit"])
async def test_a_broken_connection_is_tried_again(chat, start_chat, action):
    chat.fail(action, "drop")
    world = await start_chat(only=True)
    request = await world.gate.submit("deploy")
    await chat.tap(await chat.card(), "Approve")
    assert await world.gate.wait(request)
    await chat.message("Approved by admin")


async def test_a_card_whose_receipt_was_lost_still_works(chat, start_chat):
    world = await start_chat()
    chat.fail("send", "lose_reply")
    request = await world.gate.submit("deploy")
    await chat.card()
    await world.all_sent()
    assert len(chat.messages) == (1 if chat.sends_once else 2)
    assert "Approved" in await chat.tap(chat.messages[0], "Approve")
    assert await world.gate.wait(request)
    await chat.until(lambda: not any(card.buttons for card in chat.messages))


@pytest.mark.parametrize("fault", ["its upload fails", "it cannot be drawn"])
async def test_one_bad_card_holds_up_no_other(chat, start_chat, monkeypatch, fault):
    world = await start_chat('[tools.bad]\nrisk_level = "high"')
    card = Renderer.card
    if fault == "its upload fails":
        chat.fail("upload", "drop", times=1000)
    else:
        monkeypatch.setattr(Renderer, "card", lambda self, r, now: card(self, r, now / (r.tool != "bad")))
    bad, good = await world.gate.submit("bad", {"text": "x" * 5000}), await world.gate.submit("good")
    await chat.tap(await chat.card(good.code), "Approve")
    await chat.message("Approved by admin")

    chat.mend()
    monkeypatch.setattr(Renderer, "card", card)
    await world.advance(30)
    await chat.card(bad.code)


async def test_one_bad_notice_holds_up_no_other(chat, start_chat, caplog):
    world = await start_chat()
    await world.ctx.db.write(lambda tx: routing.announce(tx, world.ctx.settings, Notice("paused")))
    await world.gate.notify("Done")
    await chat.message("Done")
    assert "cannot be worded" in caplog.text


async def test_another_bot_sends_what_waits_again_and_mistakes_no_message(chat, start_chat):
    world = await start_chat()
    old = await world.gate.submit("old", {"text": "x" * 5000})
    await chat.card(old.code)
    await world.all_sent()
    await chat.drained()
    await world.stop()
    chat.change_bot()
    write_config(world.config.parent, chats=[chat])
    await world.start()

    new = await world.gate.submit("new")
    cards = [await chat.card(request.code) for request in (old, new)]
    assert sum(bool(message.document) for message in chat.messages) == 1
    await world.operator.reject(old)
    await chat.until(lambda: "Rejected" in cards[0].text)
    assert "Approved" in await chat.tap(cards[1], "Approve")


async def test_a_blocked_bot_stops_no_other_chat(chat, start_chat, caplog):
    chat.block(ADMIN)
    world = await start_chat(only=True, approvers={"admin": ADMIN, "lead": LEAD})
    request = await world.gate.submit("deploy")
    await until(lambda: "cannot be delivered" in caplog.text)
    await chat.tap(await chat.card(chat_id=LEAD), "Approve")
    assert await world.gate.wait(request)


async def test_with_every_chat_gone_the_request_is_unreachable_at_once(chat, start_chat):
    for who in TEAM.values():
        chat.block(who)
    world = await start_chat(only=True, approvers=TEAM)
    decision = await world.gate.request("deploy", timeout="1h")
    assert (decision.status, decision.cause) == ("denied", "unreachable")


async def test_another_channel_keeps_the_request_open(chat, start_chat, caplog):
    chat.block(ADMIN)
    world = await start_chat()
    request = await world.gate.submit("deploy")
    await until(lambda: "cannot be delivered" in caplog.text)
    assert (await world.operator.approve(request)).status == "approved"


async def test_a_revoked_token_is_reported_denies_and_recovers(chat, start_chat, caplog):
    world = await start_chat(only=True)
    request = await world.gate.submit("deploy")
    await chat.card()
    token = chat.token
    chat.change_token("1:other")
    assert (await world.gate.wait(request)).cause == "unreachable"
    assert (await world.channel_is(chat, "failed")).detail in caplog.text and token not in caplog.text

    chat.change_token(token)
    await world.channel_is(chat, "up")
    request = await world.gate.submit("deploy")
    assert "Approved" in await chat.tap(await chat.card(request.code), "Approve")


async def test_an_update_that_does_not_parse_is_skipped(chat, start_chat, caplog):
    world = await start_chat()
    await world.gate.submit("deploy")
    card = await chat.card()
    chat.garble()
    assert "Approved" in await chat.tap(card, "Approve")
    assert caplog.text.count("was skipped") == 1


@pytest.mark.sqlite_only
async def test_an_answer_is_confirmed_only_once_it_is_stored(chat, start_chat):
    world = await start_chat()
    request = await world.gate.submit("deploy")
    card = await chat.card()
    with sqlite3.connect(world.state / "nodgate.db") as db:
        db.execute("CREATE TRIGGER full BEFORE INSERT ON events BEGIN SELECT RAISE(ABORT, 'no room'); END")
        chat.press(card, "Reject")
        await world.channel_is(chat, "down")
        assert chat.updates
        db.execute("DROP TRIGGER full")
    assert (await world.gate.wait(request)).cause == "person"


async def test_a_deleted_card_is_sent_again_when_asked_for(chat, start_chat):
    world = await start_chat()
    request = await world.gate.submit("deploy")
    chat.messages.remove(await chat.card())
    await chat.tap(await chat.command(ADMIN, "/pending"), request.code)
    assert "Approved" in await chat.tap(await chat.card(), "Approve")
