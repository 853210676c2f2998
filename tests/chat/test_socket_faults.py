"""What goes wrong on the platforms whose events come over a websocket."""

import asyncio
import contextlib
import itertools
import logging
import sqlite3
import time

import pytest

from nodgate import Approver, Gate
from nodgate.chat import connection
from support.chats.fixtures import EXTRAS, STAND_INS
from support.processes import serving
from support.world import ADMIN, TEAM, until, write_config

pytestmark = [pytest.mark.platforms, pytest.mark.sqlite_only]

SILENCE = 'on_timeout = "approve"'


@pytest.fixture(params=EXTRAS)
async def platform(request, no_waits, caplog):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.INFO, "aiosqlite")
    caplog.set_level(logging.DEBUG, "nodgate")
    async with STAND_INS[request.param]() as fake:
        secrets = [fake.token, *fake.other_tokens().values()]
        yield fake
    logged = "\n".join(map(logging.Formatter().format, caplog.get_records("call")))
    assert not [secret for secret in secrets + fake.tickets if secret in logged]


@pytest.fixture
def connected(platform, start):
    async def connected(policy="", **settings):
        world = await start(policy, chats=[platform], **settings)
        await world.channel_is(platform, "up")
        return world

    return connected


async def shown(world, platform):
    request = await world.gate.submit("tidy")
    card = await platform.card(request.code)
    await world.all_sent()
    await world.advance(1)
    return request, card


async def at_the_deadline(world, request):
    await world.advance(299)
    return (await world.gate.wait(request)).status


async def test_a_click_in_an_outage_is_lost_so_silence_approves_nothing(platform, connected):
    world = await connected(SILENCE)
    request, card = await shown(world, platform)
    platform.fail("listen", "drop", times=1000)
    await world.channel_is(platform, "down")
    platform.press(card, "Reject")
    platform.mend()
    await world.channel_is(platform, "up")
    assert (len(platform.lost), await at_the_deadline(world, request)) == (1, "expired")

    later, _ = await shown(world, platform)
    assert await at_the_deadline(world, later) == "approved"


async def test_the_shortest_drop_is_a_gap(platform, connected):
    world = await connected(SILENCE)
    request, _ = await shown(world, platform)
    platform.drop_sockets()
    await until(lambda: platform.listening)
    await world.channel_is(platform, "up")
    assert await at_the_deadline(world, request) == "expired"


async def test_the_time_before_the_first_socket_is_a_gap(platform, start):
    platform.accepting.clear()
    world = await start(SILENCE, chats=[platform])
    request, _ = await shown(world, platform)
    platform.accepting.set()
    await world.channel_is(platform, "up")
    assert await at_the_deadline(world, request) == "expired"


async def test_a_silent_socket_is_noticed_and_replaced(platform, connected, monkeypatch):
    monkeypatch.setattr(connection, "PING_SECONDS", 0.05)
    world = await connected()
    _, card = await shown(world, platform)
    [silent] = platform.peers
    platform.fail("listen", "hang", times=1000)
    await world.channel_is(platform, "down")
    platform.mend()
    await world.channel_is(platform, "up")
    assert "Approved" in await platform.tap(card, "Approve")
    assert silent not in platform.peers


async def test_a_refreshed_connection_goes_on_and_is_a_gap_only_if_it_had_one(platform, connected):
    world = await connected(SILENCE)
    (unanswered, _), (_, card) = await shown(world, platform), await shown(world, platform)
    [old] = platform.peers
    platform.refresh()
    await until(lambda: platform.listening and old not in platform.peers)
    await world.channel_is(platform, "up")
    assert "Rejected" in await platform.tap(card, "Reject")
    ending = "approved" if platform.refreshes_without_gap else "expired"
    await world.advance(298)
    assert ((await world.gate.wait(unanswered)).status, len(platform.peers)) == (ending, 1)


async def test_a_click_is_committed_and_acknowledged_while_the_outbox_is_stuck(platform, connected):
    world = await connected()
    request, card = await shown(world, platform)
    platform.use_real_rates()
    async with platform.busy(world):
        platform.press(card, "Reject")
        await platform.drained()
        assert ((await world.operator.get(request)).status, platform.lost) == ("denied", [])


async def test_a_history_that_takes_long_is_read_to_its_end(platform, connected, monkeypatch):
    world = await connected()
    await platform.command(ADMIN, "/status")
    await platform.drained()
    await world.stop()
    platform.say(ADMIN, "/stop")
    platform.updates.clear()
    monkeypatch.setattr(connection, "REPLY_SECONDS", 0.2)
    platform.history_seconds = 0.3
    await world.start()
    await world.channel_is(platform, "up")
    assert (await world.operator.status()).stopped


async def test_a_resume_that_comes_late_lifts_no_later_stop(platform, connected):
    world = await connected()
    for age, stopped in ((60, True), (0, False)):
        platform.say(ADMIN, "/stop")
        platform.say(ADMIN, "/resume", age=age)
        await platform.drained()
        assert bool((await world.operator.status()).stopped) == stopped


async def test_an_outage_delays_no_card_or_click_on_another_platform(platform, telegram, start):
    world = await start(chats=[platform, telegram])
    await world.channel_is(platform, "up")
    platform.fail("send", "hang")
    request = await world.gate.submit("deploy")
    await until(lambda: platform.hanging)
    platform.fail("listen", "drop", times=1000)
    await telegram.tap(card := await telegram.card(request.code), "Approve")
    await telegram.until(lambda: "Approved by admin" in card.text)
    assert not platform.messages


async def test_repeated_events_count_once(platform, connected):
    world = await connected(
        '[chains.tidy]\napprovers = ["admin", "lead"]\nrequired_approvals = 2', approvers=TEAM
    )
    request = await world.gate.submit("tidy")
    await platform.tap(await platform.card(request.code, ADMIN), "Approve")
    platform.repeat(platform.history[-1])
    platform.repeat(platform.say(ADMIN, "/help"))
    await platform.command(ADMIN, "/status")
    await platform.drained()
    await world.all_sent()
    request = await world.operator.get(request)
    assert (request.status, len(request.votes)) == ("pending", 1)
    assert sum("Deny everything" in message.text for message in platform.inbox(ADMIN)) == 1


@pytest.mark.parametrize("action", ["send", "edit", "upload"])
async def test_a_429_delays_and_loses_nothing(platform, connected, action):
    world = await connected()
    platform.fail(action, "rate_limit")
    await world.gate.submit("run", {"text": "x" * platform.limits.message_length})
    await platform.tap(card := await platform.card(), "Approve")
    await platform.until(lambda: "Approved by admin" in card.text)
    assert (platform.throttled, len(platform.messages)) == (1, 2)


async def test_a_revoked_token_fails_the_channel(platform, connected):
    world = await connected(f'[notification]\nchannels = ["{platform.name}"]')
    request, _ = await shown(world, platform)
    platform.change_token("1:other")
    assert (await world.gate.wait(request)).cause == "unreachable"
    assert platform.title in (await world.channel_is(platform, "failed")).detail


async def test_a_deleted_card_holds_up_nothing(platform, connected):
    world = await connected()
    request, card = await shown(world, platform)
    platform.messages.remove(card)
    await world.operator.reject(request)
    await world.all_sent()
    _, card = await shown(world, platform)
    assert "Approved" in await platform.tap(card, "Approve")


async def test_a_call_whose_file_is_refused_cannot_be_approved_there(platform, connected, caplog):
    world = await connected()
    platform.refuse_files()
    request = await world.gate.submit("run", {"text": "x" * platform.limits.message_length})
    await until(lambda: "cannot be delivered" in caplog.text)
    assert "not seen all of it" in (await platform.command(ADMIN, f"/approve {request.code}")).text
    await world.all_sent()
    assert not any(message.buttons for message in platform.messages)
    assert (await world.operator.get(request)).status == "pending"


async def test_a_kill_loses_no_click_that_was_acknowledged_and_acknowledges_none_it_lost(platform, tmp_path):
    config = write_config(tmp_path, chats=[platform])
    async with Gate.connect(config=config) as gate, Approver.connect(config=config) as operator:
        async with serving(config) as service:
            request = await gate.submit("deploy")
            card = await platform.card()
            await until(lambda: platform.listening)
            with contextlib.closing(sqlite3.connect(tmp_path / "state/nodgate.db", timeout=20)) as db:
                db.execute("BEGIN IMMEDIATE")  # The click cannot be committed.
                platform.press(card, "Reject")
                await until(platform.peers[0].outgoing.empty)
                service.kill()
                await service.wait()
            await until(lambda: platform.lost)
        async with serving(config) as service:
            assert (await operator.get(request)).status == "pending"
            await until(lambda: platform.listening)
            platform.on_confirm = lambda update: service.kill()
            platform.press(card, "Approve")
            await asyncio.wait_for(service.wait(), 20)
            platform.on_confirm = lambda update: None
        async with serving(config):
            assert (await operator.get(request)).status == "approved"
            await platform.until(lambda: "Approved by admin" in card.text)


async def test_fifty_requests_at_once_take_few_messages_and_meet_no_429(platform, connected):
    world = await connected()
    platform.use_real_rates()
    times = []

    class Timed(list):
        def append(self, message):
            times.append(time.monotonic())
            super().append(message)

    platform.messages = Timed()
    async with platform.busy(world):
        requests = await asyncio.gather(*(world.gate.submit("tidy", {"n": n}) for n in range(50)))
    await world.all_sent()
    rates, shown = platform.limits.rates, "\n".join(message.text for message in platform.messages)
    assert all(request.code in shown for request in requests)
    assert (len(times) - 1) * max(rates.chat_gap, rates.overall_gap) <= 5 and not platform.throttled
    assert all(later - earlier >= rates.chat_gap for earlier, later in itertools.pairwise(times))
