"""Writes a sample store, and beside it what this version reads from it.

PYTHONPATH=tests .venv/bin/python -m stored VERSION [--replace]
"""

import argparse
import asyncio
import itertools
import json
import shutil
import tempfile
from contextlib import AsyncExitStack
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import patch

from nodgate.core.notice import Priority
from nodgate.service.accounts import tokens
from nodgate.store.restores import WITNESS_FILE
from stored import story
from stored.sample import SAMPLES, TOKENS, receiver, send, world_at
from support.pacing import unpaced
from support.telegram import FakeTelegram

BEGINNING = int(datetime(2026, 6, 1, 10, tzinfo=UTC).timestamp() * 1000)
OF_THE_PROCESS = ("channels", "policy_version", "audit_seq", "audit_head")


async def read_everything(world, held):
    readings = []

    async def read(route, body=None, token=TOKENS["operator"], but=()):
        reply = await send(world, route, body, token)
        for name in but:
            del reply[name]
        readings.append({"route": route, "body": body, "token": token, "reply": reply})
        return reply

    for request in await read("POST /api/history", {"limit": 1000}):
        if request.get("echo"):
            await read(f"GET /v1/requests/{request['id']}", token=TOKENS["agent"])
    for name in ("pending", "grants", "agents", "approvers", "auditors", "statistics", "export"):
        await read(f"POST /api/{name}", {})
    for agent in (await read("POST /api/levels", {}))["agents"]:
        del agent["record"]["since"]  # For an idle agent, this is the time of reading.
    for wanted in ({"session_id": "会话"}, {"status": "denied"}, {"agent": "构建"}, {"kind": "question"}):
        await read("POST /api/history", wanted)
    for snapshot in await read("POST /api/snapshots", {"agent": "default"}):
        await read("POST /api/identity", {"agent": "default", "snapshot": snapshot["number"]})
    await read("POST /api/identity", {"snapshot": "最初"}, TOKENS["agent"])
    await read("POST /api/get", {"id": held["waiting"]}, held["approver"])
    await read("POST /api/export_requests", {}, held["auditor"])
    await read("POST /api/sessions", {})
    await read("POST /api/story", {"id": held["waiting"]})
    await read("POST /api/pairing", {"id": held["pairing"]})
    await read("POST /api/status", {}, but=OF_THE_PROCESS)
    await read("POST /v1/instances", {"instance_name": "worker"}, but=["credential"])
    return readings


async def write(folder, target):
    async with FakeTelegram() as telegram, receiver() as listener, AsyncExitStack() as stack:
        stack.enter_context(story.sending_only(Priority.REPLY))
        world = await world_at(BEGINNING, folder, telegram, story.SETTINGS).start()
        try:
            held = await story.play(world, telegram)
            stack.enter_context(story.sending_only())
            await story.last_moments(world, telegram, listener, held)
            readings = await read_everything(world, held)
            head = (await world.operator.status()).audit_head
        finally:
            await world.close()
    expected = {"time": world.clock(), "settings": story.SETTINGS, "head": head, "held": held}
    # One reading a line, and ASCII, so that no editor or checkout changes a character.
    lines = "".join(json.dumps(line) + "\n" for line in (expected, *readings))
    target.with_suffix(".jsonl").write_text(lines, "ascii")
    shutil.copyfile(world.state / "nodgate.db", target)
    shutil.copyfile(world.state / WITNESS_FILE, target.with_suffix(".witness"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("version", help="the version that writes it")
    parser.add_argument("--replace", action="store_true", help="only for a version that was never released")
    given = parser.parse_args()
    target = SAMPLES / f"{given.version}.db"
    if target.exists() and not given.replace:
        parser.error(f"{target.name} exists. People have such stores, so keep it and add a further sample.")
    numbers = itertools.count(1)

    def no_secret(*_):
        return f"sample-{next(numbers)}"

    with (
        tempfile.TemporaryDirectory() as folder,
        unpaced(),
        patch.object(tokens, "new_token", no_secret),
        patch("secrets.token_urlsafe", no_secret),
    ):
        asyncio.run(write(Path(folder), target))
    print(f"Wrote {target.name}, {target.stem}.witness and {target.stem}.jsonl.")


main()
