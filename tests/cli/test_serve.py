"""The service as a process, and its clients when it is away."""

import asyncio
import re
import ssl
import sys
from functools import partial

import aiohttp
import pytest
import trustme
from aiohttp import web

from nodgate import Approver, Gate, NodgateError
from nodgate.client import address
from nodgate.config import locate
from nodgate.core import net
from support.processes import ROOT, finish, free_port, nodgate, process, serving
from support.world import until, write_config

pytestmark = pytest.mark.sqlite_only

RUNS = 'tools.read.policy = "auto_approve"'


async def test_a_waiting_client_rides_out_sigterm_and_a_kill(tmp_path):
    config = write_config(tmp_path)
    async with Gate.connect(config=config) as gate, Approver.connect(config=config) as operator:
        async with serving(config) as service:
            waiting = asyncio.ensure_future(gate.request("deploy"))
            [request] = await until(operator.pending)

            second = await nodgate("serve", config=config)
            assert second.status == 1 and "Another nodgate is running" in second.err
            assert "Gate.connect()" in second.err and "Traceback" not in second.err

            service.terminate()
            assert await service.wait() == 0
            assert "Traceback" not in service.log.read_text()
        async with serving(config) as service:
            assert await operator.pending() == [request]
            service.kill()
        async with serving(config):
            assert not waiting.done()
            await operator.approve(request)
            assert (decision := await waiting) and decision.request_id == request.id


async def test_a_service_that_stays_away_gives_an_error_and_no_run(start):
    world, ran = await start(), []
    async with Gate.connect(config=world.config, patience=0.2) as gate:

        @gate.guard("deploy")
        async def deploy():
            ran.append(True)

        waiting = asyncio.ensure_future(deploy())
        await world.pending()
        await world.stop()
        for call in (waiting, deploy()):
            with pytest.raises(NodgateError, match=r"does not answer at .* `nodgate serve`") as caught:
                await call
            assert caught.value.code == "unavailable"
    assert not ran


async def test_a_port_in_use_says_what_to_do(start):
    taken = (await start()).url.removeprefix("http://")
    with pytest.raises(NodgateError, match=r"cannot listen .* server\.listen"):
        await start(server={"listen": taken})


async def test_an_embedded_gate_listens_too(tmp_path, cli):
    config = write_config(tmp_path)
    async with Gate.embedded(config, terminal=False) as gate, aiohttp.ClientSession() as session:
        health = await session.get((tmp_path / "state/url").read_text().strip() + "/healthz")
        assert await health.json() == {"status": "ok", "channels": {"cli": "up"}}
        request = await gate.submit("deploy")
        assert (await cli(config, "approval", "approve", request.code)).status == 0
        assert await gate.wait(request)


@pytest.fixture
async def relay():
    """A server of the test's own, which answers as it is told and notes each request line."""
    seen, replies = [], []

    async def handle(request):
        seen.append(request.raw_path)
        return await replies.pop(0)(request)

    runner = web.ServerRunner(web.Server(handle))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    yield f"http://127.0.0.1:{runner.addresses[0][1]}", seen, replies
    await runner.cleanup()


def forwarding(world, then=None):
    async def forward(request):
        async with aiohttp.ClientSession() as session:
            headers = {"Authorization": request.headers["Authorization"]}
            url, body = world.url + request.path, await request.read()
            reply = await session.request(request.method, url, data=body, headers=headers)
            return web.Response(body=await reply.read(), status=then or reply.status)

    return forward


async def test_loopback_ignores_proxy_variables_and_other_hosts_use_them(start, relay, monkeypatch, home):
    world, (proxy, seen, replies) = await start(RUNS), relay
    for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, proxy)
    (home / ".netrc").write_text("default login someone password other")
    async with Gate.connect(config=world.config) as gate:
        assert await gate.request("read") and not seen

    monkeypatch.setattr(net, "is_local_url", lambda url: False)
    replies.append(forwarding(world))
    async with Gate.connect(config=world.config) as gate:
        assert await gate.request("read") and seen == [world.url + "/api/submit"]
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    async with Gate.connect(config=world.config) as gate:
        assert await gate.request("read") and len(seen) == 1


async def test_after_a_lost_reply_a_call_asks_once_and_a_notice_is_not_repeated(start, relay):
    world, (url, seen, replies) = await start(RUNS), relay
    replies += [forwarding(world, 502), forwarding(world), forwarding(world, 502), forwarding(world)]
    async with Gate.connect(url, world.token("agent")) as gate:
        assert await gate.request("read")
        with pytest.raises(NodgateError, match="may or may not be done"):
            await gate.notify("hello")
    assert seen == ["/api/submit"] * 2 + ["/api/notify"] * 2 and len(await world.operator.history()) == 1


@pytest.mark.parametrize(
    ("status", "text"),
    [(200, "<html>"), (200, '{"status": "approved"}'), (307, ""), (403, '{"error": "no"}')],
)
async def test_what_is_not_nodgate_approves_nothing(relay, status, text):
    url, seen, replies = relay

    async def reply(request):
        return web.Response(status=status, text=text, headers={"Location": url + "/elsewhere"})

    replies.append(reply)
    async with Gate.connect(url, "token") as gate:
        with pytest.raises(NodgateError, match="nodgate"):
            await gate.request("read")
    assert len(seen) == 1


async def test_the_state_folders_token_goes_to_no_other_host(start):
    world = await start()
    for other in ("https://other.example", "http://127.0.0.1:1"):
        with pytest.raises(NodgateError, match="Set NODGATE_TOKEN"):
            address.find(other, None, world.config, locate.OPERATOR_TOKEN_FILE)
    by_name = world.url.replace("127.0.0.1", "localhost")
    assert address.find(by_name, None, world.config, locate.AGENT_TOKEN_FILE).token == world.token("agent")
    found = address.find(f" {world.url}/\n", " token\r\n", None, locate.AGENT_TOKEN_FILE)
    assert found == (world.url, "token", None)


async def test_a_service_that_never_listened_is_not_looked_for_at_the_default_port(start):
    world = await start(server={"listen": False})
    with pytest.raises(NodgateError, match="nodgate serve"):
        address.find(None, None, world.config, locate.OPERATOR_TOKEN_FILE)


async def test_a_refusal_tells_that_the_token_is_the_shells(start, cli, monkeypatch):
    world = await start()
    monkeypatch.setenv("NODGATE_TOKEN", world.token("agent"))
    assert "from NODGATE_TOKEN" in (await cli(world, "approval", "list")).err


@pytest.mark.parametrize("scheme", ["http", "socks5"])
async def test_a_proxy_that_is_in_the_way_is_named(start, monkeypatch, scheme):
    world = await start()
    monkeypatch.setenv("HTTP_PROXY", f"{scheme}://127.0.0.1:{free_port()}")
    monkeypatch.setattr(net, "is_local_url", lambda url: False)
    async with Gate.connect(config=world.config, patience=0) as gate:
        with pytest.raises(NodgateError, match="NO_PROXY"):
            await gate.request("read")


@pytest.mark.parametrize("url", ["localhost:8787", "http://[", "http://h:port", "http://me:pw@h", "ftp://h"])
def test_a_bad_url_is_named(url):
    with pytest.raises(NodgateError, match="must look like"):
        address.find(url, "token", None, locate.AGENT_TOKEN_FILE)


async def test_tls(start, tmp_path):
    authority, port = trustme.CA(), free_port()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    issued = authority.issue_cert("localhost")
    issued.cert_chain_pems[0].write_to_path(tmp_path / "cert.pem")
    issued.private_key_pem.write_to_path(tmp_path / "key.pem")
    url = f"https://localhost:{port}"
    tls = {"tls_cert": "../cert.pem", "tls_key": "../key.pem", "public_url": url}
    world = await start(server={"listen": f"127.0.0.1:{port}", **tls})

    trusting = await nodgate("status", config=world.config, env={"SSL_CERT_FILE": tmp_path / "ca.pem"})
    assert trusting.status == 0 and "Waiting: 0" in trusting.out
    async with Gate.connect(config=world.config) as gate:
        with pytest.raises(NodgateError, match=r"TLS to https://localhost.* SSL_CERT_FILE"):
            await gate.request("read")
    async with aiohttp.ClientSession() as session:
        trust = ssl.create_default_context(cafile=tmp_path / "ca.pem")
        assert (await session.get(url + "/healthz", ssl=trust)).status == 200
        with pytest.raises(aiohttp.ClientError):
            await session.get(f"http://127.0.0.1:{port}/healthz")
    with pytest.raises(NodgateError, match=r"server\.tls_cert"):
        await start(server=tls | {"tls_key": "../ca.pem"})


@pytest.mark.parametrize("approved", [True, False])
async def test_the_documented_curl_example(start, approved):
    world = await start()
    script = re.search(
        r"## With curl\n.*?```sh\n(.*?)```", (ROOT / "docs/guides/scripts.md").read_text(), re.DOTALL
    )[1]
    env = {"NODGATE_URL": world.url, "NODGATE_TOKEN": world.token("agent")}
    async with process("sh", "-c", script, env=env) as child:
        [request] = await world.pending()
        await (world.operator.approve if approved else world.operator.reject)(request)
        done = await finish(child)
    assert (done.status == 0, "Refunding" in done.out) == (approved, approved)
    assert (await world.operator.get(request)).stage == ("succeeded" if approved else "denied")


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux tells another process's limits.")
async def test_it_takes_all_the_open_files_that_it_may(tmp_path):
    import resource

    lower = partial(resource.setrlimit, resource.RLIMIT_NOFILE, (128, 900))
    async with serving(write_config(tmp_path), preexec_fn=lower) as service:
        assert resource.prlimit(service.pid, resource.RLIMIT_NOFILE) == (900, 900)
