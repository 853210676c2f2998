"""Two platforms at once: nothing of one may pass for the other's."""

import asyncio

import aiohttp
import pytest

from nodgate.core.actor import OPERATOR
from nodgate.protocol.accounts import ApproverInfo
from nodgate.service import backlog
from nodgate.service.cluster import leadership
from support.world import ADMIN, GROUP, LEAD, STRANGER, TEAM, THIRD, until, write_config

ONLY_CHATS = '[notification]\nchannels = ["telegram", "memory"]'
TWO_OF_THREE = '[chains.deploy]\napprovers = ["admin", "lead", "third"]\nrequired_approvals = 2'
SILENCE = 'on_timeout = "approve"'


@pytest.fixture
def both(telegram, memory):
    return telegram, memory


@pytest.fixture(params=["telegram", "memory"])
def pair(request, both):
    """The one that a test disturbs, and the other."""
    return both if request.param == "telegram" else both[::-1]


@pytest.fixture
def start_both(both, start):
    async def start_both(policy="", **settings):
        world = await start(policy, chats=both, **settings)
        for chat in both:
            await world.channel_is(chat, "up")
        return world

    return start_both


async def status_of(world, request):
    return (await world.operator.get(request)).status


async def test_a_quorum_may_be_split_and_a_person_has_one_vote(telegram, memory, both, start_both):
    world = await start_both(TWO_OF_THREE, approvers=TEAM)
    request = await world.gate.submit("deploy")
    cards = {(chat, who): await chat.card(request.code, who) for chat in both for who in TEAM.values()}
    for chat in both:
        await chat.tap(cards[chat, ADMIN], "Approve")
    await world.all_sent()
    assert await status_of(world, request) == "pending"
    assert all("1 of 2" in card.text for card in cards.values())

    await memory.tap(cards[memory, LEAD], "Approve")
    assert await world.gate.wait(request)
    await world.all_sent()
    assert all("Approved by admin, lead" in card.text and not card.buttons for card in cards.values())
    assert len(telegram.messages) == len(memory.messages) == 3


@pytest.mark.parametrize("change", ["another account", "no account"])
async def test_a_change_of_either_account_revokes(pair, both, start_both, change):
    changed, other = pair
    world = await start_both(TWO_OF_THREE, approvers=TEAM)
    await world.approver_token("admin")
    await world.approver_token("lead")
    request = await world.gate.submit("deploy")
    await other.tap(await other.card(request.code, ADMIN), "Approve")

    admin = {f"{other.name}_id": other.id(ADMIN)}
    admin |= {f"{changed.name}_id": changed.id(STRANGER)} if change == "another account" else {}
    write_config(world.config.parent, TWO_OF_THREE, chats=both, approvers=TEAM | {"admin": admin})
    await world.service.reload(OPERATOR)
    assert not (await world.operator.get(request)).votes
    people = await world.operator.call("approvers", list[ApproverInfo])
    assert [person.name for person in people if person.has_token] == ["lead"]
    changed.say(ADMIN, f"/approve {request.code}")
    await changed.message("not an approver", ADMIN)


async def test_a_first_account_on_another_platform_revokes_nothing(telegram, both, start_both):
    world = await start_both(TWO_OF_THREE, approvers=TEAM | {"admin": {"telegram_id": ADMIN}})
    request = await world.gate.submit("deploy")
    await telegram.tap(await telegram.card(request.code, ADMIN), "Approve")
    write_config(world.config.parent, TWO_OF_THREE, chats=both, approvers=TEAM)
    await world.service.reload(OPERATOR)
    assert len((await world.operator.get(request)).votes) == 1
    await both[1].card(request.code, ADMIN)


async def test_the_same_id_on_both_may_be_two_people(telegram, memory, start_both):
    same = str(ADMIN)
    people = {"admin": {"telegram_id": ADMIN}, "lead": {"memory_id": same}, "third": {"telegram_id": THIRD}}
    world = await start_both('[chains.secret]\napprovers = ["admin"]', approvers=people)
    secret = await world.gate.submit("secret")
    await world.all_sent()
    assert not memory.messages
    await memory.command(same, f"/approve {secret.code}")
    assert await status_of(world, secret) == "pending"
    assert "not an approver" in (await memory.command(str(THIRD), "/pending")).text

    request = await world.gate.submit("deploy")
    await world.all_sent()
    assert "Approved by lead" in await memory.tap(await memory.card(request.code, same), "Approve")
    await telegram.message("Approved by lead", ADMIN)


@pytest.mark.parametrize("fault", ["blocked", "token"])
async def test_a_request_is_unreachable_only_once_both_have_failed(pair, memory, start_both, fault):
    first, second = pair
    memory.id = str  # So that the address is the same on both.
    world = await start_both(ONLY_CHATS)
    if fault == "blocked":
        first.block(ADMIN)
    else:
        first.change_token("1:other")
        await world.channel_is(first, "failed")
    request = await world.gate.submit("deploy")
    await world.all_sent()
    assert (await status_of(world, request), len(first.messages), len(second.messages)) == ("pending", 0, 1)
    second.change_token("2:other")
    assert (await world.gate.wait(request)).cause == "unreachable"


@pytest.mark.parametrize(
    ("trouble", "ending"),
    [
        (None, ("approved", "timeout")),
        ("down", ("expired", "timeout")),
        ("a rejection unread", ("denied", "person")),
    ],
)
@pytest.mark.sqlite_only
async def test_silence_approves_only_if_both_were_heard(pair, start_both, trouble, ending):
    troubled, _ = pair
    world = await start_both(SILENCE)
    request = await world.gate.submit("tidy")
    await world.all_sent()
    if trouble == "down":
        troubled.fail("listen", "drop", times=1000)
        await world.channel_is(troubled, "down")
    elif trouble:
        troubled.fail("listen", "hang")
        await until(lambda: troubled.hanging)
        troubled.press(await troubled.card(), "Reject")
    await world.advance(300)
    decision = await world.gate.wait(request)
    assert (decision.status, decision.cause) == ending


async def test_silence_approves_nothing_past_a_card_whose_receipt_was_lost(pair, start_both):
    troubled, other = pair
    world = await start_both(SILENCE)
    troubled.fail("send", "lose_reply", times=1000)
    request = await world.gate.submit("tidy")
    card = await troubled.card()
    await other.card()
    await other.command(ADMIN, "/status")  # By its reply, the card there has been recorded.
    troubled.fail("listen", "drop", times=1000)
    await world.channel_is(troubled, "down")
    troubled.press(card, "Reject")
    await world.advance(300)
    assert (await world.gate.wait(request)).status == "expired"


async def test_a_new_bot_on_one_sends_cards_again_only_there(pair, both, start_both):
    changed, other = pair
    world = await start_both()
    request = await world.gate.submit("deploy")
    await world.all_sent()
    await world.stop()
    changed.change_bot()
    other.messages.clear()  # A card that was drawn again would now be sent anew.
    write_config(world.config.parent, chats=both)
    await world.start()
    await changed.card(request.code)
    await world.channel_is(other, "up")
    await world.all_sent()
    assert (len(changed.messages), other.messages) == (1, [])


async def test_a_conflict_is_told_of_its_own_platform_and_there_alone(telegram, memory, start_both):
    world = await start_both()
    memory.rival = True
    await memory.message("Another program is taking")
    memory.rival = False
    await world.channel_is(memory, "up")
    await world.all_sent()
    status = await world.operator.status()
    assert status.conflict == status.channels["memory"].conflict == "Another program reads Memory."
    assert (status.channels["telegram"].conflict, telegram.messages) == (None, [])


async def health(world):
    async with aiohttp.request("GET", f"{world.url}/healthz") as response:
        return (await response.json())["channels"]


@pytest.mark.sqlite_only
async def test_an_outage_shows_in_its_own_health_and_delays_no_card_elsewhere(pair, start_both):
    broken, sound = pair
    world = await start_both()
    broken.fail("send", "hang")
    broken.fail("listen", "drop", times=1000)
    await world.channel_is(broken, "down")
    for tool in ("first", "second"):
        request = await world.gate.submit(tool)
        assert "Approved" in await sound.tap(await sound.card(request.code), "Approve")
    assert await health(world) == {broken.name: "down", sound.name: "up", "cli": "up"}
    assert not broken.messages


@pytest.mark.postgres
async def test_a_node_that_does_not_lead_knows_the_health_of_each(
    pair, both, start, new_database, monkeypatch
):
    monkeypatch.setattr(leadership, "BEAT_SECONDS", 0.05)
    broken, sound = pair
    database = new_database()
    _, follower = [await start(chats=both, database=database) for _ in range(2)]
    await follower.channel_is(sound, "up")
    broken.fail("listen", "drop", times=1000)
    await follower.channel_is(broken, "down")
    assert await health(follower) == {broken.name: "down", sound.name: "up", "cli": "up"}


@pytest.mark.sqlite_only
async def test_only_a_group_gets_a_groups_pace_and_only_on_its_own_platform(telegram, memory, start_both):
    """The group's ID is a person's on Telegram, and the person's looks like a Telegram group's."""
    group, person = str(ADMIN), str(GROUP)
    memory.use_group(group)
    memory.limits.rates.group_gap, memory.limits.rates.group_burst = 3600, 2
    world = await start_both(approvers={"admin": {"telegram_id": ADMIN, "memory_id": person}})
    for n in range(4):
        request = await world.gate.submit("deploy")
        await telegram.card(request.code)
        if n < 2:
            await memory.card(request.code, group)
        await memory.command(person, "/status")
    assert (len(memory.inbox(group)), len(memory.inbox(person))) == (2, 4)


async def test_nothing_runs_after_a_start_until_both_have_been_read(pair, start_both, monkeypatch):
    monkeypatch.setattr(backlog, "WAIT_SECONDS", 3600)
    late, early = pair
    world = await start_both('tools.read.policy = "auto_approve"')
    await world.stop()
    late.say(ADMIN, "/stop")
    late.fail("listen", "drop", times=1000)
    await world.start()
    await world.channel_is(early, "up")
    reading = asyncio.ensure_future(world.gate.request("read"))
    await early.command(ADMIN, "/status")
    assert not reading.done()
    late.mend()
    assert (await reading).cause == "stopped"
