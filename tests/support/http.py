"""Plain exchanges with the service."""

import json
from dataclasses import dataclass

import aiohttp
import pytest


@dataclass
class Reply:
    status: int
    body: bytes
    headers: object

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def refusal(self):
        return self.status, self.json["error"]["code"] if self.status >= 400 else None


@pytest.fixture
async def http():
    """One exchange with a world. `body` is bytes as they are, or a value to send as JSON."""
    async with aiohttp.ClientSession() as session:

        async def send(world, route, body=None, *, token=None, key="key", headers=None):
            method, path = route.split()
            given = {"Authorization": token and f"Bearer {token}", "Idempotency-Key": key, **(headers or {})}
            data = json.dumps(body).encode() if isinstance(body, dict | list) else body
            given = {name: value for name, value in given.items() if value}
            async with session.request(method, world.url + path, data=data, headers=given) as response:
                return Reply(response.status, await response.read(), response.headers)

        yield send
