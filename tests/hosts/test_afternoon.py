"""From `init` through an afternoon away, with the real Codex and Gemini CLI."""

import asyncio
import sys

import pytest

from support import afternoon
from support.processes import ROOT
from support.real_hosts import Codex, Gemini
from support.scripted_model import scripted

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
    if (
        kind is Codex
    ):  # A yes to a command may take it out of the sandbox, so only other prompts take a grant.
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
