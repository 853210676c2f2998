"""Many requests at once, on every platform."""

import asyncio
import re

from nodgate.delivery import chat_queue
from support.world import ADMIN

RISKS = '[tools.drop]\nrisk_level = "critical"\n[tools.push]\nrisk_level = "high"'


async def burst(world, chat, *calls):
    async with chat.busy(world):
        return await asyncio.gather(*(world.gate.submit(tool, arguments) for tool, arguments in calls))


async def test_fifty_requests_come_as_lists_with_the_riskiest_first(chat, start_chat):
    world = await start_chat(RISKS)
    requests = await burst(
        world, chat, *(("tidy", {"n": n}) for n in range(49)), ("drop", {"table": "users"})
    )
    await world.all_sent()
    _, *lists = chat.messages
    assert lists[0].text.split("\n")[1] == f'🚨 {requests[-1].code} drop table: "users"'
    assert {request.code for request in requests} <= {label for listed in lists for label in listed.buttons}
    assert len(lists) <= 4


async def test_the_batch_button_covers_just_what_the_list_shows_whole(chat, start_chat):
    world = await start_chat(RISKS)
    short, high, critical, long = await burst(
        world,
        chat,
        ("tidy", {"command": "ls"}),
        ("push", {}),
        ("drop", {}),
        ("tidy", {"command": "ls " + "a" * 200}),
    )
    listing = await chat.message("4 waiting")
    assert [line.endswith("☑") for line in listing.text.split("\n")[1:]] == [False, True, True, False]
    later = await world.gate.submit("tidy", {"command": "later"})
    await chat.card(later.code)

    assert await chat.tap(listing, "Approve the 2") == "Approved 2 of 2."
    assert [r.id for r in await world.operator.pending()] == [critical.id, long.id, later.id]
    await chat.until(lambda: f"✅ {short.code}" in listing.text and f"✅ {high.code}" in listing.text)
    assert list(listing.buttons) == [critical.code, long.code]


async def test_what_a_list_cuts_short_is_approved_only_from_its_card(chat, start_chat):
    world = await start_chat()
    cut, opened, _ = await burst(world, chat, *(("tidy", {"command": f"{n} " + "a" * 200}) for n in range(3)))
    listing = await chat.message("3 waiting")
    chat.say(ADMIN, f"/approve {cut.code}")
    await chat.message("not seen all of it")
    await chat.card(cut.code)
    assert (await world.operator.get(cut)).status == "pending"

    await chat.tap(listing, opened.code)
    await chat.tap(await chat.card(opened.code), "Approve")
    await chat.until(lambda: f"✅ {opened.code}" in listing.text)


async def test_several_codes_in_one_command(chat, start_chat):
    world = await start_chat()
    a, b, c = await burst(world, chat, *(("tidy", {"n": n}) for n in range(3)))
    await chat.message("3 waiting")
    await world.gate.cancel(c)
    lines = (await chat.command(ADMIN, f"/approve {a.code} 2b2b2b {b.code} {c.code} fine")).text.split("\n")
    assert [line[:14] for line in lines] == [
        f"#{a.code} ✅ Appr",
        "2b2b2b Nothing",
        f"#{b.code} ✅ Appr",
        "Too late for #",
    ]
    assert (await world.gate.wait(b)).note == "fine"


async def test_a_flood_of_hand_overs_folds_and_hides_no_other_agents(chat, start_chat):
    world = await start_chat()
    other = await world.agent("other")
    await asyncio.gather(
        *(world.gate.submit("loop", {"n": n}, confidence=0.1) for n in range(200)),
        other.submit("rare", confidence=0.1),
    )
    await world.all_sent()

    told = "\n".join(message.text for message in chat.inbox(ADMIN))
    listed, counted = told.count("take over"), sum(map(int, re.findall(r"…and (\d+) more", told)))
    assert listed + counted == 201 and listed < 60
    assert "\nrare\n" in told and all(f"loop n: {n}\n" in told for n in range(5))


async def test_hand_overs_at_a_modest_rate_are_never_held_back(chat, start_chat, monkeypatch):
    monkeypatch.setattr(chat_queue, "FOLD_SECONDS", 3600)
    world = await start_chat('tools.drop.policy = "always_deny"')
    await world.gate.submit("drop")
    await chat.message("Denied for")  # From here on, what folds waits for an hour.
    for n in range(12):
        await world.gate.submit("unsure", {"n": n}, confidence=0.1)
        await chat.message(f"unsure n: {n}\n")
        await world.advance(15)
