"""The protocol's asynchronous mode, against its SDK's own `Receiver`."""

import asyncio
import json

import agentapprovalprotocol as aap
import httpx
import pytest
from agentapprovalprotocol.receiver import new_secret
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from nodgate.config import load
from nodgate.delivery import webhooks
from nodgate.errors import ConfigError
from nodgate.service import timers
from support.world import until, write_config

CALL = aap.Call("call-1", "refund", {"amount": 5}, resume={"framework": "job"})


class Job:
    """A receiver on a socket. `fault`, while it is set, answers in its place."""

    def __init__(self, client):
        self.receiver = aap.Receiver(resumers={"job": lambda _, request: self.woken.append(request)})
        self.server, self.client = RawTestServer(self._handle), client
        self.woken, self.received, self.fault = [], [], None

    async def _handle(self, request):
        self.received.append((request.path, json.loads(body := await request.read())))
        if self.fault:
            return await self.fault()
        status, reply = await self.receiver.handle(request.headers, body)
        return web.Response(status=status, body=reply)

    @property
    def origin(self):
        return f"http://127.0.0.1:{self.server.port}"

    async def join(self, world):
        self.instance = await self.receiver.provision(
            provider_url=world.url,
            provisioner_token=world.token("operator"),
            url=f"{self.origin}/hush-hush",
            http=self.client,
        )
        self.gate = aap.AsyncGate(self.receiver.client, mode="async")
        return self.instance

    def delivery(self, **changes):
        self.receiver.secret, self.receiver.registration_id = new_secret(), "registration"
        fields = {
            "url": self.origin,
            "registration_id": "registration",
            "signing_secret": self.receiver.secret,
        }
        return {"delivery": {"type": "webhook", **fields, **changes}}


def answer(status, **more):
    async def respond():
        return web.Response(status=status, **more)

    return respond


@pytest.fixture
async def jobs():
    async with httpx.AsyncClient(verify=False) as client:
        first, second = Job(client), Job(client)
        async with first.server, second.server:
            yield first, second


@pytest.fixture
async def world(jobs, start, monkeypatch):
    monkeypatch.setattr(webhooks, "POLL_SECONDS", 0.01)
    origins = [job.origin + "/" for job in jobs]
    return await start('tools.read.policy = "auto_approve"', server={"webhook_origins": origins})


async def outbox(world):
    return await world.ctx.db.read("SELECT due_at FROM webhook_events")


async def put_off(world):
    return [due_at for (due_at,) in await outbox(world) if due_at]


async def test_each_ending_wakes_the_run_once(jobs, world):
    job = jobs[0]
    assert await job.join(world) == await job.join(world)
    assert [message["instance_id"] for _, message in job.received] == [job.instance.instance_id]
    assert isinstance(await job.gate.check(aap.Call("0", "read", {})), aap.Allow)
    calls = [aap.Call(str(n), "refund", {"n": n}, resume=CALL.resume) for n in range(1, 5)]
    approved, denied, cancelled, expired = [(await job.gate.check(call)).request_id for call in calls]
    await world.operator.reject(await world.gate.submit("another agent's"))
    await world.operator.approve(approved)
    await world.operator.reject(denied)
    await job.receiver.client.cancel(cancelled)
    assert isinstance(await job.gate.check(calls[0]), aap.Allow)
    await world.advance(301)
    await until(lambda: len(job.woken) == 4)
    endings = {approved: "approved", denied: "denied", cancelled: "cancelled", expired: "expired"}
    assert ({request.id: request.status for request in job.woken}, len(job.received)) == (endings, 5)


async def test_an_event_is_retried_across_a_restart_and_no_redirect_is_followed(jobs, world, caplog):
    job, other = jobs
    await job.join(world)
    job.fault = answer(307, headers={"Location": other.origin})
    await world.operator.approve(request := (await job.gate.check(CALL)).request_id)
    await until(lambda: put_off(world))
    await world.stop()
    job.fault, job.receiver.client = None, None
    await world.start()
    job.receiver.client = aap.AsyncClient(world.url, job.instance.token, http=job.client)
    await world.advance(60)
    await until(lambda: job.received[2:])
    assert job.received[1] == job.received[-1] and job.received[1][1]["request_id"] == request

    async def empty():
        return not await outbox(world)

    await until(empty)
    assert not other.received and "no redirect is followed" in caplog.text
    written = caplog.text + repr(await world.events())
    assert "hush-hush" not in written and job.instance.secret[6:] not in written


async def test_an_origin_that_is_no_longer_listed_gets_nothing(jobs, world):
    job = jobs[0]
    await job.join(world)
    request = (await job.gate.check(CALL)).request_id
    write_config(world.config.parent, server={"webhook_origins": jobs[1].origin})
    await world.restart()
    await world.operator.approve(request)
    await until(lambda: put_off(world))
    await world.advance(7 * 86400)
    await world.ctx.db.write(timers.tidy)
    assert (len(job.received), await outbox(world)) == (1, [])


@pytest.mark.sqlite_only
async def test_a_receiver_that_hangs_delays_no_other_and_no_card(jobs, telegram, start):
    slow, quick = jobs
    world = await start(telegram=telegram, server={"webhook_origins": [job.origin for job in jobs]})
    for job in jobs:
        await job.join(world)
    released = asyncio.Event()

    async def hang():
        await released.wait()
        return web.Response(status=204)

    slow.fault = hang
    await world.operator.approve((await slow.gate.check(CALL)).request_id)
    await until(lambda: slow.received[1:])
    request = await world.operator.get((await quick.gate.check(CALL)).request_id)
    await telegram.tap(await telegram.card(request.code), "Approve")
    await until(lambda: quick.woken)
    released.set()


@pytest.mark.sqlite_only
async def test_a_receiver_must_be_listed_and_prove_itself(jobs, world, http):
    job, token = jobs[0], world.token("operator")
    unlisted, invalid, failed = "unsupported_delivery_type", "invalid_request", "webhook_verification_failed"
    for changes, fault, code, cause in [
        ({"type": "pigeon"}, None, unlisted, "delivery.type"),
        ({"url": job.origin.replace("http", "https")}, None, unlisted, "server.webhook_origins"),
        ({"url": world.url}, None, unlisted, "server.webhook_origins"),
        ({"url": job.origin.replace("//", "//user:word@")}, None, invalid, "no user or password"),
        ({"url": "/approvals"}, None, invalid, "delivery.url"),
        ({"signing_secret": "whsec_c2hvcnQ="}, None, invalid, "signing_secret"),
        ({"signing_secret": "密钥"}, None, invalid, "signing_secret"),
        ({"signing_secret": new_secret()}, None, failed, "status 401"),
        ({"registration_id": "another"}, None, failed, "status 403"),
        ({}, answer(200, text="OK" * 9999), failed, "challenge"),
        ({}, answer(302, headers={"Location": jobs[1].origin}), failed, "no redirect"),
    ]:
        job.fault = fault
        reply = await http(world, "POST /v1/instances", job.delivery(**changes), token=token)
        assert reply.refusal == (422 if code == failed else 400, code)
        assert cause in reply.json["error"]["message"]
    assert [agent.name for agent in await world.operator.call("agents", list[dict])] == ["default"]


async def test_a_webhook_can_be_replaced_and_removed(jobs, world, http):
    old, new = jobs
    path = f"PATCH /v1/instances/{(await old.join(world)).instance_id}"
    old.fault, token, body = answer(500), world.token("operator"), new.delivery()
    await world.operator.reject((await old.gate.check(CALL)).request_id)
    await until(lambda: put_off(world))
    assert [(await http(world, path, body, token=token)).status for _ in range(2)] == [200, 200]
    await until(lambda: new.received[1:])
    assert [message["type"] for _, message in new.received] == ["webhook.verification", "request.resolved"]
    assert "`delivery`" in (await http(world, path, new.delivery(), token=token)).json["error"]["message"]
    assert (await http(world, path, {"delivery": None}, token=token, key="2")).status == 200
    await world.operator.reject((await old.gate.check(aap.Call("2", "refund", {}))).request_id)
    assert await outbox(world) == []


@pytest.mark.parametrize(
    "origin",
    ["jobs.example", "https://jobs.example/hook", "https://*.example", "ftp://a", "https://a:b@c", ""],
)
def test_an_origin_is_only_a_scheme_a_host_and_a_port(origin):
    with pytest.raises(ConfigError, match=r"server.webhook_origins\[1\]: must be"):
        load.parse({"server": {"webhook_origins": [origin]}}, None)


def test_an_origin_may_be_spelt_in_any_way():
    settings = load.parse({"server": {"webhook_origins": " HTTPS://Jobs.Example:443/ "}}, None)
    assert settings.server.webhook_origins == ("https://jobs.example",)
