"""What only Feishu does to a running service."""

import pytest

from nodgate.chat import connection
from support.world import ADMIN, GROUP, LEAD, STRANGER, TEAM, until

pytestmark = [pytest.mark.platforms, pytest.mark.sqlite_only]


@pytest.fixture
def connected(feishu, start):
    async def connected(policy="", **settings):
        world = await start(policy, chats=[feishu], **settings)
        await world.channel_is(feishu, "up")
        return world

    return connected


async def shown(world, feishu, chat_id=None):
    request = await world.gate.submit("tidy")
    card = await feishu.card(request.code, chat_id)
    await world.all_sent()
    return request, card


async def test_a_click_may_come_as_either_type_of_frame(feishu, connected):
    world = await connected()
    for feishu.click_frame_type in ("card", "event"):
        assert "Approved" in await feishu.tap((await shown(world, feishu))[1], "Approve")


async def test_a_buttons_proof_holds_for_its_own_data_and_chat_only(feishu, connected):
    world = await connected(approvers=TEAM)
    request, mine = await shown(world, feishu, ADMIN)
    theirs, reject = await feishu.card(request.code, LEAD), mine.values[f"reject:{request.code}"]
    for card, value in (
        (mine, reject | {"data": f"approve:{request.code}"}),
        (mine, reject | {"card": theirs.id}),
        (mine, reject | {"proof": "假"}),
        (mine, f"approve:{request.code}"),
        (mine, None),
        (theirs, reject),
    ):
        assert "out of date" in await feishu.tap(card, value=value)
    assert "out of date" in await feishu.tap(mine, "Approve", by=LEAD)
    assert (await world.operator.get(request)).status == "pending"


async def test_a_form_in_a_group_leaves_the_card_alone_and_outlasts_a_restart(feishu, connected):
    feishu.use_group(GROUP)
    world = await connected(approvers=TEAM)
    request, card = await shown(world, feishu)
    await feishu.tap(card, "More", by=LEAD)
    await until(lambda: "← Back" in card.buttons)
    press = feishu.press(card, "say why", by=LEAD)
    form = await until(lambda: feishu.forms.get(press))
    assert form.reply_to == card.id and "← Back" in card.buttons

    await world.restart()
    typed = {"text": "not today"}
    assert "not an approver" in await feishu.tap(form, "", by=STRANGER, form_value=typed)
    assert "Rejected by lead" in await feishu.tap(form, "", by=LEAD, form_value=typed)
    assert (await world.gate.wait(request)).note == "not today"


async def test_an_edit_that_overlaps_a_click_is_made_again(feishu, connected):
    feishu.use_group(GROUP)
    world = await connected()
    request, card = await shown(world, feishu)
    before = card.text
    async with feishu.slow_call(world.operator.reject(request)):
        await feishu.tap(card, "Approve", by=STRANGER)  # This click redraws nothing.
        calls = feishu.calls
    await world.all_sent()
    assert feishu.calls == calls + 1 and before != card.text and not card.buttons


@pytest.mark.parametrize(("others", "state"), [(1, "conflict"), (None, "up")])
async def test_silence_approves_only_if_no_other_program_is_connected(feishu, connected, others, state):
    world = await connected('on_timeout = "approve"')
    request, _ = await shown(world, feishu)
    feishu.other_connections = others
    await world.advance(300)
    assert (await world.gate.wait(request)).status == "expired"
    await world.channel_is(feishu, state)
    assert len(feishu.peers) == 1


async def test_a_second_installation_is_reported_until_it_goes_at_no_cost_in_quota(
    feishu, connected, monkeypatch
):
    monkeypatch.setattr(connection, "PING_SECONDS", 0.02)
    world = await connected()
    feishu.other_connections = 1
    assert "an app of its own" in (await world.channel_is(feishu, "conflict")).detail
    await until(lambda: feishu.messages)
    feishu.other_connections = 0
    await world.channel_is(feishu, "up")
    assert feishu.calls == 2  # The bot's name, and the notice.


async def test_an_expired_access_token_is_renewed(feishu, connected):
    world = await connected()
    feishu.access_tokens.clear()
    assert "Approved" in await feishu.tap((await shown(world, feishu))[1], "Approve")


async def test_after_a_new_secret_the_waiting_cards_get_new_buttons(feishu, connected):
    world = await connected()
    request, card = await shown(world, feishu)
    old = card.values[data := f"approve:{request.code}"]
    await world.stop()
    feishu.change_token("AnotherSecret")
    (world.config.parent / "bot.token").write_text(feishu.token)
    await world.start()
    await until(lambda: feishu.messages[-1].values[data] != old)
    assert "Approved" in await feishu.tap(feishu.messages[-1], "Approve")


async def test_the_same_words_twice_are_two_messages(feishu, connected):
    await connected()
    replies = [await feishu.command(ADMIN, "/pending") for _ in range(2)]
    assert replies[0].text == replies[1].text and len(feishu.messages) == 2


async def test_a_reply_to_a_recalled_card_is_sent_on_its_own(feishu, connected):
    world = await connected()
    request, card = await shown(world, feishu)
    listing = await feishu.command(ADMIN, "/pending")
    feishu.messages.remove(card)
    await feishu.tap(listing, request.code)
    assert (await feishu.message("Here is")).reply_to is None


async def test_a_lark_app_at_feishus_address_is_told_the_right_one(feishu, start):
    wrong, feishu.site = feishu.api_url, "larksuite.com"
    world = await start(chats=[feishu], feishu={"api_url": wrong})
    assert "open.larksuite.com" in (await world.channel_is(feishu, "failed")).detail


async def test_events_of_other_kinds_are_acknowledged_and_are_no_gap(feishu, connected):
    world = await connected('on_timeout = "approve"')
    request, _ = await shown(world, feishu)
    await world.advance(1)
    feishu.event("im.chat.member.bot.added_v1", {"chat_id": "oc_1"})
    await feishu.drained()
    await world.advance(299)
    assert (await world.gate.wait(request)).status == "approved"
