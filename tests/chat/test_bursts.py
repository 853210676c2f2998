import asyncio
import re
from itertools import pairwise

import pytest

from nodgate.channels.telegram.platform import RATES
from nodgate.delivery import chat_queue, pacing
from support.telegram import Refused
from support.world import ADMIN, GROUP, until

RISKS = '[tools.drop]\nrisk_level = "critical"\n[tools.push]\nrisk_level = "high"'


async def burst(world, *calls):
    async with world.service._pacers["telegram"].turn(
        str(ADMIN)
    ):  # The chat is busy meanwhile, however slow the machine.
        return await asyncio.gather(*(world.gate.submit(tool, arguments) for tool, arguments in calls))


@pytest.mark.parametrize("chat_id", [ADMIN, GROUP])
async def test_fifty_requests_take_three_messages_and_no_429(paced_telegram, start, chat_id):
    telegram = paced_telegram
    world = await start(RISKS, telegram=telegram, group={"chat_id": chat_id} if chat_id < 0 else None)
    lone = await world.gate.submit("lone")
    await telegram.card(lone.code)

    requests = await burst(world, *(("tidy", {"n": n}) for n in range(49)), ("drop", {"table": "users"}))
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


async def test_the_batch_button_covers_just_what_the_list_shows_whole(telegram, start):
    world = await start(RISKS, telegram=telegram)
    short, high, critical, long = await burst(
        world,
        ("tidy", {"command": "ls"}),
        ("push", {}),
        ("drop", {}),
        ("tidy", {"command": "ls " + "a" * 200}),
    )
    listing = await telegram.message("4 waiting")
    assert [line.endswith("☑") for line in listing.text.split("\n")[1:]] == [False, True, True, False]
    later = await world.gate.submit("tidy", {"command": "later"})
    await telegram.card(later.code)

    assert await telegram.tap(listing, "Approve the 2") == "Approved 2 of 2."
    assert [r.id for r in await world.operator.pending()] == [critical.id, long.id, later.id]
    await telegram.until(lambda: f"✅ {short.code}" in listing.text and f"✅ {high.code}" in listing.text)
    assert list(listing.buttons) == [critical.code, long.code]


async def test_what_a_list_cuts_short_is_approved_only_from_its_card(telegram, start):
    world = await start(telegram=telegram)
    cut, opened, _ = await burst(world, *(("tidy", {"command": f"{n} " + "a" * 200}) for n in range(3)))
    listing = await telegram.message("3 waiting")
    telegram.say(ADMIN, f"/approve {cut.code}")
    await telegram.message("not seen all of it")
    await telegram.card(cut.code)
    assert (await world.operator.get(cut)).status == "pending"

    await telegram.tap(listing, opened.code)
    await telegram.tap(await telegram.card(opened.code), "Approve")
    await telegram.until(lambda: f"✅ {opened.code}" in listing.text)


async def test_several_codes_in_one_command(telegram, start):
    world = await start(telegram=telegram)
    a, b, c = await burst(world, *(("tidy", {"n": n}) for n in range(3)))
    await telegram.message("3 waiting")
    await world.gate.cancel(c)
    lines = (await telegram.command(ADMIN, f"/approve {a.code} 2b2b2b {b.code} {c.code} fine")).text.split(
        "\n"
    )
    assert [line[:14] for line in lines] == [
        f"#{a.code} ✅ Appr",
        "2b2b2b Nothing",
        f"#{b.code} ✅ Appr",
        "Too late for #",
    ]
    assert (await world.gate.wait(b)).note == "fine"


async def test_new_cards_go_first_edits_collapse_and_finished_cards_are_dropped(paced_telegram, start):
    telegram = paced_telegram
    world = await start(telegram=telegram)
    old = await world.gate.submit("old")
    card = await telegram.card(old.code)
    await until(lambda: world.ctx.db.read("SELECT 1 FROM cards WHERE unsent_changes = 0"))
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


async def test_a_flood_of_hand_overs_folds_and_hides_no_other_agents(telegram, start):
    world = await start(telegram=telegram)
    other = await world.agent("other")
    await asyncio.gather(
        *(world.gate.submit("loop", {"n": n}, confidence=0.1) for n in range(200)),
        other.submit("rare", confidence=0.1),
    )
    await until(lambda: all_sent(world))

    told = "\n".join(message.text for message in telegram.inbox(ADMIN))
    listed, counted = told.count("take over"), sum(map(int, re.findall(r"…and (\d+) more", told)))
    assert listed + counted == 201 and listed < 60
    assert "\nrare\n" in told and all(f"loop n: {n}\n" in told for n in range(5))


async def test_hand_overs_at_a_modest_rate_are_never_held_back(telegram, start, monkeypatch):
    monkeypatch.setattr(chat_queue, "FOLD_SECONDS", 3600)
    world = await start('tools.drop.policy = "always_deny"', telegram=telegram)
    await world.gate.submit("drop")
    await telegram.message("Denied for")  # From here on, what folds waits for an hour.
    for n in range(12):
        await world.gate.submit("unsure", {"n": n}, confidence=0.1)
        await telegram.message(f"unsure n: {n}\n")
        await world.advance(15)


async def all_sent(world):
    return not await world.ctx.db.read("SELECT 1 FROM notices")
