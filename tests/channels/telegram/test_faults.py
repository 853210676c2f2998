import asyncio
import sqlite3
import time

import aiohttp
import pytest

from nodgate import ConfigError
from nodgate.cards.renderer import Renderer
from nodgate.channels.telegram import bot, poller
from nodgate.core.actor import OPERATOR
from nodgate.core.notice import Notice
from nodgate.service import facts
from nodgate.service.outbox import routing
from support.proxies import Proxy
from support.telegram import BLOCKED, Refused
from support.world import ADMIN, GROUP, LEAD, TEAM, until

ONLY_TELEGRAM = '[notification]\nchannels = ["telegram"]'


async def channel_is(world, state):
    async def reached():
        channel = (await world.operator.status()).channels["telegram"]
        return channel if channel.state == state else None

    return await until(reached)


@pytest.mark.parametrize(
    "fault", ["drop", Refused("Bad Gateway", 502), Refused("Internal Server Error", 500)], ids=str
)
@pytest.mark.parametrize("method", ["getMe", "getUpdates", "sendMessage", "editMessageText"])
async def test_passing_failures_are_tried_again(telegram, start, method, fault):
    telegram.fail(method, fault)
    world = await start(ONLY_TELEGRAM, telegram=telegram)
    request = await world.gate.submit("deploy")
    await telegram.tap(await telegram.card(), "Approve")
    assert await world.gate.wait(request)
    await telegram.message("Approved by admin")


async def test_a_429_holds_that_chat_as_long_as_asked_and_no_other(telegram, start):
    world = await start(telegram=telegram, approvers={"admin": ADMIN, "lead": LEAD})
    telegram.fail("sendMessage", Refused("Too Many Requests: retry after 1", 429, retry_after=1))
    began = time.monotonic()
    await world.gate.submit("deploy")
    first, second = await telegram.until(lambda: len(telegram.messages) == 2 and telegram.messages)
    assert first.chat_id != second.chat_id
    assert second.sent_at - began >= 1


async def test_a_card_whose_receipt_was_lost_still_works(telegram, start):
    world = await start(telegram=telegram)
    telegram.fail("sendMessage", "lose_reply")
    await world.gate.submit("deploy")
    unknown, known = await telegram.until(lambda: len(telegram.messages) == 2 and telegram.messages)
    assert "Approved" in await telegram.tap(unknown, "Approve")
    await telegram.until(lambda: not known.buttons and not unknown.buttons)


@pytest.mark.parametrize("fault", ["its upload fails", "it cannot be drawn"])
async def test_one_bad_card_holds_up_no_other(telegram, start, monkeypatch, fault):
    world = await start('[tools.bad]\nrisk_level = "high"', telegram=telegram)
    card = Renderer.card
    if fault == "its upload fails":
        telegram.fail("sendDocument", Refused("Request Entity Too Large", 413), times=1000)
    else:
        monkeypatch.setattr(Renderer, "card", lambda self, r, now: card(self, r, now / (r.tool != "bad")))
    bad, good = await world.gate.submit("bad", {"text": "x" * 5000}), await world.gate.submit("good")
    await telegram.tap(await telegram.card(good.code), "Approve")
    await telegram.message("Approved by admin")

    telegram.mend()
    monkeypatch.setattr(Renderer, "card", card)
    await world.advance(30)
    await telegram.card(bad.code)


async def test_one_bad_notice_holds_up_no_other(telegram, start, caplog):
    world = await start(telegram=telegram)
    await world.ctx.db.write(lambda tx: routing.announce(tx, world.ctx.settings, Notice("paused")))
    await world.gate.notify("Done")
    await telegram.message("Done")
    assert "cannot be worded" in caplog.text


async def test_another_bot_sends_what_waits_again_and_mistakes_no_message(telegram, start):
    world = await start(telegram=telegram)
    old = await world.gate.submit("old", {"text": "x" * 5000})
    await telegram.card(old.code)
    await until(lambda: world.ctx.db.read("SELECT 1 FROM cards WHERE unsent_changes = 0"))
    await telegram.drained()
    await world.stop()
    telegram.change_bot("654321:" + telegram.token.partition(":")[2])
    (world.config.parent / "bot.token").write_text(telegram.token)
    await world.start()

    new = await world.gate.submit("new")
    cards = [await telegram.card(request.code) for request in (old, new)]
    assert sum(bool(message.document) for message in telegram.messages) == 1
    await world.operator.reject(old)
    await telegram.until(lambda: "Rejected" in cards[0].text)
    assert "Approved" in await telegram.tap(cards[1], "Approve")


async def test_updates_are_heard_after_their_ids_start_again(telegram, start):
    telegram.restart_update_ids(900_000)
    world = await start(telegram=telegram)
    await telegram.command(ADMIN, "/help")
    await telegram.drained()
    telegram.restart_update_ids(5)
    await world.gate.submit("deploy")
    assert "Approved" in await telegram.tap(await telegram.card(), "Approve")


async def test_a_tap_too_old_to_acknowledge_still_counts(telegram, start):
    world = await start(telegram=telegram)
    telegram.fail("answerCallbackQuery", Refused("query is too old and response timeout expired"))
    request = await world.gate.submit("deploy")
    telegram.press(await telegram.card(), "Approve")
    assert await world.gate.wait(request)


def test_a_faulty_proxy_in_the_environment_is_named_and_not_quoted(monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks://me:hunter2@127.0.0.1:1")
    with pytest.raises(ConfigError, match=r"(?s)ALL_PROXY.*socks5://") as refusal:
        bot.connect("1:a", "https://bot-api.invalid", None)
    assert "hunter2" not in str(refusal.value)


async def test_a_blocked_bot_stops_no_other_chat(telegram, start, caplog):
    telegram.refused_chats[ADMIN] = BLOCKED
    world = await start(ONLY_TELEGRAM, telegram=telegram, approvers={"admin": ADMIN, "lead": LEAD})
    request = await world.gate.submit("deploy")
    await until(lambda: "must press Start" in caplog.text)
    await telegram.tap(await telegram.card(chat_id=LEAD), "Approve")
    assert await world.gate.wait(request)


@pytest.mark.parametrize("refusal", [BLOCKED, "chat not found"])
async def test_with_every_chat_gone_the_request_is_unreachable_at_once(telegram, start, refusal):
    telegram.refused_chats = dict.fromkeys(TEAM.values(), refusal)
    world = await start(ONLY_TELEGRAM, telegram=telegram, approvers=TEAM)
    decision = await world.gate.request("deploy", timeout="1h")
    assert (decision.status, decision.cause) == ("denied", "unreachable")


async def test_another_channel_keeps_the_request_open(telegram, start, caplog):
    telegram.refused_chats[ADMIN] = BLOCKED
    world = await start(telegram=telegram)
    request = await world.gate.submit("deploy")
    await until(lambda: "cannot be delivered" in caplog.text)
    assert (await world.operator.approve(request)).status == "approved"


async def test_a_revoked_token_is_reported_denies_and_recovers(telegram, start, caplog):
    world = await start(ONLY_TELEGRAM, telegram=telegram)
    request = await world.gate.submit("deploy")
    await telegram.card()
    token, telegram.token = telegram.token, "1:other"
    telegram.interrupt_poll()
    assert (await world.gate.wait(request)).cause == "unreachable"
    assert "@BotFather" in (await channel_is(world, "failed")).detail
    assert "@BotFather" in caplog.text and token not in caplog.text

    telegram.token = token
    await channel_is(world, "up")
    request = await world.gate.submit("deploy")
    assert "Approved" in await telegram.tap(await telegram.card(request.code), "Approve")


async def test_a_second_poller_is_reported_and_polling_goes_on(telegram, start, caplog):
    world = await start(telegram=telegram)
    await telegram.until(lambda: any(params.get("timeout") == "25" for _, params in telegram.calls))
    async with aiohttp.ClientSession() as rival:
        await rival.post(f"{telegram.url}/bot{telegram.token}/getUpdates")
    await telegram.message("Another program is taking")
    assert "Another program polls" in caplog.text
    await world.gate.submit("deploy")
    assert "Approved" in await telegram.tap(await telegram.card(), "Approve")


async def test_someone_elses_webhook_is_reported_and_left_alone(telegram, start):
    telegram.webhook = "https://example.com/hook"
    world = await start(telegram=telegram)
    assert "deleteWebhook" in (await channel_is(world, "conflict")).detail
    assert telegram.webhook


async def test_an_update_that_does_not_parse_is_skipped(telegram, start, caplog):
    world = await start(telegram=telegram)
    await world.gate.submit("deploy")
    card = await telegram.card()
    telegram.push(message={"message_id": 1, "chat": "nonsense"})
    telegram.push(callback_query={"id": "1"})
    assert "Approved" in await telegram.tap(card, "Approve")
    assert caplog.text.count("was skipped") == 2


@pytest.mark.sqlite_only
async def test_an_answer_is_confirmed_only_once_it_is_stored(telegram, start):
    world = await start(telegram=telegram)
    request = await world.gate.submit("deploy")
    card = await telegram.card()
    with sqlite3.connect(world.state / "nodgate.db") as db:
        db.execute("CREATE TRIGGER full BEFORE INSERT ON events BEGIN SELECT RAISE(ABORT, 'no room'); END")
        telegram.press(card, "Reject")
        await channel_is(world, "down")
        assert telegram.updates
        db.execute("DROP TRIGGER full")
    assert (await world.gate.wait(request)).cause == "person"


@pytest.mark.parametrize("told_by", ["a refusal", "a service message"])
async def test_a_group_that_becomes_a_supergroup_is_followed(telegram, start, told_by):
    world = await start(telegram=telegram, group={"chat_id": -55})
    before = await world.gate.submit("deploy")
    await telegram.card(before.code, -55)
    telegram.moved[-55] = GROUP
    if told_by == "a service message":
        telegram.say(ADMIN, None, chat_id=-55, migrate_to_chat_id=GROUP)
        await until(lambda: facts.read(world.ctx.db, "moved:telegram:-55"))
    after = await world.gate.submit("deploy")
    card = await telegram.card(after.code, GROUP)
    await world.restart()
    assert "Approved" in await telegram.tap(card, "Approve", by=ADMIN)
    await telegram.tap(await telegram.card(before.code, GROUP), "Reject", by=ADMIN)
    assert (await world.gate.wait(before)).cause == "person"


async def test_a_deleted_card_is_sent_again_when_asked_for(telegram, start):
    world = await start(telegram=telegram)
    request = await world.gate.submit("deploy")
    telegram.messages.remove(await telegram.card())
    await telegram.tap(await telegram.command(ADMIN, "/pending"), request.code)
    assert "Approved" in await telegram.tap(await telegram.card(), "Approve")


@pytest.mark.parametrize("kind", ["http", "socks5"])
async def test_both_polling_and_sending_go_through_the_proxy(telegram, start, kind):
    async with Proxy(telegram.url, kind) as proxy:
        # Only the proxy knows this name, and it forwards to the stand-in alone.
        world = await start(
            telegram=telegram, group={"api_url": "http://bot-api.invalid", "proxy": proxy.url}
        )
        await world.gate.submit("deploy")
        assert "Approved" in await telegram.tap(await telegram.card(), "Approve")
        await world.stop()


async def test_a_send_that_times_out_is_tried_again(telegram, start, monkeypatch):
    monkeypatch.setattr(bot, "REPLY_SECONDS", 0.3)
    telegram.fail("sendMessage", "hang")
    world = await start(telegram=telegram)
    await world.gate.submit("deploy")
    assert "Approved" in await telegram.tap(await telegram.card(), "Approve")


class TestSilenceApproves:
    POLICY = (
        'on_timeout = "approve"\n[tools.risky]\nrisk_level = "high"\n[chains.signed]\napprovers = ["admin"]'
    )

    @pytest.fixture
    async def world(self, telegram, start):
        world = await start(self.POLICY, telegram=telegram)
        await channel_is(world, "up")
        return world

    async def shown(self, world, telegram, tool="tidy"):
        request = await world.gate.submit(tool)
        card = await telegram.card(request.code)
        await until(
            lambda: world.ctx.db.read(
                "SELECT 1 FROM cards WHERE request_id = :id AND unsent_changes = 0", id=request.id
            )
        )
        return request, card

    async def ending(self, world, request, seconds=300):
        await world.advance(seconds)
        decision = await world.gate.wait(request)
        return decision.status, decision.cause

    async def test_when_the_card_said_so_and_the_channel_was_up(self, telegram, world):
        request, card = await self.shown(world, telegram)
        assert "This RUNS if nobody answers" in card.text
        assert await self.ending(world, request) == ("approved", "timeout")

    @pytest.mark.parametrize("tool", ["risky", "signed"])
    async def test_never_for_high_risk_or_a_chain(self, telegram, world, tool):
        request, card = await self.shown(world, telegram, tool)
        assert "RUNS" not in card.text
        assert await self.ending(world, request) == ("expired", "timeout")

    async def test_not_if_the_card_never_came(self, telegram, world):
        telegram.fail("sendMessage", "drop", times=100)
        assert await self.ending(world, await world.gate.submit("tidy")) == ("expired", "timeout")

    async def test_not_if_the_card_came_late(self, telegram, world):
        telegram.fail("sendMessage", "drop", times=100)
        request = await world.gate.submit("tidy")
        await world.advance(200)
        telegram.mend()
        await telegram.card()
        assert await self.ending(world, request, 100) == ("expired", "timeout")

    @pytest.mark.parametrize("gap", ["outage", "restart", "pause", "sleep"])
    async def test_not_after_a_gap(self, telegram, world, gap):
        request, _ = await self.shown(world, telegram)
        await world.advance(1)
        if gap == "outage":
            telegram.fail("getUpdates", "drop")
            await channel_is(world, "down")
        elif gap == "restart":
            await world.restart()
        elif gap == "pause":
            await world.operator.pause()
        await channel_is(world, "up")
        assert await self.ending(world, request, 3600 if gap == "sleep" else 299) == ("expired", "timeout")

    async def test_not_if_whoever_saw_it_can_no_longer_answer(self, telegram, world):
        request, _ = await self.shown(world, telegram)
        await world.advance(10)
        world.config.write_text(world.config.read_text().replace(f"_id = {ADMIN}", f"_id = {LEAD}"))
        await world.service.reload(OPERATOR)
        assert await self.ending(world, request, 290) == ("expired", "timeout")

    async def test_a_rejection_behind_a_hung_poll_still_wins(self, telegram, world):
        request, card = await self.shown(world, telegram)
        telegram.fail("getUpdates", "hang")
        await until(lambda: telegram.hanging)
        telegram.press(card, "Reject")
        assert await self.ending(world, request) == ("denied", "person")

    async def test_not_if_telegram_does_not_answer_at_the_deadline(self, telegram, world, monkeypatch):
        monkeypatch.setattr(poller, "CATCH_UP_SECONDS", 0.1)
        request, _ = await self.shown(world, telegram)
        telegram.fail("getUpdates", "hang", times=5)
        await until(lambda: telegram.hanging)
        assert await self.ending(world, request) == ("expired", "timeout")


async def test_silence_never_approves_where_nobody_is_shown_a_card(start):
    world = await start('on_timeout = "approve"')
    asking = asyncio.create_task(world.gate.request("tidy"))
    await world.pending()
    await world.advance(300)
    assert (await asking).status == "expired"


@pytest.mark.parametrize("words", ["MESSAGE_ID_INVALID", "message identifier is not specified"])
async def test_a_card_that_cannot_be_edited_is_sent_again(telegram, start, words):
    world = await start(ONLY_TELEGRAM, telegram=telegram)
    request = await world.gate.submit("deploy")
    first = await telegram.card(request.code)
    telegram.fail("editMessageText", Refused(words))
    await telegram.tap(first, "More")
    await telegram.until(lambda: len(telegram.messages) == 2)
    await telegram.tap(telegram.messages[1], "Approve")
    assert await world.gate.wait(request)
