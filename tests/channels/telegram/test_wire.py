"""What only Telegram has: its kinds of update, its commands in groups, and its rate limits."""

import asyncio
from itertools import pairwise

import pytest

from nodgate.channels.telegram.platform import RATES
from nodgate.delivery import pacing
from support.telegram import BOT, Refused, user
from support.world import ADMIN, GROUP

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
async def world(telegram, start):
    return await start(telegram=telegram)


async def ask(world, telegram, tool="deploy", chat_id=ADMIN):
    request = await world.gate.submit(tool, {"target": "production"})
    return request, await telegram.card(request.code, chat_id)


async def status_of(world, telegram, request):
    await telegram.drained()
    return (await world.operator.get(request)).status


async def test_no_message_has_a_link_preview_and_the_bots_name_may_have_any_case(telegram, world):
    request, card = await ask(world, telegram)
    telegram.say(ADMIN, f"/REJECT@Gate_Bot {request.code}")
    await telegram.until(lambda: "Rejected by admin" in card.text)
    sent = [params for method, params in telegram.calls if method in ("sendMessage", "editMessageText")]
    assert all('"is_disabled": true' in params["link_preview_options"] for params in sent)


async def test_a_cards_command_arrives_in_a_group_with_other_bots(telegram, start):
    telegram.busy_groups.add(GROUP)
    world = await start(telegram=telegram, group={"chat_id": GROUP})
    request, card = await ask(world, telegram, chat_id=GROUP)
    [copied] = [text for text in card.spans("code") if text.startswith("/approve")]
    telegram.say(ADMIN, copied, chat_id=GROUP)
    assert await status_of(world, telegram, request) == "approved"


async def test_a_tap_on_an_inaccessible_message_decides_nothing(telegram, world):
    request, card = await ask(world, telegram)
    message = {"message_id": card.id, "date": 0, "chat": {"id": ADMIN, "type": "private"}}
    tap = {"id": "1", "from": user(ADMIN), "chat_instance": "1", "data": f"approve:{request.code}"}
    telegram.push(callback_query=tap | {"message": message})
    assert "/pending" in await telegram.until(lambda: telegram.answers.get("1"))
    assert await status_of(world, telegram, request) == "pending"


@pytest.mark.parametrize(
    "how",
    [
        {"kind": "edited_message"},
        {"forward_origin": {"type": "hidden_user", "date": 1, "sender_user_name": "x"}},
        {"sender_chat": {"id": GROUP, "type": "supergroup"}},
        {"via_bot": BOT},
        {"from": user(ADMIN, is_bot=True)},
        {"chat_id": -777},
        {"text": "/approve@other_bot {code}"},
        {"text": "/approve_{code}"},
        {"text": "please /approve {code}"},
    ],
    ids=str,
)
async def test_only_a_persons_own_fresh_command_counts(telegram, world, how):
    request, _ = await ask(world, telegram)
    how = dict(how)
    telegram.say(ADMIN, how.pop("text", "/approve {code}").format(code=request.code), **how)
    assert await status_of(world, telegram, request) == "pending"
    assert not telegram.inbox(-777)


async def test_the_general_topic_is_sent_as_no_thread(telegram, start):
    world = await start(telegram=telegram, group={"chat_id": GROUP, "topic_id": 1})
    _, card = await ask(world, telegram, "deploy", GROUP)
    assert card.topic is None


async def test_fifty_requests_take_two_messages_and_no_429(paced_telegram, start):
    telegram = paced_telegram
    world = await start('tools.drop.risk_level = "critical"', telegram=telegram, group={"chat_id": GROUP})
    async with telegram.busy(world):
        calls = [*(("tidy", {"n": n}) for n in range(49)), ("drop", {"table": "users"})]
        requests = await asyncio.gather(*(world.gate.submit(*call) for call in calls))
    await telegram.until(lambda: all(any(r.code in m.text for m in telegram.messages) for r in requests))
    _, first, _ = telegram.messages
    assert first.text.split("\n")[1] == f'🚨 {requests[-1].code} drop table: "users"'
    assert not telegram.refusals


async def test_a_busy_group_is_never_refused_nor_kept_waiting_long(monkeypatch):
    now, real_sleep = [0.0], asyncio.sleep

    async def sleep(seconds):
        now[0] += max(0, seconds)
        await real_sleep(0)

    monkeypatch.setattr(pacing, "time", type("Clock", (), {"monotonic": lambda: now[0]}))
    monkeypatch.setattr(pacing, "asyncio", type("Asyncio", (), {"sleep": sleep, "Lock": asyncio.Lock}))
    pacer, sent = pacing.Pacer(RATES), []
    for _ in range(100):
        async with pacer.turn(str(GROUP), group=True):
            sent.append(now[0])
    assert all(later - earlier >= 60 for earlier, later in zip(sent, sent[20:], strict=False))
    assert all(1 <= later - earlier <= 5 for earlier, later in pairwise(sent))


async def test_after_a_429_new_cards_go_first_and_edits_collapse(telegram, start):
    world = await start(telegram=telegram)
    old = await world.gate.submit("old")
    card = await telegram.card(old.code)
    await world.all_sent()
    telegram.fail("sendMessage", Refused("Too Many Requests: retry after 2", 429, retry_after=2))
    new = await world.gate.submit("new")
    await telegram.until(lambda: telegram.refusals)

    await world.operator.approve(old)
    await (await world.gate.wait(old)).report("succeeded")
    await world.gate.cancel(await world.gate.submit("gone"))
    await telegram.message("· ran")
    assert [method for method, _ in telegram.calls if "Message" in method] == ["sendMessage"] * 2 + [
        "editMessageText"
    ]
    assert telegram.messages == [card, await telegram.card(new.code)]
