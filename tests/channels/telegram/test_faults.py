"""The Bot API's own ways to fail."""

import time

import aiohttp
import pytest

from nodgate import ConfigError
from nodgate.channels.telegram import bot
from support.proxies import Proxy
from support.telegram import BLOCKED, Refused
from support.world import ADMIN, GROUP, LEAD

pytestmark = pytest.mark.sqlite_only

ONLY_TELEGRAM = '[notification]\nchannels = ["telegram"]'


@pytest.mark.parametrize(
    ("method", "fault"),
    [
        ("getMe", "drop"),
        ("getMe", Refused("Bad Gateway", 502)),
        ("getUpdates", Refused("Bad Gateway", 502)),
        ("sendMessage", Refused("Internal Server Error", 500)),
        ("editMessageText", Refused("Bad Gateway", 502)),
    ],
)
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
    assert "deleteWebhook" in (await world.channel_is(telegram, "conflict")).detail
    assert telegram.webhook


@pytest.mark.parametrize("told_by", ["a refusal", "a service message"])
async def test_a_group_that_becomes_a_supergroup_is_followed(telegram, start, told_by):
    world = await start(telegram=telegram, group={"chat_id": -55})
    before = await world.gate.submit("deploy")
    await telegram.card(before.code, -55)
    telegram.moved[-55] = GROUP
    if told_by == "a service message":
        telegram.say(ADMIN, None, chat_id=-55, migrate_to_chat_id=GROUP)
        await telegram.card(before.code, GROUP)
    after = await world.gate.submit("deploy")
    card = await telegram.card(after.code, GROUP)
    await world.restart()
    assert "Approved" in await telegram.tap(card, "Approve", by=ADMIN)
    await telegram.tap(await telegram.card(before.code, GROUP), "Reject", by=ADMIN)
    assert (await world.gate.wait(before)).cause == "person"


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


@pytest.mark.parametrize("refusal", [BLOCKED, "chat not found"])
async def test_a_chat_that_is_gone_is_told_with_the_remedy(telegram, start, caplog, refusal):
    telegram.refused_chats[ADMIN] = refusal
    world = await start(ONLY_TELEGRAM, telegram=telegram)
    assert (await world.gate.request("deploy", timeout="1h")).cause == "unreachable"
    assert "must press Start" in caplog.text


async def test_a_revoked_token_is_told_with_the_remedy(telegram, start):
    world = await start(telegram=telegram)
    telegram.change_token("1:other")
    assert "@BotFather" in (await world.channel_is(telegram, "failed")).detail


async def test_a_press_that_does_not_parse_is_skipped(telegram, start, caplog):
    await start(telegram=telegram)
    telegram.push(callback_query={"id": "1"})
    await telegram.drained()
    assert "was skipped" in caplog.text
