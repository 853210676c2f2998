"""What was typed while the service was down."""

import pytest

from nodgate import NodgateError
from nodgate.chat import history
from support.world import ADMIN, GROUP, LEAD, TEAM

pytestmark = [pytest.mark.platforms, pytest.mark.sqlite_only]


async def stopped_service(feishu, start):
    world = await start('tools.read.policy = "auto_approve"', chats=[feishu], approvers=TEAM)
    await world.channel_is(feishu, "up")
    for who in (ADMIN, LEAD):
        await feishu.command(who, "/status")
    await world.stop()
    return world


@pytest.mark.parametrize(("group", "may_read_group"), [(None, False), (GROUP, True), (GROUP, False)])
async def test_it_is_obeyed_in_order_before_anything_runs_and_only_once(feishu, start, group, may_read_group):
    if group:
        feishu.use_group(group)
    feishu.scopes |= {"im:message.group_msg"} if may_read_group else set()
    world = await stopped_service(feishu, start)
    for _ in range(51):  # More than a page.
        feishu.say(LEAD, "", message_type="image")
    feishu.say(LEAD, "", content="nonsense")
    feishu.say(LEAD, "/stop", age=-0.01)
    feishu.say(ADMIN, "/resume", age=-0.02)
    feishu.say(LEAD, "/stop", chat_id=group if may_read_group else None, age=-0.03)
    retries, feishu.updates = feishu.updates, []  # Feishu sends these up to six hours later.
    await world.start()
    await world.channel_is(feishu, "up")
    assert (await world.gate.request("read")).cause == "stopped"

    await world.operator.resume()
    feishu.updates = retries
    await feishu.command(ADMIN, "/status")
    await feishu.drained()
    assert await world.gate.request("read")


async def test_a_fault_of_the_database_skips_no_chat(feishu, start, no_waits, monkeypatch):
    world = await stopped_service(feishu, start)
    feishu.say(ADMIN, "/stop", age=-0.01)
    feishu.updates.clear()
    own_chat, faults = history._Bookmark.own_chat, [NodgateError("unavailable", "The database is locked.")]

    async def failing_once(bookmark, account):
        if faults:
            raise faults.pop()
        return await own_chat(bookmark, account)

    monkeypatch.setattr(history._Bookmark, "own_chat", failing_once)
    await world.start()
    await world.channel_is(feishu, "up")
    assert (await world.operator.status()).stopped
