"""Faults that only Slack has. Those of any socket are in tests/chat."""

from types import SimpleNamespace
from unittest.mock import patch

import pytest
from slack_sdk.errors import SlackApiError
from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.socket_mode.response import SocketModeResponse
from slack_sdk.web.async_client import AsyncWebClient

from nodgate.cards.text import Text
from nodgate.channels.slack import edits, markup, socket_mode
from nodgate.chat import connection
from nodgate.chat.platform import Button, Message
from support.world import ADMIN, LEAD, TEAM, THIRD, until

pytestmark = [pytest.mark.platforms, pytest.mark.sqlite_only]


@pytest.fixture
async def waiting(slack, start):
    """A request that silence would approve."""
    world = await start('on_timeout = "approve"', chats=[slack])
    await world.channel_is(slack, "up")
    request = await world.gate.submit("tidy")
    await world.all_sent()
    return world, request


@pytest.mark.parametrize(("rivals", "status"), [(0, "approved"), (1, "expired")])
async def test_the_sockets_are_counted_again_before_silence_approves(slack, waiting, rivals, status):
    world, request = waiting
    slack.rivals = rivals
    listener = world.ctx.listeners["slack"]
    listener._platform.receiver._tried_at -= socket_mode.SOONEST_RECOUNT_SECONDS
    await world.advance(300)
    assert ((await world.gate.wait(request)).status, len(slack.tickets)) == (status, 2)


async def test_a_second_installation_is_announced_and_its_end_is_noticed(slack, start, monkeypatch):
    monkeypatch.setattr(connection, "PING_SECONDS", 0.02)
    monkeypatch.setattr(socket_mode, "SOONEST_RECOUNT_SECONDS", 0.1)
    first = await start(chats=[slack])
    await first.channel_is(slack, "up")
    second = await start(chats=[slack])
    await second.channel_is(slack, "conflict")
    await slack.message("Another program is taking")
    await first.stop()
    await second.channel_is(slack, "up")


async def test_a_refresh_that_gets_no_address_keeps_the_old_socket_but_counts_no_rivals(slack, waiting):
    world, request = waiting
    [old] = slack.peers
    slack.use_real_rates()
    for _ in range(3):
        slack._over_the_rate("apps.connections.open", {})
    slack.refresh()
    await until(lambda: slack.throttled)
    await world.advance(300)
    assert (await world.gate.wait(request)).status == "expired"
    assert ((await world.channel_is(slack, "up")).detail, slack.peers) == (None, [old])


@pytest.mark.parametrize(
    ("change", "state", "told"),
    [
        ({"app_id": "A0OTHER"}, "failed", "different apps"),
        ({"app_token": "xapp-1-A0FIRST-new"}, "failed", "the app-level token (invalid_auth)"),
        ({"scopes": set()}, "failed", "missing_scope"),
        ({"socket_mode": False}, "failed", "Socket Mode is off"),
        ({"rivals": 10}, "down", "too many connections"),
        ({"down": True}, "down", "HTTP 502"),
    ],
)
async def test_the_health_names_the_cause(slack, waiting, change, state, told):
    world, _ = waiting
    vars(slack).update(change)
    slack.refresh() if "down" not in change else slack.drop_sockets()

    async def named():
        return told in (await world.channel_is(slack, state)).detail

    await until(named)


async def test_a_token_revoked_without_notice_shows_at_the_next_card(slack, waiting):
    world, _ = waiting
    slack.token = "xoxb-new"
    await world.gate.submit("deploy")
    await world.channel_is(slack, "failed")


async def test_what_was_typed_in_an_outage_is_obeyed_in_order_before_anything_runs(slack, start):
    slack.block(THIRD)
    world = await start('tools.read.policy = "auto_approve"', chats=[slack], approvers=TEAM)
    await world.channel_is(slack, "up")
    await world.stop()
    for who, text in ((LEAD, "/stop"), (ADMIN, "/resume"), (LEAD, "/help"), (LEAD, "/stop"), (LEAD, "hello")):
        slack.say(who, text)
    retries, slack.updates = slack.updates, []  # Slack sends these minutes later.
    await world.start()
    await world.channel_is(slack, "up")
    assert (await world.gate.request("read")).cause == "stopped"

    await world.operator.resume()
    slack.updates = retries
    await slack.command(ADMIN, "/status")
    await slack.drained()
    assert await world.gate.request("read")


async def test_edits_keep_under_the_workspaces_fifty_a_minute(monkeypatch):
    clock, times = SimpleNamespace(now=0.0), []

    async def sleep(seconds):
        clock.now += max(0, seconds)

    monkeypatch.setattr(edits, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(edits, "asyncio", SimpleNamespace(sleep=sleep))
    turns = edits.EditTurns()
    for n in range(300):
        await sleep(45 * (n % 70 == 0))
        await turns.take(f"C{n % 3}", urgent=False)
        times.append(clock.now)
    assert all(later - earlier >= 60 for earlier, later in zip(times, times[50:], strict=False))


async def test_edits_that_wait_their_turn_hold_up_one_chat_at_most(slack, start):
    world = await start(chats=[slack], approvers=TEAM)
    old = await world.gate.submit("old")
    await world.all_sent()
    with patch.multiple(edits.RATES, group_gap=3600, group_burst=0):
        await world.operator.reject(old)
        put_off = "SELECT 1 FROM cards WHERE show_at > :soon"

        async def two_are_put_off():
            return len(await world.ctx.db.read(put_off, soon=world.ctx.db.now() + 60_000)) == 2

        await until(two_are_put_off)
        new = await world.gate.submit("new")
        await until(lambda: sum(new.code in message.text for message in slack.messages) == 2)


async def test_slacks_own_socket_client_works_with_the_stand_in(slack):
    web, received = AsyncWebClient(slack.token, slack.table()["api_url"]), []
    client = SocketModeClient(slack.app_token, web_client=web)

    async def acknowledge(client, request):
        received.append(request)
        await client.send_socket_mode_response(SocketModeResponse(request.envelope_id))

    client.socket_mode_request_listeners.append(acknowledge)
    await client.connect()
    try:
        chat = (await web.conversations_open(users=slack.id(ADMIN)))["channel"]["id"]
        content = markup.content(Message([Text("Hello")], [[Button("Yes", "yes")]]))
        await web.chat_postMessage(channel=chat, **content)
        with pytest.raises(SlackApiError, match="invalid_blocks"):
            await web.chat_postMessage(channel=chat, **content | {"blocks": content["blocks"] * 26})
        slack.press(slack.messages[0], "Yes")
        slack.say(ADMIN, "/nodgate help")
        slack.say(ADMIN, "hello")
        await slack.drained()
    finally:
        await client.close()
    assert {request.type for request in received} == {"interactive", "slash_commands", "events_api"}
