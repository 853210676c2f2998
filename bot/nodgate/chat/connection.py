"""Keeps a platform's websocket up, and proves by ping that all it has sent is handled.

A click that finds no socket is lost, so every break is reported as a gap.
"""

import asyncio
import contextlib
import time
from abc import abstractmethod
from collections.abc import AsyncIterator

import aiohttp
from aiohttp import WSMsgType

from nodgate.chat.calls import REPLY_SECONDS, Refused, cause, new_session
from nodgate.chat.platform import Bookmark, Event, Handle, Health, Place, Said, Skipped
from nodgate.chat.receiver import Receiver, ReceivingPlatform
from nodgate.delivery.errors import TryAgain, Undeliverable
from nodgate.delivery.pacing import backoff
from nodgate.errors import NodgateError
from nodgate.protocol.status import ChannelState

PING_SECONDS = 10.0
PONG_SECONDS = 8.0
_CHATS_AT_ONCE = 4


class Closed(TryAgain):
    def __init__(self, code: int | None) -> None:
        super().__init__(f"the socket was closed with code {code}")
        self.code = code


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


class Connection(Receiver):
    """An adapter supplies `address`, `read` and `history`."""

    close_code = 1000
    bookmark: Bookmark

    def __init__(self, title: str, api_url: str) -> None:
        super().__init__(title)
        self.conflict: str | None = None
        """Set it, with the remedy, for as long as another installation takes some of the events."""
        self.counted = True
        """Clear it if the last look for another installation failed."""
        self.links: list[Link] = []
        self._api_url = api_url
        self._stale = False
        self._reading_back = False

    @abstractmethod
    async def address(self) -> str:
        """A new URL for each socket. Raises `Refused`, `RateLimited` or any passing failure."""

    @abstractmethod
    async def read(self, link: Link, frame: str | bytes) -> None:
        """One frame at a time: `deliver` its event, then acknowledge it.

        `TryAgain`, `Undeliverable` or `NodgateError` ends the socket. Any other error skips the frame.
        """

    @abstractmethod
    def history(self, place: Place, since: int) -> AsyncIterator[Event | None]:
        """What was typed in that chat after that millisecond, each message through `readable`."""

    async def opened(self, link: Link) -> None:
        """Runs before the first frame is read. A platform that sends no greeting sets `link.ready` here."""

    async def look_for_others(self) -> None:
        """Runs before each ping. It sets `conflict` and `counted`, or asks for a `refresh` that will."""

    async def ping(self, link: Link) -> None:
        """A platform with a ping of its own sends that, and sets `link.pong` in `read`."""
        await link.send_as(WSMsgType.PING)

    def hears_all(self) -> bool:
        return self.counted and not self.conflict

    def refresh(self) -> None:
        """Open another socket and then give up this one, which leaves no gap."""
        self._stale = True
        self.hurried.set()

    async def read_back(self) -> None:
        """Delivers what was typed while there was no socket. Call it before any new event is delivered."""
        self._reading_back = True
        try:
            for event in await self._unread():
                await self.deliver(event)
        finally:
            self._reading_back = False

    async def _unread(self) -> list[Event | None]:
        places, since = await self.bookmark.unread()
        reading = asyncio.Semaphore(_CHATS_AT_ONCE)
        found: list[Event | None] = []

        async def read(place: Place) -> None:
            try:
                async with reading:
                    async for event in self.history(place, since):
                        found.append(event)
            except (Refused, TryAgain, NodgateError):
                raise
            except Exception as failure:  # A chat that can never be read must not keep the others down.
                found.append(Skipped(f"the history of {place.chat} cannot be read: {cause(failure)}"))

        await asyncio.gather(*map(read, places))
        found.sort(key=lambda event: (event.sent_at, event.message_id) if isinstance(event, Said) else ())
        return found

    async def deliver(self, event: Event | None) -> None:
        """Returns once it is committed. The platform would not send a click again, so it is kept here."""
        failures = 0
        while event:
            try:
                return await self.handle(event)
            except NodgateError as failure:
                await self.health(self.diagnose(failure))
                self.hurried.set()
                await asyncio.sleep(backoff(failures))
                failures += 1
        return None

    async def run(self, handle: Handle, health: Health) -> None:
        await health(ChannelState("starting"))  # Cards may go out before there is a socket for their clicks.
        await super().run(handle, health)

    async def receive(self) -> None:
        async with new_session(self._api_url) as session:
            try:
                link, since = await self._open(session, await self.address()), time.monotonic()
                while True:
                    with self.catching_up():
                        await self.look_for_others()
                        if self._stale:
                            link = await self._replace(link, session)
                        await self._round_trip(link)
                        await self.health(ChannelState("conflict" if self.conflict else "up", self.conflict))
                    if time.monotonic() - since > PING_SECONDS:
                        self.failures = 0
                    await link.until(self.hurried, PING_SECONDS)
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
        while not await link.until(link.ready, REPLY_SECONDS):
            if not self._reading_back:  # Cut short, a long history would start over for ever.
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
            await self.health(self.diagnose(Closed(old.socket.close_code)))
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
        await self.opened(link)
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


class SocketPlatform(ReceivingPlatform):
    receiver: Connection

    def read_back(self, bookmark: Bookmark) -> None:
        self.receiver.bookmark = bookmark
