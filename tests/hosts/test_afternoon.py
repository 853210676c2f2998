"""From `init` through an afternoon away, with the real Codex and Gemini CLI."""

import asyncio
import sys

import pytest

from nodgate.protocol.sessions import Sessions
from nodgate.protocol.wire import Nothing
from support import afternoon
from support.processes import ROOT
from support.real_hosts import Codex, Gemini
from support.scripted_model import scripted
from support.world import ADMIN

pytestmark = [pytest.mark.sqlite_only, pytest.mark.programs("node", "bwrap", "git"), pytest.mark.timeout(240)]


@pytest.fixture
async def projects(telegram, home, kind):
    async with afternoon.new_user(telegram, home, f".{kind.name}") as folders:
        yield folders


@pytest.mark.parametrize("kind", [Codex, Gemini])
async def test_an_afternoon(telegram, home, projects, kind):
    shop, api = projects
    hosts = [kind(home, folder, sandbox=False, prompts=kind is Codex) for folder in (shop, api)]
    repeated = kind.shell("sh test.sh")
    if kind is Gemini:
        for host in hosts:
            host.leaves_asking_to_us = True
    else:  # A yes to a command may take it out of the sandbox, so only other prompts take a grant.
        repeated = ("mcp__notes.write", {"text": "ran"})
        for host in hosts:
            server = {"command": sys.executable, "args": [str(ROOT / "tests/mcp_relay/notes_server.py")]}
            host.settings["mcp_servers"] = {"notes": server | {"required": True}}
    script = [
        repeated,
        repeated,
        kind.shell("rm -rf data"),
        afternoon.QUESTION,
        kind.shell("mkfifo postgres"),
    ]

    async with scripted(script) as shops, scripted([kind.shell("sh test.sh")]) as apis:
        sessions = []

        def start_sessions():
            for host, model in zip(hosts, (shops, apis), strict=True):
                host.task = afternoon.TASKS[host.project.name]
                sessions.append(asyncio.ensure_future(host.run(model)))
            return sessions

        try:
            await afternoon.spend(telegram, start_sessions)
        finally:
            for session in sessions:
                session.cancel()
            await asyncio.wait(sessions)
            print(*shops.results, *(message.text for message in telegram.messages[-8:]), sep="\n--\n")
    assert "Keep the orders" in shops.results[2] and "\\nPostgres" in shops.instructions[0]
    assert [path.exists() for path in (shop / "data/orders", shop / "postgres", api / "runs")] == [True] * 3


@pytest.mark.parametrize(("kind", "ephemeral"), [(Codex, False), (Codex, True), (Gemini, False)])
async def test_a_script_is_not_held_and_brings_nobody_back(
    telegram, start, session, home, project, kind, ephemeral
):
    world, host = await start(telegram=telegram), kind(home, project, sandbox=False, prompts=False)
    host.ephemeral = ephemeral
    await world.operator.call("away", Nothing)
    async with session(world, host, []):
        await telegram.message("has finished")
    assert (await world.operator.call("sessions", Sessions)).away and not await world.operator.history()


async def test_the_phone_hears_when_gemini_asks_again_at_its_terminal(
    telegram, start, session, home, project
):
    world, host = await start(telegram=telegram), Gemini(home, project, sandbox=False, prompts=True)
    async with session(world, host, [Gemini.shell("touch made")]):
        card = await telegram.card()
        await telegram.command(ADMIN, "/away")
        await telegram.tap(card, "Approve")
        await telegram.message("gemini --yolo")
