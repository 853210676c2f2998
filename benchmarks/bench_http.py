"""Unasked calls over HTTP from 100 connections, against a bare aiohttp JSON handler.

The load comes from raw sockets, so that the client's own cost hides neither server's.
"""

import asyncio
import itertools
import json
import multiprocessing
import re
import socket
import time
from urllib.parse import urlsplit

from aiohttp import web

from benchmarks.common import medians, scratch, serving, show, write_config

CONNECTIONS, SECONDS = 100, 2
CALL = {"tool": "read", "arguments": {"path": "src/app.py", "limit": 200}}
LENGTH = re.compile(rb"Content-Length: (\d+)")

keys = map(str, itertools.count())


def bare(listener):
    async def handle(request):
        return web.json_response({"status": "approved", "call": await request.json()})

    app = web.Application()
    app.add_routes([web.post("/api/submit", handle)])
    web.run_app(app, sock=listener, access_log=None, print=None)


async def own(post):
    """What `Gate.request` sends: asked, decided and consumed in one exchange."""
    await post("/api/submit", CALL | {"retry_key": next(keys), "consume_key": next(keys)})


async def protocol(post):
    """The protocol takes two exchanges, and two commits, before a call may run."""
    made = json.loads(await post("/v1/requests", CALL | {"timeout": "10m"}))
    await post(f"/v1/requests/{made['id']}/consume", {})


async def rate(port, token, call):
    async def connection(until):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)

        async def post(path, fields):
            body = json.dumps(fields)
            writer.write(
                f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n"
                f"Idempotency-Key: {next(keys)}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
            )
            reply = await reader.readexactly(int(LENGTH.search(await reader.readuntil(b"\r\n\r\n"))[1]))
            assert b'"approved"' in reply, reply
            return reply

        count = 0
        while time.perf_counter() < until:
            await call(post)
            count += 1
        writer.close()
        return count

    start = time.perf_counter()
    counts = await asyncio.gather(*(connection(start + SECONDS) for _ in range(CONNECTIONS)))
    return sum(counts) / (time.perf_counter() - start)


def main():
    listener = socket.create_server(("127.0.0.1", 0), backlog=2048)
    floor = multiprocessing.Process(target=bare, args=(listener,), daemon=True)
    floor.start()
    with listener, scratch() as folder, serving(write_config(folder)) as env:
        port, token = urlsplit(env["NODGATE_URL"]).port, env["NODGATE_TOKEN"]
        rates = medians(
            5,
            bare=lambda: asyncio.run(rate(listener.getsockname()[1], token, own)),
            own=lambda: asyncio.run(rate(port, token, own)),
            protocol=lambda: asyncio.run(rate(port, token, protocol)),
        )
    floor.terminate()
    against = f"against {rates['bare']:,.0f}/s for a bare handler"
    show(
        "Unasked calls at /api",
        rates["own"] / rates["bare"],
        f"{rates['own']:,.0f}/s {against}",
        at_least=0.2,
    )
    show(
        "Unasked calls at /v1, two exchanges each",
        rates["protocol"] / rates["bare"],
        f"{rates['protocol']:,.0f}/s {against}",
    )


if __name__ == "__main__":
    main()
