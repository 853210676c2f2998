import asyncio

import pytest
from aiohttp import web

from nodgate import ConfigError
from support.telegram import BLOCKED
from support.world import ADMIN, TEAM, until


@pytest.fixture
def answering():
    """Hold it to keep a notice on its way, so that what follows queues up."""
    return asyncio.Lock()


@pytest.fixture
async def webhook(answering):
    received = []

    async def receive(request):
        received.append(await request.json())
        async with answering:
            return web.Response(status=500 if len(received) == 1 else 200)

    app = web.Application()
    app.router.add_post("/s3cretpath", receive)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    yield f'urls = ["json://127.0.0.1:{runner.addresses[0][1]}/s3cretpath"]', received
    await runner.cleanup()


async def test_a_token_is_announced_where_there_is_no_chat(webhook, start):
    urls, received = webhook
    world = await start(f"[notification]\n{urls}", approvers={"lead": {}})
    token = await world.approver_token("lead")
    await until(lambda: received)
    assert "A token" in received[0]["message"] and "lead" in received[0]["message"]
    assert token not in str(received)


async def test_a_notification_is_masked_inert_retried_and_sent_once(telegram, webhook, answering, start):
    urls, received = webhook
    world = await start(f'[tools.wipe]\npolicy = "always_deny"\n[notification]\n{urls}')
    command = "TOKEN=hunter2 echo @everyone <!channel> [x](https://evil.com)"
    request = await world.gate.submit("shell", {"command": command})
    await until(lambda: len(received) == 2)
    assert (
        received[1]["title"].startswith("🟡 shell TOKEN=⟦secret 1⟧ echo ＠everyone")
        and "\n" not in received[1]["title"]
    )
    assert "TOKEN=⟦secret 1⟧ echo ＠everyone ‹!channel› ［x］(https:∕/evil․com)" in received[1]["message"]

    await world.operator.approve(request)
    await until(lambda: len(received) == 3)
    assert received.pop()["message"].startswith(f"#{request.code} ✅ Approved by operator: shell")
    async with answering:
        await world.gate.request("wipe")
        await until(lambda: len(received) == 3)
        assert "Denied for default" in received[2]["message"]
        await asyncio.gather(*(world.gate.submit("tidy") for _ in range(5)))
    await until(lambda: len(received) == 4)
    assert received[3]["title"] == "5 requests are waiting"
    assert "s3cretpath" not in str(await world.events())


async def test_a_notification_links_to_the_request_and_says_who_is_needed(webhook, start):
    urls, received = webhook
    chain = (
        '[tools.deploy]\nchain = "two"\n[chains.two]\napprovers = ["admin", "lead"]\nrequired_approvals = 2'
    )
    server = {"public_url": "https://gate.example/"}
    world = await start(f"{chain}\n[notification]\n{urls}", approvers=TEAM, server=server)
    request = await world.gate.submit("deploy", {"notes": "long " * 1000})
    message = (await until(lambda: received[1:]))[0]["message"]
    assert "two: 0 of 2" in message and message.endswith(f"\nhttps://gate.example/request?id={request.id}")


async def test_a_notification_url_is_no_way_to_reach_an_approver(telegram, webhook, start):
    telegram.refused_chats[ADMIN] = BLOCKED
    world = await start(f'[notification]\nchannels = ["telegram"]\n{webhook[0]}', telegram=telegram)
    assert (await world.gate.request("deploy")).cause == "unreachable"


async def test_a_url_that_apprise_cannot_use_stops_the_start_unquoted(start):
    with pytest.raises(ConfigError, match="URL number 1") as refusal:
        await start('[notification]\nurls = ["nosuchservice://s3cret"]')
    assert "s3cret" not in str(refusal.value)
