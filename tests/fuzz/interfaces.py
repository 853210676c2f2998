"""Targets that go through a whole service, started on loopback in a scratch folder."""

import itertools
import json
from contextlib import asynccontextmanager
from decimal import Decimal
from unittest import mock
from urllib.parse import quote

import aiohttp

from fuzz.scratch_service import service
from fuzz.texts import json_object
from nodgate import app
from nodgate.chat import parse
from nodgate.protocol.hosts import HOSTS
from support.pacing import unpaced
from support.telegram import FakeTelegram
from support.world import ADMIN, TEAM, write_config


@asynccontextmanager
async def bot_commands(folder):
    """An approver sends the text, with `k7m2qx` standing for the code of a call that waits."""
    with unpaced(), mock.patch.object(app, "FLUSH_SECONDS", 0):
        async with (
            FakeTelegram() as telegram,
            service(write_config(folder, "timeout = 86400", telegram=telegram, approvers=TEAM)) as (
                world,
                errors,
            ),
        ):
            waiting = None

            async def check(text):
                """Gives what the bot said to it."""
                nonlocal waiting
                if not waiting:
                    await world.operator.resume()
                    waiting = await world.gate.submit("Bash", {"command": "ls", "token": "abc12345"})
                    await telegram.card(waiting.code, ADMIN)
                await world.all_sent()
                before = len(telegram.messages)
                telegram.say(ADMIN, text.replace("k7m2qx", waiting.code)[:4096])
                await telegram.drained()
                await world.all_sent()
                assert not errors, errors[0].getMessage()
                assert all("not modified" in why for _, _, why in telegram.refusals), telegram.refusals
                if (status := (await world.operator.get(waiting.id)).status) != "pending":
                    waiting = None
                if status == "approved":
                    assert parse.folded(text).lstrip().startswith("/approve") and "k7m2qx" in text
                return [message.text for message in telegram.messages[before:]]

            yield check


@asynccontextmanager
async def hook_events(folder):
    """The text is posted as each host's event. Nobody answers, and the policy allows nothing."""
    keys, config = itertools.count(10**16), write_config(folder, '[tools.Write]\npolicy = "always_deny"')
    async with service(config) as (world, errors), aiohttp.ClientSession(world.url) as session:
        session.headers["Authorization"] = f"Bearer {world.token('agent')}"

        async def check(text):
            for host in HOSTS:
                terms = {"key": next(keys), "wait": 1, "left": 0}
                async with session.post(f"/hooks/{host}", params=terms, data=text.encode()) as response:
                    answer = await response.json()
                assert response.status in (200, 400), (answer, [e.exc_info for e in errors])
                output = (answer or {}).get("hookSpecificOutput", {})
                said = [(answer or {}).get("decision"), output.get("permissionDecision")]
                assert "allow" not in [*said, output.get("decision", {}).get("behavior")]

        yield check


def _exactly(text):
    return json.loads(text, parse_float=Decimal)


@asynccontextmanager
async def protocol(folder):
    """The text is each body, ID and query of `/v1`. Nobody answers, and the policy allows nothing."""
    keys, config = itertools.count(), write_config(folder, '[tools.wipe]\npolicy = "always_deny"')
    async with service(config) as (world, errors), aiohttp.ClientSession(world.url) as session:

        async def send(method, path, body="", key=None, role="agent", **query):
            headers = {
                "Authorization": f"Bearer {world.token(role)}",
                "Idempotency-Key": str(key or next(keys)),
            }
            sent = session.request(method, f"/v1/{path}", data=body.encode(), headers=headers, params=query)
            async with sent as response:
                answer = _exactly(await response.text() or "{}")
            assert response.status < 500 and not errors, (answer, [e.exc_info for e in errors])
            assert response.ok or (answer["error"]["code"] and answer["error"]["message"]), answer
            assert None not in answer.values(), "The protocol's clients refuse a null."
            return answer if response.ok else None

        async def check_request(text):
            if not (made := await send("POST", "requests", text, key := f"key{next(keys)}")):
                return
            path, sent = f"requests/{made['id']}", _exactly(text)
            assert made["status"] in ("pending", "denied") and json_object(text)
            for name in ("tool", "server", "arguments", "timeout", "agent_reasoning", "context"):
                assert made.get(name) == sent.get(name), "The protocol's clients compare the echo."
            assert await send("GET", path) == made == await send("POST", "requests", text, key)
            assert not await send("POST", f"{path}/consume")
            await send("DELETE", path)

        async def check(text):
            await check_request(text)
            assert not await send("POST", f"requests/{denied['id']}/outcome", text)
            assert await send("GET", f"requests/{denied['id']}", wait=text[:200]) in (None, denied)
            assert not await send("POST", f"requests/x{quote(text[:200], safe='')}/consume")
            assert not await send("POST", "instances", text), "An agent made an instance."
            if made := await send("POST", "instances", text, role="operator"):
                path = f"instances/{made['instance']['id']}"
                await send("PATCH", path, text, role="operator")
                assert await send("GET", path, role="operator") == made["instance"]
                await send("DELETE", path, role="operator")

        denied = await send("POST", "requests", '{"tool": "wipe", "arguments": {}, "timeout": "1m"}')
        yield check
