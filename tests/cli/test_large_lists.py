"""Lists of large requests, with a page's room scaled down."""

import asyncio
import json
import tracemalloc

import pytest

from nodgate.core.request import Detail
from nodgate.protocol import paging
from nodgate.protocol.panel import Excerpts
from support.world import ADMIN

SIZE, COUNT = 100_000, 60


@pytest.fixture
async def world(start, monkeypatch):
    monkeypatch.setattr(paging, "ROOM", SIZE)
    return await start()


async def flood(world, count):
    """Small ones stand between the large ones."""
    texts = ("x " * (SIZE // 2), "small")
    return [await world.gate.submit("write", {"text": texts[n % 2]}) for n in range(count)]


async def test_a_page_is_bounded_in_bytes_and_no_request_is_lost(world, cli):
    ids = sorted(request.id for request in await flood(world, 7))
    for operation in ("pending", "history"):
        assert len(await world.operator.call(operation, list[Detail], limit=1000)) <= 2
    waiting = await world.operator.pending()
    assert [request.id for request in waiting] == ids
    assert sorted(len(request.arguments["text"]) for request in waiting) == [5] * 3 + [SIZE] * 4
    assert [request.id for request in await world.operator.history(5, agent="default")] == ids[:1:-1]
    printed = json.loads((await cli(world, "approval", "list", "--json")).out)
    assert [request["id"] for request in printed] == ids


async def test_each_request_of_a_long_list_has_its_own_arguments(world):
    requests = await asyncio.gather(*(world.gate.submit("write", {"n": n}) for n in range(120)))
    sent = {request.id: {"n": n} for n, request in enumerate(requests)}
    browsed = await world.operator.call("browse", Excerpts, limit=120)
    for listed in (await world.operator.pending(), await world.operator.history(120), browsed.requests):
        assert {request.id: request.arguments for request in listed} == sent


@pytest.mark.sqlite_only
@pytest.mark.parametrize("command", [("list",), ("history", "-n", 1000)])
async def test_neither_side_holds_the_whole_list(world, cli, command):
    requests = await flood(world, 2 * COUNT)
    await cli(world, "approval", *command)  # So that its imports are not counted.
    tracemalloc.start()
    try:
        done = await cli(world, "approval", *command)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert all(request.code in done.out for request in requests)
    assert peak < SIZE * COUNT / 2


async def test_the_chat_lists_past_a_full_page(telegram, start, monkeypatch):
    monkeypatch.setattr(paging, "ROOM", 1)
    world = await start(telegram=telegram)
    requests = [await world.gate.submit("write", {"n": n}) for n in range(3)]
    for request in requests:
        await world.operator.reject(request)
    telegram.say(ADMIN, "/history")
    await telegram.until(lambda: any(all(r.code in m.text for r in requests) for m in telegram.inbox(ADMIN)))
