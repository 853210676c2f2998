"""HTTP for a client that lives on: connections are kept, and thousands of calls may be open at once."""

import asyncio
import io
from collections.abc import AsyncGenerator

import aiohttp

from nodgate.client.address import Address
from nodgate.client.single_http import CONNECT_SECONDS, NoReply, TlsFailed, headers

_Owner = AsyncGenerator[aiohttp.ClientSession, None]


class Pool:
    def __init__(self) -> None:
        self._sessions: dict[asyncio.AbstractEventLoop, tuple[aiohttp.ClientSession, _Owner]] = {}

    async def close(self) -> None:
        if held := self._sessions.get(asyncio.get_running_loop()):
            await held[1].aclose()

    async def _session(self) -> aiohttp.ClientSession:
        """A gate made at import time is used from whichever loop runs later, and perhaps never closed."""
        if (loop := asyncio.get_running_loop()) not in self._sessions:
            self._sessions[loop] = await anext(owner := self._own_session(loop)), owner
        return self._sessions[loop][0]

    async def _own_session(self, loop: asyncio.AbstractEventLoop) -> _Owner:
        """A loop that ends finalises its generators, which is the only notice that it gives."""
        connector = aiohttp.TCPConnector(limit=0)
        async with aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar()) as session:
            try:
                yield session
            finally:
                del self._sessions[loop]

    async def send(
        self, to: Address, method: str, path: str, body: bytes, seconds: float
    ) -> tuple[int, bytes]:
        """As `single_http.send`."""
        try:
            async with (await self._session()).request(
                method,
                to.url + path,
                data=body if len(body) < 2**20 else io.BytesIO(body),
                headers=headers(to),
                timeout=aiohttp.ClientTimeout(total=seconds, sock_connect=CONNECT_SECONDS),
                allow_redirects=False,
                proxy=to.proxy,
            ) as response:
                return response.status, await response.read()
        except aiohttp.ClientSSLError as error:
            raise TlsFailed(error) from None
        except (aiohttp.ClientError, TimeoutError) as error:
            unsent = isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError)
            raise NoReply(may_have_arrived=not unsent) from None
