"""Three processes under load, with the lease and the timeouts as they ship."""

import asyncio
import itertools
import signal
import time
from collections import Counter
from contextlib import AsyncExitStack, suppress

import aiohttp
import pytest

from support.postgres import cluster, sql
from support.processes import serving
from support.world import ADMIN, until, write_config

pytestmark = pytest.mark.postgres

AGENTS = 6
CARDS_WITHIN = 10


class Deployment:
    """Calls go to each node in turn until one answers, as through a load balancer."""

    def __init__(self, configs, children, http):
        self.children = children
        self.urls = [(config.parent / "state/url").read_text().strip() for config in configs]
        self._state = configs[0].parent / "state"
        self._http = http
        self._turns = itertools.cycle(self.urls)
        self.acknowledged = []
        self.approved = []
        self.runs = Counter()
        self.loaded = True

    async def call(self, role, operation, **fields):
        headers = {"Authorization": "Bearer " + (self._state / f"{role}.token").read_text().strip()}
        while True:
            with suppress(aiohttp.ClientError, TimeoutError):
                url = f"{next(self._turns)}/api/{operation}"
                async with self._http.post(url, json=fields, headers=headers) as response:
                    assert response.status in (200, 409, 503), await response.text()
                    if response.status != 503:
                        return await response.json()
            await asyncio.sleep(0.05)

    async def leader(self):
        for child, url in zip(self.children, self.urls, strict=True):
            with suppress(aiohttp.ClientError, TimeoutError):
                async with self._http.get(f"{url}/healthz") as response:
                    if (await response.json()).get("nodes", {}).get("leading"):
                        return child
        return None

    async def agent(self, name):
        """Three rivals try to spend each approval. The load's cards are delayed, to leave the chat free."""
        numbers = itertools.count()
        while self.loaded:
            key = f"{name}-{next(numbers)}"
            request_id = (await self.call("agent", "submit", tool="refund", key=key, delay=200))["id"]
            self.acknowledged.append(request_id)
            vote = await self.call("operator", "approve", id=request_id)
            assert "error" not in vote or vote["error"]["code"] == "already_terminal"
            self.approved.append(request_id)
            for spent in await asyncio.gather(
                *(self.call("agent", "consume", id=request_id, key=f"rival{n}") for n in range(3))
            ):
                self.runs[request_id] += "error" not in spent

    async def makes_progress(self):
        before = len(self.runs)
        await until(lambda: len(self.runs) >= before + 3 * AGENTS, 40)


@pytest.mark.timeout(300)
async def test_nothing_is_lost_or_spent_twice_and_cards_flow_again(telegram, tmp_path, record_property):
    async with AsyncExitStack() as stack:
        server = await stack.enter_async_context(cluster())
        configs = [write_config(tmp_path / name, telegram=telegram, database=server.url) for name in "abc"]
        children = [await stack.enter_async_context(serving(config, "--no-prompt")) for config in configs]
        http = await stack.enter_async_context(aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(1.5)))
        nodes = Deployment(configs, children, http)
        load = await stack.enter_async_context(asyncio.TaskGroup())
        agents = [load.create_task(nodes.agent(name)) for name in range(AGENTS)]

        async def ask(key):
            request = await nodes.call("agent", "submit", tool="deploy", key=key)
            nodes.acknowledged.append(request["id"])
            return request, await telegram.card(request["code"])

        async def approve_by_card(request, card):
            await telegram.tap(card, "Approve")
            assert (await nodes.call("agent", "get", id=request["id"]))["status"] == "approved"

        async def survives(fault, cause):
            earlier = await ask(f"before {fault}")
            await nodes.makes_progress()
            await cause()
            began = time.monotonic()
            later = await ask(f"after {fault}")
            record_property(fault, took := time.monotonic() - began)
            assert took < CARDS_WITHIN
            await approve_by_card(*earlier)
            await approve_by_card(*later)
            await nodes.makes_progress()

        async def send(child, number):
            child.send_signal(number)

        async def restart_postgres():
            await server.crash()
            await server.start()

        frozen = await until(nodes.leader)
        await survives("freeze", lambda: send(frozen, signal.SIGSTOP))
        frozen.send_signal(signal.SIGCONT)
        await until(lambda: "no longer leads" in frozen.log.read_text())
        await survives("restart", restart_postgres)
        killed = await until(nodes.leader)
        await survives("kill", lambda: send(killed, signal.SIGKILL))

        nodes.loaded = False
        await asyncio.gather(*agents)
        stored = dict(sql(server.url, "SELECT id, status FROM requests"))
        assert stored == dict.fromkeys(nodes.acknowledged, "approved")
        assert nodes.runs == dict.fromkeys(nodes.approved, 1)
        consumed = sql(server.url, "SELECT request_id FROM events WHERE type = 'consumed'")
        assert Counter(request_id for (request_id,) in consumed) == nodes.runs
        verified = {"seq": 0, "done": False}
        while not verified["done"]:
            verified = await nodes.call("operator", "verify", after=verified["seq"])
        assert not verified["fault"]
        # One card each, and no alarm about another program that polls the bot.
        assert len(telegram.inbox(ADMIN)) == 6, [message.text for message in telegram.inbox(ADMIN)]
        logs = "".join(child.log.read_text() for child in children)
        assert server.password not in logs and "Traceback" not in logs
