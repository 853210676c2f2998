import asyncio
import re
import time

import pytest

from nodgate.chat import parse
from support.telegram import BOT, user
from support.world import ADMIN, GROUP, LEAD, STRANGER, TEAM


@pytest.fixture
async def world(telegram, start):
    return await start('[tools.drop]\nrisk_level = "critical"', telegram=telegram, approvers=TEAM)


async def ask(world, telegram, tool="deploy", chat_id=ADMIN):
    request = await world.gate.submit(tool, {"target": "production"})
    return request, await telegram.card(request.code, chat_id)


async def status_of(world, telegram, request):
    await telegram.drained()
    return (await world.operator.get(request)).status


async def test_every_copy_follows_the_request_to_its_end(telegram, world):
    request, mine = await ask(world, telegram)
    theirs = await telegram.card(request.code, LEAD)
    assert mine.text.startswith(f"🟡 MEDIUM · deploy · #{request.code}\n")
    assert {f"/approve {request.code}", f"/reject {request.code}"} <= set(mine.spans("code"))

    await telegram.tap(mine, "Approve")
    await (await world.gate.wait(request)).report("succeeded")
    for card in (mine, theirs):
        await telegram.until(lambda card=card: card.text.endswith("✅ Approved by admin · ran"))
        assert card.spans("pre") == ['target: "production"']
        assert not card.buttons
    sent = [params for method, params in telegram.calls if method in ("sendMessage", "editMessageText")]
    assert all('"is_disabled": true' in params["link_preview_options"] for params in sent)


async def test_the_ways_to_end_all_look_different(telegram, world):
    requests = [await ask(world, telegram) for _ in range(5)]
    (denied, _), (unused, _), (failed, _), (cancelled, _), _ = requests
    await world.operator.reject(denied, "not today")
    for request in (unused, failed):
        await world.operator.approve(request)
    await (await world.gate.wait(failed)).report("failed", "disk full")
    await world.gate.cancel(cancelled)
    await world.advance(301)

    endings = [
        "⛔ Rejected by operator\nnot today",
        "💤 Approved by operator · never ran: the agent did not take it up in time",
        "💥 Approved by operator · ran and FAILED\ndisk full",
        "🚫 Cancelled: the agent withdrew it",
        "⌛ Expired with no answer",
    ]
    for (_, card), ending in zip(requests, endings, strict=True):
        await telegram.until(lambda card=card, ending=ending: card.text.endswith(ending))


@pytest.mark.parametrize(
    ("typed", "codes", "comment"),
    [
        ("/approve k7m2qx", ["k7m2qx"], None),
        ("/Approve   #K7M2QX  ", ["k7m2qx"], None),
        ("／ａｐｐｒｏｖｅ\u3000＃ｋ７ｍ２ｑｘ", ["k7m2qx"], None),
        ("/Approve k7m2qx Looks good\nto me", ["k7m2qx"], "Looks good\nto me"),
        ("/approve#k7m2qx", ["k7m2qx"], None),
        ("/approve # k7m2qx", ["k7m2qx"], None),
        ("/approve k7m2qx可以，去吧！", ["k7m2qx"], "可以，去吧！"),
        ("/approve k7m2qx，没问题", ["k7m2qx"], "没问题"),
        ("/approve k7m2qx, a2b3c4、d5e6f7 thanks", ["k7m2qx", "a2b3c4", "d5e6f7"], "thanks"),
        ("/approve thanks", [], "thanks"),
        ("/approve k7m2qxx", [], "k7m2qxx"),
    ],
)
def test_commands_are_read_as_phones_type_them(typed, codes, comment):
    command = parse.command(typed)
    found, rest = parse.codes(command.rest)
    assert (command.name, found, parse.comment(rest)) == ("approve", codes, comment)


async def test_a_command_carries_its_comment_to_the_agent(telegram, world):
    request, _ = await ask(world, telegram)
    reply = await telegram.command(ADMIN, f"/REJECT@Gate_Bot ＃{request.code.upper()}太危险了")
    decision = await world.gate.wait(request)
    assert (decision.status, decision.approver, decision.note) == ("denied", "admin", "太危险了")
    assert reply.text == f"#{request.code} ⛔ Rejected by admin"


async def test_a_reply_needs_no_code(telegram, world):
    (first, card), (second, _) = await ask(world, telegram), await ask(world, telegram)
    assert "decided nothing" in (await telegram.command(ADMIN, "ok", reply_to=card)).text
    telegram.say(ADMIN, "/approve thanks", reply_to=card)
    assert (await world.gate.wait(first)).note == "thanks"
    assert await status_of(world, telegram, second) == "pending"


async def test_a_comment_may_start_with_a_word_like_a_code(telegram, world):
    (first, _), (second, card) = await ask(world, telegram), await ask(world, telegram)
    reply = await telegram.command(ADMIN, f"/approve {first.code} sha256 matches")
    assert reply.text == f"#{first.code} ✅ Approved by admin"
    assert (await world.gate.wait(first)).note == "sha256 matches"
    mistyped = await telegram.command(ADMIN, "/approve 2b2b2b fine", reply_to=card)
    assert "Nothing has that code" in mistyped.text
    telegram.say(ADMIN, "/reject base64 hides it", reply_to=card)
    assert (await world.gate.wait(second)).note == "base64 hides it"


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


async def test_a_bare_approve_decides_nothing_and_lists_what_waits(telegram, world):
    request, card = await ask(world, telegram)
    assert "Nothing was decided" in (await telegram.command(ADMIN, "/approve")).text
    listing = await telegram.message("1 waiting")
    assert await status_of(world, telegram, request) == "pending"
    await telegram.tap(listing, request.code)
    assert (await telegram.message("Here is")).reply_to == card.id


async def test_critical_takes_a_second_tap_from_the_same_person(telegram, start):
    world = await start(
        '[tools.drop]\nrisk_level = "critical"', telegram=telegram, approvers=TEAM, group={"chat_id": GROUP}
    )
    request, card = await ask(world, telegram, "drop", GROUP)
    assert "out of date" in await telegram.tap(card, by=ADMIN, data=f"confirm:{request.code}:{ADMIN}")
    assert "confirm it" in await telegram.tap(card, "Approve", by=ADMIN)
    await telegram.until(lambda: "Confirm that" in card.text)
    assert "confirm it" in await telegram.tap(card, "Yes", by=LEAD)
    assert await status_of(world, telegram, request) == "pending"
    await telegram.until(lambda: f"confirm:{request.code}:{LEAD}" in card.buttons.values())
    assert "Approved by lead" in await telegram.tap(card, "Yes", by=LEAD)


async def test_rejecting_critical_is_one_tap(telegram, world):
    _, card = await ask(world, telegram, "drop")
    assert "Rejected by admin" in await telegram.tap(card, "Reject")


async def test_a_late_answer_is_told_what_happened(telegram, world):
    (decided, card), (expired, _) = await ask(world, telegram), await ask(world, telegram)
    telegram.say(LEAD, f"/reject {decided.code}")
    await telegram.drained()  # The next message in that chat may be a card, and not the reply.
    await world.advance(420, run_timers=False)
    assert "Rejected by lead (7 min ago)" in await telegram.tap(card, data=f"approve:{decided.code}")
    assert "Expired with no answer (2 min" in (await telegram.command(ADMIN, f"/approve {expired.code}")).text
    assert "Nothing has that code" in (await telegram.command(ADMIN, "/approve 2b2b2b")).text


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


async def test_forged_button_data_decides_nothing(telegram, world):
    (_, card), (other, _) = await ask(world, telegram), await ask(world, telegram)
    for data in (f"approve:{other.code}", f"grant:{other.code}:tool:3600", "batch:", "", ":", "approve"):
        assert "out of date" in await telegram.tap(card, data=data)
    assert len(await world.operator.pending()) == 2


async def test_a_stranger_learns_only_their_id_and_only_once(telegram, world):
    request, _ = await ask(world, telegram)
    for text in ("/start", "/pending", "/history", f"/approve {request.code}", "/status", "hello"):
        telegram.say(STRANGER, text)
    await telegram.drained()
    await telegram.message(chat_id=STRANGER)
    assert [m.text for m in telegram.inbox(STRANGER)] == [
        f"You are not an approver here. Your Telegram ID is {STRANGER}."
    ]


async def test_the_menu_help_and_history(telegram, world):
    request, card = await ask(world, telegram)
    await telegram.tap(card, "Reject")
    menu = {command["command"] for command in telegram.commands}
    assert {"approve", "reject", "pending", "history", "help"} <= menu
    assert set((await telegram.command(ADMIN, "/help")).spans("code")) == {f"/{name}" for name in menu}
    history = (await telegram.command(ADMIN, "/history")).text
    assert f'⛔ {request.code} deploy target: "production"\n    Rejected by admin' in history
    assert (await telegram.command(ADMIN, "/pending")).text == "Nothing is waiting."
    head = (await world.operator.status()).audit_head
    assert head in (await telegram.command(ADMIN, "/status")).spans("code")


async def test_a_topic_gets_one_card_for_everyone(telegram, start):
    telegram.topics.add((GROUP, 7))
    world = await start(telegram=telegram, approvers=TEAM, group={"chat_id": GROUP, "topic_id": 7})
    request, card = await ask(world, telegram, chat_id=GROUP)
    assert (card.topic, telegram.messages) == (7, [card])
    telegram.say(LEAD, "what is this about?", reply_to=card)
    reply = await telegram.command(
        LEAD, "/approve", reply_to=card, message_thread_id=7, is_topic_message=True
    )
    assert (reply.topic, reply.text) == (7, f"#{request.code} ✅ Approved by lead")


async def test_a_command_sent_again_after_a_crash_is_not_obeyed_twice(telegram, world):
    resume = telegram.say(ADMIN, "/resume")
    await telegram.drained()
    await world.operator.stop()
    await world.restart()
    telegram.push(message=resume["message"])
    telegram.say(ADMIN, "/resume", date=int(time.time()) - 3600)
    await telegram.message("over ten minutes old")
    assert (await world.operator.status()).stopped


async def test_denials_and_notify_calls_are_announced_and_bursts_fold(telegram, start):
    policy = '[tools.wipe]\npolicy = "always_deny"\n[tools.save]\npolicy = "auto_approve"\nnotify = true\n'
    world = await start(policy + '[tools.read]\npolicy = "auto_approve"', telegram=telegram)
    await world.gate.request("read")
    await world.gate.request("save", {"text": "see https://evil.com"})
    notice = await telegram.message("Allowed unasked")
    assert (notice.spans("code"), notice.spans("url")) == (
        ["default", 'save text: "see https://evil.com"'],
        [],
    )

    await asyncio.gather(*(world.gate.request("wipe", {"n": n}) for n in range(200)))
    burst = await telegram.message("Denied")
    assert (burst.text.count("⛔"), burst.text.endswith("…and 190 more.")) == (10, True)
    await world.gate.notify("Done.\nAll of it.")
    assert (await telegram.message("Done.")).spans("code") == ["default", "Done.\nAll of it."]
    assert len(telegram.messages) == 3


async def test_everything_is_in_chinese(telegram, start):
    world = await start('timeout = "90m"\n[notification]\nlanguage = "zh"', telegram=telegram)
    request, card = await ask(world, telegram)
    assert card.text.startswith("🟡 中风险 · deploy") and "1 小时 30 分钟后过期" in card.text
    assert await telegram.tap(card, "批准") == f"#{request.code} ✅ admin 已批准"
    assert telegram.commands[0]["description"] == "等待审批的请求"


@pytest.mark.parametrize("typed", ["30", "３０"])
async def test_a_bare_number_pauses_for_minutes(telegram, start, typed):
    await start(telegram=telegram)
    telegram.say(ADMIN, f"/pause {typed}")
    await telegram.message("everything asks for 30 min.")


async def test_refusals_are_in_chinese_to_the_end(telegram, start):
    world = await start('notification.language = "zh"', telegram=telegram)
    request = await world.gate.submit("pay", {"n": 1})
    await telegram.card(request.code)
    for typed, told in {
        "/level 9": "级别应为 1 到 5",
        f'/edit {request.code} {{"n": "⟦secret 7⟧"}}': None,
        "/delegate nobody": "另一位审批人",
        "/pause 9d": "时长太长",
    }.items():
        reply = await telegram.command(ADMIN, typed)
        said = reply.text if told else await telegram.tap(reply, "✅ 按此修改批准")
        assert (told or "掩码") in said and not re.search(r"[A-Za-z]+ [A-Za-z]+", said), said


async def test_typed_codes_approve_no_critical_call_without_its_card_and_a_confirmation(telegram, start):
    world = await start('[tools.drop]\nrisk_level = "critical"', telegram=telegram)
    telegram.down = True
    requests = [await world.gate.submit(tool) for tool in ("one", "two", "drop")]
    telegram.down, critical = False, requests[-1]
    await telegram.message("3 waiting")
    telegram.say(ADMIN, "/approve " + " ".join(request.code for request in requests))
    card = await telegram.card(critical.code)
    await telegram.message("not seen all of it")
    assert [request.id for request in await world.operator.pending()] == [critical.id]

    assert "confirm it" in (await telegram.command(ADMIN, f"/approve {critical.code} after the backup")).text
    await telegram.until(lambda: "Confirm that" in card.text)
    assert (await world.operator.get(critical)).status == "pending"
    await telegram.tap(card, "Yes")
    assert (await world.gate.wait(critical)).note == "after the backup"


async def test_the_general_topic_is_sent_as_no_thread(telegram, start):
    world = await start(telegram=telegram, group={"chat_id": GROUP, "topic_id": 1})
    _, card = await ask(world, telegram, "deploy", GROUP)
    assert card.topic is None
