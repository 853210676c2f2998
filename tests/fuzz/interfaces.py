"""Targets that go through a whole service, started on loopback in a scratch folder."""

import itertools
import logging
from contextlib import asynccontextmanager, closing
from logging.handlers import BufferingHandler
from unittest import mock

import aiohttp

from nodgate import app
from nodgate.chat import parse
from nodgate.protocol.hosts import HOSTS
from support.pacing import unpaced
from support.telegram import FakeTelegram
from support.world import ADMIN, TEAM, World, write_config


@asynccontextmanager
async def _service(config):
    """Yields it, and the errors that it logs."""
    world, logger = World(config), logging.getLogger("nodgate")
    with closing(BufferingHandler(10**6)) as errors:
        errors.setLevel(logging.ERROR)
        logger.addHandler(errors)
        try:
            yield await world.start(), errors.buffer
        finally:
            logger.removeHandler(errors)
            await world.close()


@asynccontextmanager
async def bot_commands(folder):
    """An approver sends the text, with `k7m2qx` standing for the code of a call that waits."""
    with unpaced(), mock.patch.object(app, "FLUSH_SECONDS", 0):
        async with (
            FakeTelegram() as telegram,
            _service(write_config(folder, "timeout = 86400", telegram=telegram, approvers=TEAM)) as (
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
    async with _service(config) as (world, errors), aiohttp.ClientSession(world.url) as session:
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
