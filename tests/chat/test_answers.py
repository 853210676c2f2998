"""Commands and buttons, on every platform."""

import asyncio
import re

import pytest

from nodgate.chat.commands import COMMANDS
from support.world import ADMIN, GROUP, LEAD, STRANGER, TEAM


@pytest.fixture
async def world(chat, start_chat):
    return await start_chat('[tools.drop]\nrisk_level = "critical"', approvers=TEAM)


async def ask(world, chat, tool="deploy", chat_id=ADMIN):
    request = await world.gate.submit(tool, {"target": "production"})
    return request, await chat.card(request.code, chat_id)


async def status_of(world, chat, request):
    await chat.drained()
    return (await world.operator.get(request)).status


async def test_every_copy_follows_the_request_to_its_end(chat, world):
    request, mine = await ask(world, chat)
    theirs = await chat.card(request.code, LEAD)
    assert mine.text.split("\n")[1].endswith(f"MEDIUM · #{request.code}")

    await chat.tap(mine, "Approve")
    await (await world.gate.wait(request)).report("succeeded")
    for card in (mine, theirs):
        await chat.until(lambda card=card: card.text.endswith("✅ Approved by admin · ran"))
        assert card.spans("pre") == ['target: "production"']
        assert not card.buttons


@pytest.mark.parametrize("group", [None, GROUP])
@pytest.mark.parametrize(("word", "status"), [("approve", "approved"), ("reject", "denied")])
async def test_a_command_copied_from_the_card_works(chat, start_chat, group, word, status):
    if group:
        chat.use_group(group)
    world = await start_chat()
    request, card = await ask(world, chat, chat_id=group)
    [copied] = [text for text in card.spans("code") if word in text]
    chat.say(ADMIN, copied, chat_id=group)
    assert await status_of(world, chat, request) == status


async def test_the_ways_to_end_all_look_different(chat, world):
    requests = [await ask(world, chat) for _ in range(5)]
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
        "💥 Approved by operator · ran and FAILED\nFrom the agent's side: disk full",
        "🚫 Cancelled: the agent withdrew it",
        "⌛ Expired with no answer",
    ]
    for (_, card), ending in zip(requests, endings, strict=True):
        await chat.until(lambda card=card, ending=ending: card.text.endswith(ending))


async def test_a_command_carries_its_comment_to_the_agent(chat, world):
    request, _ = await ask(world, chat)
    reply = await chat.command(ADMIN, f"/REJECT ＃{request.code.upper()}太危险了")
    decision = await world.gate.wait(request)
    assert (decision.status, decision.approver, decision.note) == ("denied", "admin", "太危险了")
    assert reply.text == f"#{request.code} ⛔ Rejected by admin"


async def test_a_reply_needs_no_code(chat, world):
    (first, card), (second, _) = await ask(world, chat), await ask(world, chat)
    assert "decided nothing" in (await chat.command(ADMIN, "ok", reply_to=card)).text
    chat.say(ADMIN, "/approve thanks", reply_to=card)
    assert (await world.gate.wait(first)).note == "thanks"
    assert await status_of(world, chat, second) == "pending"


async def test_a_comment_may_start_with_a_word_like_a_code(chat, world):
    (first, _), (second, card) = await ask(world, chat), await ask(world, chat)
    reply = await chat.command(ADMIN, f"/approve {first.code} sha256 matches")
    assert reply.text == f"#{first.code} ✅ Approved by admin"
    assert (await world.gate.wait(first)).note == "sha256 matches"
    mistyped = await chat.command(ADMIN, "/approve 2b2b2b fine", reply_to=card)
    assert "Nothing has that code" in mistyped.text
    chat.say(ADMIN, "/reject base64 hides it", reply_to=card)
    assert (await world.gate.wait(second)).note == "base64 hides it"


async def test_a_bare_approve_decides_nothing_and_lists_what_waits(chat, world):
    request, card = await ask(world, chat)
    assert "Nothing was decided" in (await chat.command(ADMIN, "/approve")).text
    listing = await chat.message("1 waiting")
    assert await status_of(world, chat, request) == "pending"
    await chat.tap(listing, request.code)
    assert (await chat.message("Here is")).reply_to == card.id


async def test_critical_takes_a_second_tap_from_the_same_person(chat, start_chat):
    chat.use_group(GROUP)
    world = await start_chat('[tools.drop]\nrisk_level = "critical"', approvers=TEAM)
    request, card = await ask(world, chat, "drop", GROUP)
    assert "out of date" in await chat.tap(card, by=ADMIN, data=f"confirm:{request.code}:{chat.id(ADMIN)}")
    assert "confirm it" in await chat.tap(card, "Approve", by=ADMIN)
    await chat.until(lambda: "Confirm that" in card.text)
    assert "confirm it" in await chat.tap(card, "Yes", by=LEAD)
    assert await status_of(world, chat, request) == "pending"
    await chat.until(lambda: f"confirm:{request.code}:{chat.id(LEAD)}" in card.buttons.values())
    assert "Approved by lead" in await chat.tap(card, "Yes", by=LEAD)


async def test_rejecting_critical_is_one_tap(chat, world):
    _, card = await ask(world, chat, "drop")
    assert "Rejected by admin" in await chat.tap(card, "Reject")


async def test_a_late_answer_is_told_what_happened(chat, world):
    (decided, card), (expired, _) = await ask(world, chat), await ask(world, chat)
    chat.say(LEAD, f"/reject {decided.code}")
    await chat.drained()
    await world.all_sent()
    await world.advance(420, run_timers=False)
    assert "Rejected by lead (7 min ago)" in await chat.tap(card, data=f"approve:{decided.code}")
    assert "Expired with no answer (2 min" in (await chat.command(ADMIN, f"/approve {expired.code}")).text
    assert "Nothing has that code" in (await chat.command(ADMIN, "/approve 2b2b2b")).text


async def test_forged_button_data_decides_nothing(chat, world):
    (_, card), (other, _) = await ask(world, chat), await ask(world, chat)
    for data in (f"approve:{other.code}", f"grant:{other.code}:tool:3600", "batch:", "", ":", "approve"):
        assert "out of date" in await chat.tap(card, data=data)
    assert len(await world.operator.pending()) == 2


async def test_a_stranger_learns_only_their_id_and_only_once(chat, world):
    request, _ = await ask(world, chat)
    for text in ("/start", "/pending", "/history", f"/approve {request.code}", "/status", "hello"):
        chat.say(STRANGER, text)
    await chat.drained()
    await chat.message(chat_id=STRANGER)
    assert [m.text for m in chat.inbox(STRANGER)] == [
        f"You are not an approver here. Your {chat.title} ID is {chat.id(STRANGER)}."
    ]


async def test_the_menu_help_and_history(chat, world):
    request, card = await ask(world, chat)
    await chat.tap(card, "Reject")
    menu = set(await chat.until(lambda: chat.menu) if chat.has_menu else COMMANDS)
    assert {"approve", "reject", "pending", "history", "help"} <= menu
    listed = (await chat.command(ADMIN, "/help")).spans("code")
    assert set(listed) == {chat.limits.command_prefix + name for name in menu}
    history = (await chat.command(ADMIN, "/history")).text
    assert f'⛔ {request.code} deploy target: "production"\n    Rejected by admin' in history
    assert (await chat.command(ADMIN, "/pending")).text == "Nothing is waiting."
    head = (await world.operator.status()).audit_head
    assert head in (await chat.command(ADMIN, "/status")).spans("code")


async def test_a_group_or_its_topic_gets_one_card_for_everyone(chat, start_chat):
    topic = 7 if chat.has_topics else None
    chat.use_group(GROUP, topic)
    world = await start_chat(approvers=TEAM)
    request, card = await ask(world, chat, chat_id=GROUP)
    assert (card.topic, chat.messages) == (topic and chat.id(topic), [card])
    chat.say(LEAD, "what is this about?", reply_to=card)
    reply = await chat.command(LEAD, "/approve", reply_to=card, topic=topic)
    assert reply.text == f"#{request.code} ✅ Approved by lead"
    assert not topic or reply.topic == chat.id(topic)


async def test_a_command_sent_again_after_a_crash_is_not_obeyed_twice(chat, world):
    resume = chat.say(ADMIN, "/resume")
    await chat.drained()
    await world.operator.stop()
    await world.restart()
    chat.repeat(resume)
    chat.say(ADMIN, "/resume", age=3600)
    await chat.message("over ten minutes old")
    assert (await world.operator.status()).stopped


async def test_denials_and_notify_calls_are_announced_and_bursts_fold(chat, start_chat):
    policy = '[tools.wipe]\npolicy = "always_deny"\n[tools.save]\npolicy = "auto_approve"\nnotify = true\n'
    world = await start_chat(policy + '[tools.read]\npolicy = "auto_approve"')
    await world.gate.request("read")
    await world.gate.request("save", {"text": "see https://evil.com"})
    notice = await chat.message("Allowed unasked")
    assert (notice.spans("code"), notice.spans("url")) == (
        ["default", 'save text: "see https://evil.com"'],
        [],
    )

    async with chat.busy(world):
        await asyncio.gather(*(world.gate.request("wipe", {"n": n}) for n in range(200)))
    burst = await chat.message("Denied")
    assert (burst.text.count("⛔"), burst.text.endswith("…and 190 more.")) == (10, True)
    await world.gate.notify("Done.\nAll of it.")
    assert (await chat.message("Done.")).spans("code", "pre") == ["Done.\nAll of it."]
    assert len(chat.messages) == 4


async def test_everything_is_in_chinese(chat, start_chat):
    world = await start_chat('timeout = "90m"\n[notification]\nlanguage = "zh"')
    request, card = await ask(world, chat)
    assert " 中风险 · #" in card.text and "1 小时 30 分钟后过期" in card.text
    assert await chat.tap(card, "批准") == f"#{request.code} ✅ admin 已批准"
    assert "等待审批的请求" in (await chat.command(ADMIN, "/help")).text
    assert not chat.has_menu or (await chat.until(lambda: chat.menu))["pending"] == "等待审批的请求"


@pytest.mark.parametrize("typed", ["30", "３０"])
async def test_a_bare_number_pauses_for_minutes(chat, start_chat, typed):
    await start_chat()
    chat.say(ADMIN, f"/pause {typed}")
    await chat.message("everything asks for 30 min.")


async def test_refusals_are_in_chinese_to_the_end(chat, start_chat):
    world = await start_chat('notification.language = "zh"')
    request = await world.gate.submit("pay", {"n": 1})
    await chat.card(request.code)
    for typed, told in {
        "/level 9": "级别应为 1 到 5",
        f'/edit {request.code} {{"n": "⟦secret 7⟧"}}': None,
        "/delegate nobody": "另一位审批人",
        "/pause 9d": "时长太长",
    }.items():
        await world.all_sent()
        reply = await chat.command(ADMIN, typed)
        reply = await chat.message(told) if "⏸" in reply.text else reply  # The pause's notice may come first.
        said = reply.text if told else await chat.tap(reply, "✅ 按此修改批准")
        assert (told or "掩码") in said and not re.search(r"[A-Za-z]+ [A-Za-z]+", said), said


async def test_typed_codes_approve_no_critical_call_without_its_card_and_a_confirmation(chat, start_chat):
    world = await start_chat('[tools.drop]\nrisk_level = "critical"')
    async with chat.busy(world):
        requests = [await world.gate.submit(tool) for tool in ("one", "two", "drop")]
    critical = requests[-1]
    await chat.message("3 waiting")
    await world.all_sent()
    chat.say(ADMIN, "/approve " + " ".join(request.code for request in requests))
    card = await chat.card(critical.code)
    await chat.message("not seen all of it")
    assert [request.id for request in await world.operator.pending()] == [critical.id]

    assert "confirm it" in (await chat.command(ADMIN, f"/approve {critical.code} after the backup")).text
    await chat.until(lambda: "Confirm that" in card.text)
    assert (await world.operator.get(critical)).status == "pending"
    await chat.tap(card, "Yes")
    assert (await world.gate.wait(critical)).note == "after the backup"
