"""The service does the work, and its reply is lost on the way back."""

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from nodgate import Approver, Gate, NodgateError, Request

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
async def world(start):
    """Through `world.lossy`, the first reply to each operation is lost. `world.done` lists what was done."""
    world = await start()
    world.done = []

    async def forward(request):
        headers = {name: request.headers[name] for name in ("Authorization", "Content-Type")}
        url, operation = world.url + request.path, request.match_info["operation"]
        async with aiohttp.request(request.method, url, data=await request.read(), headers=headers) as reply:
            if reply.status == 200:
                world.done.append(operation)
                if world.done.count(operation) == 1:
                    return web.Response(status=502)
            return web.Response(status=reply.status, body=await reply.read())

    app = web.Application()
    app.router.add_route("*", "/api/{operation}", forward)
    async with TestServer(app) as server:
        world.lossy = str(server.make_url(""))
        yield world


async def test_an_agent_asks_once_and_runs_once(world):
    async with Gate.connect(world.lossy, world.token("agent")) as gate:
        request = await gate.submit("refund")
        await world.operator.approve(request)
        decision = await gate.wait(request)
        await decision.report("succeeded")
    assert [request.stage for request in await world.operator.history()] == ["succeeded"]
    assert world.done.count("consume") == 2


@pytest.mark.parametrize(
    ("operation", "fields"),
    [
        ("submit", {"tool": "refund"}),
        ("question", {"text": "Where?"}),
        ("stop", {}),
        ("notify", {"text": "Hi"}),
    ],
)
async def test_what_is_not_safe_to_repeat_is_done_once(world, operation, fields):
    async with Approver.connect(world.lossy, world.token("operator")) as operator:
        with pytest.raises(NodgateError) as failure:
            await operator.call(operation, Request, **fields)
    assert (failure.value.code, world.done) == ("unavailable", [operation])
