"""Joins our standard streams to a server through the SDK's transports."""

import asyncio
import contextlib
import signal
import sys
import threading
from collections.abc import AsyncIterator, Sequence
from typing import Any, cast

import httpx2
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.server.stdio import stdio_server

from nodgate.client.remote import Remote
from nodgate.config import locate
from nodgate.core import net
from nodgate.errors import NodgateError
from nodgate.mcp_relay import target
from nodgate.mcp_relay.held_calls import Holder
from nodgate.mcp_relay.relay import Relay, RelayOptions

PATIENCE_SECONDS = 10


async def _input(lines: asyncio.Queue[str]) -> AsyncIterator[str]:
    """Ends at an empty item. The SDK's own reader cannot be stopped, and would outlive the server."""
    loop = asyncio.get_running_loop()

    def read() -> None:
        with contextlib.suppress(RuntimeError):  # The loop has ended.
            try:
                with open(0, encoding="utf-8-sig", errors="replace", closefd=False) as stream:
                    for line in stream:
                        if not line.isspace():
                            loop.call_soon_threadsafe(lines.put_nowait, line)
            finally:
                loop.call_soon_threadsafe(lines.put_nowait, "")

    threading.Thread(target=read, daemon=True).start()
    while line := await lines.get():
        yield line


class _Output:
    """The SDK's own writer makes two trips to a thread before the client sees a message."""

    async def write(self, line: str) -> None:
        await asyncio.to_thread(self._write, line.encode())

    async def flush(self) -> None:
        pass

    def _write(self, line: bytes) -> None:
        with open(1, "wb", closefd=False) as stream:
            stream.write(line)


async def _reach(
    stack: contextlib.AsyncExitStack, command: Sequence[str], url: str | None, headers: dict[str, str]
) -> Any:
    if url:
        # How long a tool may take, and how much it may say, is for the client to limit.
        http = httpx2.AsyncClient(
            headers=headers, timeout=httpx2.Timeout(30, read=None), trust_env=not net.is_local_url(url)
        )
        await stack.enter_async_context(http)
        return await stack.enter_async_context(
            streamable_http_client(
                url, http_client=http, max_sse_event_size=None, keep_open_on_network_error=True
            )
        )
    server = StdioServerParameters(command=command[0], args=list(command[1:]), env=target.environment())
    try:
        return await stack.enter_async_context(stdio_client(server))
    except OSError as error:
        raise NodgateError("invalid_request", f"{command[0]} cannot be started: {error.strerror}.") from None


async def serve(
    options: RelayOptions,
    command: Sequence[str],
    url: str | None,
    headers: dict[str, str],
    config: locate.ConfigPath,
) -> bool:
    """False if the server ended first."""
    stop, orderly = asyncio.Event(), True
    if sys.platform != "win32":
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with contextlib.AsyncExitStack() as stack:
        holder = Holder(Remote(None, None, config, locate.AGENT_TOKEN_FILE, PATIENCE_SECONDS))
        await stack.enter_async_context(holder)
        server = await _reach(stack, command, url, headers)
        lines = asyncio.Queue[str]()
        try:
            async with stdio_server(cast(Any, _input(lines)), cast(Any, _Output())) as client:
                orderly = await Relay(holder, options, client, server).run(stop)
                lines.put_nowait("")
                await client[1].aclose()
                async for _ in client[0]:
                    pass
        except* BrokenPipeError:
            pass  # The client has gone, and `run` has withdrawn what it held.
    return orderly
