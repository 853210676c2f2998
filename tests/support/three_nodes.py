"""Three processes under load, with the lease and the timeouts as they ship."""

import asyncio
import itertools
import signal
import time
from collections import Counter
from contextlib import AsyncExitStack, suppress

import aiohttp

from support.postgres import cluster, sql
from support.processes import serving
from support.world import ADMIN, until, write_config

AGENTS = 6
PATIENCE = 120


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
        self.signalled = None

    async def call(self, role, operation, **fields):
        headers = {"Authorization": "Bearer " + (self._state / f"{role}.token").read_text().strip()}
        tries = itertools.count()
        while True:
            with suppress(aiohttp.ClientError, TimeoutError):
                url = f"{next(self._turns)}/api/{operation}"
                timeout = aiohttp.ClientTimeout(1.5 * (1 + next(tries) // 3))
                async with self._http.post(url, json=fields, headers=headers, timeout=timeout) as response:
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
        """Three rivals try to consume each approval. The load's cards are delayed, to leave the chat free."""
        numbers = itertools.count()
        while self.loaded:
            key = f"{name}-{next(numbers)}"
            request_id = (await self.call("agent", "submit", tool="refund", key=key, delay=3000))["id"]
            self.acknowledged.append(request_id)
            vote = await self.call("operator", "approve", id=request_id)
            assert "error" not in vote or vote["error"]["code"] == "already_terminal"
            self.approved.append(request_id)
            for reply in await asyncio.gather(
                *(self.call("agent", "consume", id=request_id, key=f"rival{n}") for n in range(3))
            ):
                self.runs[request_id] += "error" not in reply

    async def makes_progress(self):
        before = len(self.runs)
        await until(lambda: len(self.runs) >= before + 3 * AGENTS, PATIENCE)


async def put_through_faults(telegram, folder):
    """Asserts that nothing is lost or consumed twice. Returns the seconds from each fault to a new card."""
    seconds, codes = {}, set()
    async with AsyncExitStack() as stack:
        server = await stack.enter_async_context(cluster())
        configs = [
            write_config(folder / n, "timeout = 3600", telegram=telegram, database=server.url) for n in "abc"
        ]
        children = [await stack.enter_async_context(serving(config, "--no-prompt")) for config in configs]
        http = await stack.enter_async_context(aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(10)))
        nodes = Deployment(configs, children, http)
        load = await stack.enter_async_context(asyncio.TaskGroup())
        agents = [load.create_task(nodes.agent(name)) for name in range(AGENTS)]

        def cards(request):
            return [message for message in telegram.inbox(ADMIN) if f"#{request['code']}" in message.text]

        async def ask(key):
            request = await nodes.call("agent", "submit", tool="deploy", key=key)
            nodes.acknowledged.append(request["id"])
            codes.add(request["code"])
            await until(lambda: cards(request), PATIENCE)
            return request

        async def on_record(request):
            """Until then, the card may be sent again."""
            query = "SELECT 1 FROM cards WHERE request_id = %s AND fully_shown_at IS NOT NULL"
            await until(lambda: asyncio.to_thread(sql, server.url, query, request["id"]), PATIENCE)

        async def approve_by_card(request):
            async def approved():
                return (await nodes.call("agent", "get", id=request["id"]))["status"] == "approved"

            await on_record(request)
            telegram.press(cards(request)[-1], "Approve")
            await until(approved, PATIENCE)

        async def survives(fault, cause):
            await on_record(earlier := await ask(f"before {fault}"))
            await nodes.makes_progress()
            sent = len(cards(earlier))
            await cause()
            began = time.monotonic()
            later = await ask(f"after {fault}")
            seconds[fault] = time.monotonic() - began
            await approve_by_card(earlier)
            await approve_by_card(later)
            await nodes.makes_progress()
            assert len(cards(earlier)) == sent

        async def signal_leader(number):
            nodes.signalled = await until(nodes.leader, PATIENCE)
            nodes.signalled.send_signal(number)

        async def restart_postgres():
            await server.crash()
            await server.start()

        await survives("freeze", lambda: signal_leader(signal.SIGSTOP))
        nodes.signalled.send_signal(signal.SIGCONT)
        await until(lambda: "no longer leads" in nodes.signalled.log.read_text(), PATIENCE)
        await survives("restart", restart_postgres)
        await survives("kill", lambda: signal_leader(signal.SIGKILL))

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
        # Only cards, and so no alarm about another program that polls the bot.
        for message in telegram.inbox(ADMIN):
            assert any(f"#{code}" in message.text for code in codes), message.text
        logs = "".join(child.log.read_text() for child in children)
        assert server.password not in logs and "Traceback" not in logs
    return seconds
