"""Keeps a platform's websocket up, and proves by ping that all it has sent is handled.

A click that finds no socket is lost, so every break is reported as a gap.
"""

import asyncio
import contextlib
import time
from abc import ABC, abstractmethod

import aiohttp
from aiohttp import WSMsgType

from nodgate.chat.platform import Event, Handle, Health, RateLimited, Skipped
from nodgate.core import net
from nodgate.delivery.errors import TryAgain, Undeliverable
from nodgate.delivery.pacing import backoff
from nodgate.errors import NodgateError
from nodgate.protocol.status import ChannelState

PING_SECONDS = 10.0
PONG_SECONDS = 8.0
REPLY_SECONDS = 15.0


class Refused(Undeliverable):
    """The platform will not have this bot at all, as with a revoked token. The message has the remedy."""


class Closed(TryAgain):
    def __init__(self, code: int | None) -> None:
        super().__init__(f"the socket was closed with code {code}")
        self.code = code


def new_session(api_url: str) -> aiohttp.ClientSession:
    """Through the environment's proxy. aiohttp's `trust_env` would not use HTTPS_PROXY for a socket."""
    timeout = aiohttp.ClientTimeout(total=REPLY_SECONDS)
    return aiohttp.ClientSession(proxy=net.proxy_for(api_url), timeout=timeout)


def cause(failure: BaseException) -> str:
    """Words that are safe to log. Most of aiohttp's errors quote the URL, which may hold a ticket."""
    if isinstance(failure, aiohttp.ClientResponseError):
        return f"HTTP {failure.status}"
    if isinstance(failure, TryAgain | Undeliverable | aiohttp.ClientConnectorError):
        return str(failure)
    return "no answer in time" if isinstance(failure, TimeoutError) else type(failure).__name__


class Link:
    """One socket. Two are open while one replaces the other."""

    reading: asyncio.Task[None]

    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self.socket = socket
        self.ready = asyncio.Event()
        """Set it once the platform sends its events here."""
        self.pong = asyncio.Event()
        """Set it on the answer to `Connection.ping`."""

    async def send(self, frame: str | bytes) -> None:
        """Never fails, since a broken socket shows in reading."""
        kind = WSMsgType.TEXT if isinstance(frame, str) else WSMsgType.BINARY
        await self.send_as(kind, frame.encode() if isinstance(frame, str) else frame)

    async def send_as(self, kind: WSMsgType, payload: bytes = b"") -> None:
        with contextlib.suppress(ConnectionError):
            await self.socket.send_frame(payload, kind)

    async def until(self, event: asyncio.Event, seconds: float) -> bool:
        """Whether it is set within that time. Raises whatever ends the reading first."""
        waiting = asyncio.create_task(event.wait())
        try:
            await asyncio.wait([waiting, self.reading], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        finally:
            waiting.cancel()
        if self.reading.done():
            self.reading.result()
            raise Closed(self.socket.close_code)
        return event.is_set()


class Connection(ABC):
    """An adapter supplies `address` and `read`. Its `listen` is `run`, and its `caught_up` is this one."""

    close_code = 1000

    def __init__(self, title: str, api_url: str) -> None:
        self.conflict: str | None = None
        """Set it, with the remedy, for as long as another installation takes some of the events."""
        self.links: list[Link] = []
        self._title = title
        self._api_url = api_url
        self._failures = 0
        self._stale = False
        self._hurry = asyncio.Event()
        self._waiting: list[asyncio.Future[bool]] = []

    @abstractmethod
    async def address(self) -> str:
        """A new URL for each socket. Raises `Refused`, `RateLimited` or any passing failure."""

    @abstractmethod
    async def read(self, link: Link, frame: str | bytes) -> None:
        """One frame at a time: `deliver` its event, then acknowledge it.

        `TryAgain`, `Undeliverable` or `NodgateError` ends the socket. Any other error skips the frame.
        """

    async def opened(self, link: Link) -> None:  # noqa: B027
        """For a platform that sends no greeting: set `link.ready` here."""

    async def ping(self, link: Link) -> None:
        """A platform with a ping of its own sends that, and sets `link.pong` in `read`."""
        await link.send_as(WSMsgType.PING)

    def diagnose(self, failure: Exception) -> ChannelState:
        if isinstance(failure, Refused):
            return ChannelState("failed", str(failure))
        if isinstance(failure, NodgateError):
            return ChannelState("down", f"Answers from {self._title} cannot be stored. {failure}")
        return ChannelState("down", f"{self._title} cannot be reached ({cause(failure)}).")

    def hurry(self) -> None:
        """Ping, or try to connect, at once."""
        self._hurry.set()

    def refresh(self) -> None:
        """Open another socket and then give up this one, which leaves no gap."""
        self._stale = True
        self.hurry()

    async def deliver(self, event: Event) -> None:
        """Returns once it is committed. The platform would not send a click again, so it is kept here."""
        failures = 0
        while True:
            try:
                return await self._handle(event)
            except NodgateError as failure:
                await self._health(self.diagnose(failure))
                self.hurry()
                await asyncio.sleep(backoff(failures))
                failures += 1

    async def caught_up(self) -> bool:
        self._waiting.append(answer := asyncio.get_running_loop().create_future())
        self.hurry()
        await asyncio.wait([answer], timeout=PONG_SECONDS)
        return answer.done() and answer.result()

    async def run(self, handle: Handle, health: Health) -> None:
        self._handle, self._health = handle, health
        await health(ChannelState("starting"))  # Cards may go out before there is a socket for their clicks.
        while True:
            try:
                await self._stay_connected()
            except Exception as failure:
                await health(self.diagnose(failure))
                self._answer(len(self._waiting), False)
                self._hurry.clear()
                if isinstance(failure, RateLimited):
                    await asyncio.sleep(failure.seconds)
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._hurry.wait(), backoff(self._failures))
                self._failures += 1

    def _answer(self, count: int, heard: bool) -> None:
        for answer in self._waiting[:count]:
            answer.set_result(heard)
        del self._waiting[:count]

    async def _stay_connected(self) -> None:
        async with new_session(self._api_url) as session:
            try:
                link, since = await self._open(session, await self.address()), time.monotonic()
                while True:
                    self._hurry.clear()
                    asked = len(self._waiting)  # Whoever asks later needs a later ping.
                    if self._stale:
                        link = await self._replace(link, session)
                    await self._round_trip(link)
                    conflict = self.conflict
                    await self._health(ChannelState("conflict", conflict) if conflict else ChannelState("up"))
                    self._answer(asked, not conflict)
                    if time.monotonic() - since > PING_SECONDS:
                        self._failures = 0
                    await link.until(self._hurry, PING_SECONDS)
            finally:
                links, self.links = self.links, []
                for link in links:
                    link.reading.cancel()
                    await self._say_goodbye(link)
                await asyncio.gather(*(link.reading for link in links), return_exceptions=True)

    async def _open(self, session: aiohttp.ClientSession, url: str) -> Link:
        self._stale = False
        link = Link(await session.ws_connect(url, autoping=False))
        link.reading = asyncio.create_task(self._read_all(link))
        self.links.append(link)
        await self.opened(link)
        if not await link.until(link.ready, REPLY_SECONDS):
            raise TimeoutError
        return link

    async def _replace(self, old: Link, session: aiohttp.ClientSession) -> Link:
        try:
            url = await self.address()
        except TryAgain:  # The old one serves for as long as the platform keeps it.
            self._stale = False
            return old
        new = await self._open(session, url)
        if old.reading.done():
            await self._health(self.diagnose(Closed(old.socket.close_code)))
        else:
            with contextlib.suppress(Closed):
                await self._round_trip(old)  # So that what has come is acknowledged there.
            await self._say_goodbye(old)
            await asyncio.wait_for(old.reading, PONG_SECONDS)
        await asyncio.gather(old.reading, return_exceptions=True)
        self.links.remove(old)
        return new

    async def _say_goodbye(self, link: Link) -> None:
        """aiohttp's `close` would throw away the frames that are still on their way."""
        await link.send_as(WSMsgType.CLOSE, self.close_code.to_bytes(2))

    async def _round_trip(self, link: Link) -> None:
        """Frames are handled in order, so the pong comes after all that was sent before it."""
        link.pong.clear()
        await self.ping(link)
        if not await link.until(link.pong, PONG_SECONDS):
            raise TimeoutError

    async def _read_all(self, link: Link) -> None:
        """Returns only if the platform closed the socket in good order, so that nothing was lost."""
        while (frame := await link.socket.receive()).type != WSMsgType.CLOSE:
            if frame.type == WSMsgType.PING:
                await link.send_as(WSMsgType.PONG, frame.data)
            elif frame.type == WSMsgType.PONG:
                link.pong.set()
            elif frame.type not in (WSMsgType.TEXT, WSMsgType.BINARY):
                raise TryAgain("the connection broke")
            else:
                try:
                    await self.read(link, frame.data)
                except (TryAgain, Undeliverable, NodgateError):
                    raise
                except Exception as failure:
                    await self.deliver(Skipped(cause(failure)))
