"""What the script that writes a sample store and the test that reads it have in common."""

import json
import secrets
import sqlite3
from contextlib import asynccontextmanager, closing
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import aiohttp
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from nodgate.core import times
from nodgate.store import schema
from nodgate.store.postgres.writer import migrated
from support.hooks import event
from support.world import World, write_config

SAMPLES = Path(__file__).with_name("samples")
TOKENS = {"operator": "sample-operator", "agent": "sample-agent"}


def world_at(moment, folder, telegram, settings):
    """Not yet started, with the sample's tokens, and a clock that runs on from `moment`."""
    world = World(write_config(folder, telegram=telegram, **settings))
    world.clock.offset = moment - times.now()
    world.state.mkdir(mode=0o700)
    for role, token in TOKENS.items():
        (world.state / f"{role}.token").write_text(token)
    return world


def load_into_postgres(sample, url):
    """In the sample's own format, so that the migrations are still to run."""
    with closing(sqlite3.connect(f"{sample.as_uri()}?immutable=1", uri=True)) as source:
        [(version,)] = source.execute(schema.VERSION)
        with patch.object(schema, "MIGRATIONS", schema.MIGRATIONS[:version]), migrated(url) as target:
            for table in set(schema.tables()):
                target.insert(table, source.execute(f"SELECT * FROM {table}"))
            target.run("DELETE FROM facts WHERE name = 'stamp'", {})  # It is that of a file.


@asynccontextmanager
async def receiver():
    """Takes webhooks and notifications into `received`, unless it is `refusing`."""

    async def handle(request):
        if "challenge" in (body := await request.json()):
            return web.json_response({"challenge": body["challenge"]})
        if it.refusing:
            return web.Response(status=503)
        it.received.append(body)
        return web.Response()

    async with RawTestServer(handle) as server:
        origin, url = (f"{scheme}://127.0.0.1:{server.port}" for scheme in ("http", "json"))
        yield (it := SimpleNamespace(origin=origin, url=url, received=[], refusing=False))


def with_receiver(settings, receiver, **server):
    return settings | {
        "server": {"webhook_origins": [receiver.origin], **server},
        "security": {"approval": {"notification": {"urls": [receiver.url]}}},
    }


async def send(world, route, body=None, token=TOKENS["operator"], key="sample"):
    """Over plain HTTP, so that no model of the reading version stands between the test and the reply."""
    headers = {"Authorization": f"Bearer {token}", "Idempotency-Key": key}
    method, path = route.split()
    async with aiohttp.request(method, world.url + path, json=body, headers=headers) as response:
        text = await response.text()
    assert response.ok, text
    return json.loads(text, parse_float=lambda digits: f"the number {digits}")


async def hook(world, name, command=None, **fields):
    """One event of Claude Code's, as a forwarding hook sends it."""
    url = f"{world.url}/hooks/claude?key={secrets.token_hex(8)}&wait=600&left=600&delay=60&forward=true"
    sent = event("claude", name, arguments={"command": command}, **fields)
    headers = {"Authorization": f"Bearer {TOKENS['agent']}"}
    async with aiohttp.request("POST", url, json=sent, headers=headers) as response:
        assert response.ok, await response.text()
