"""What a chat gets first when much is due."""

import re

import pytest

from nodgate.errors import NodgateError
from nodgate.service.outbox import card_messages
from support.world import ADMIN

LONG = "word " * 300


def record(chat):
    """The texts of new messages, with "edit" for each edit of the first, in the order of arrival."""
    order, watched = [], chat.messages[0]

    class Watched(type(watched)):
        def __setattr__(self, name, value):
            order.extend(["edit"] * (name == "text"))
            super().__setattr__(name, value)

    class Messages(list):
        def append(self, message):
            order.append(message.text)
            super().append(message)

    watched.__class__, chat.messages = Watched, Messages(chat.messages)
    return order


async def test_replies_then_cards_control_notices_edits_and_last_what_agents_say(chat, start_chat):
    world = await start_chat()
    old = await world.gate.submit("old")
    await world.all_sent()
    order = record(chat)
    async with chat.busy(world):
        await world.gate.notify("Gossip")
        await world.operator.reject(old)
        await world.operator.pause()
        new = await world.gate.submit("new")
        chat.say(ADMIN, "/help")
        await chat.drained()
    await world.all_sent()
    expected = ["Busy", f"{chat.limits.command_prefix}pending", f"#{new.code}", "paused", "edit", "Gossip"]
    assert len(order) == len(expected) and all(map(str.__contains__, order, expected)), order


async def test_a_critical_card_and_an_opened_one_pass_a_long_backlog(chat, start_chat, monkeypatch):
    monkeypatch.setattr(card_messages, "AT_ONCE", 4)
    world = await start_chat('tools.wipe.risk_level = "critical"')
    async with chat.busy(world):
        backlog = [await world.gate.submit("refund", {"order": n}) for n in range(40)]
        critical = await world.gate.submit("wipe")
        for request in backlog[:6]:
            await world.gate.cancel(request)
        chat.say(ADMIN, f"/approve {backlog[-1].code}")
        await chat.drained()
    await world.all_sent()
    _, _, opened, first_list, *_ = (message.text for message in chat.messages)
    assert f"#{backlog[-1].code}" in opened
    assert first_list.index(critical.code) < first_list.index(backlog[6].code)


async def test_the_answer_to_stop_is_the_next_message_behind_twenty_long_notices(chat, start_chat):
    world = await start_chat()
    async with chat.busy(world):
        for n in range(20):
            await world.gate.notify(f"{n} {LONG}")
        chat.say(ADMIN, "/stop")
        await chat.drained()
    await world.all_sent()
    _, answer = chat.messages
    assert "stopped" in answer.text.lower()


async def test_notify_is_refused_from_stop_until_resume(chat, start_chat):
    world = await start_chat()
    await chat.command(ADMIN, "/stop")
    with pytest.raises(NodgateError) as refusal:
        await world.gate.notify("Too late")
    assert refusal.value.code == "stopped"
    await chat.command(ADMIN, "/resume")
    await world.gate.notify("Back")
    await chat.message("Back")
    assert len(chat.messages) == 3


async def test_one_agents_notices_use_up_neither_the_limit_nor_the_turn_of_another(chat, start_chat):
    world = await start_chat(server={"max_pending": 10})
    loud, quiet = await world.agent("loud"), await world.agent("quiet")
    async with chat.busy(world):
        for n in range(11):
            await loud.notify(f"number{n} {LONG}")
        with pytest.raises(NodgateError) as refusal:
            await loud.notify("One more")
        await quiet.notify("A word")
    await world.all_sent()
    texts = [message.text for message in chat.messages[1:]]
    assert refusal.value.code == "too_many_pending"
    assert len(texts) > 4 and any("A word" in text for text in texts[:2])
    assert re.findall(r"number(\d+)", "".join(texts)) == [str(n) for n in range(11)]


async def test_a_reply_survives_a_restart_and_comes_once(chat, start_chat):
    world = await start_chat()
    request = await world.gate.submit("deploy")
    await world.all_sent()
    chat.fail("send", "hang")
    chat.say(ADMIN, "/pending")
    await chat.drained()
    await world.restart()
    await world.all_sent()
    card, reply = chat.messages
    await chat.tap(reply, request.code)
    assert (await chat.message("Here is")).reply_to == card.id


async def test_a_notice_too_long_for_a_message_arrives_whole(chat, start_chat):
    world = await start_chat()
    await world.gate.notify(text := "long " * 590 + "end")
    await world.all_sent()
    assert any(text in (m.document.decode() if m.document else m.text) for m in chat.messages)
