"""The long connection, on which messages and clicks come, and on which a click is answered."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator
from typing import Any
from urllib.parse import parse_qs, urlsplit

from nodgate.channels.feishu import events, frames
from nodgate.channels.feishu.api import Api
from nodgate.channels.feishu.buttons import Signer
from nodgate.chat.calls import Refused
from nodgate.chat.connection import Connection, Link
from nodgate.chat.platform import Event, Place, Pressed
from nodgate.chat.receiver import readable
from nodgate.delivery.errors import TryAgain, Undeliverable
from nodgate.delivery.pacing import Rates

_ANSWER_SECONDS = 1
_COUNT_SECONDS = 4
_CLICKS_KEPT = 100
_CONFLICT = (
    "The Feishu app has another connection, which takes some of the answers. Stop the other program, or give "
    "nodgate an app of its own. A connection that has just broken may count for a while."
)


class LongConnection(Connection):
    def __init__(self, api: Api, signer: Signer, rates: Rates) -> None:
        super().__init__("Feishu", api.url)
        self.clicks: dict[str, asyncio.Event] = {}
        """By message, its latest click. That is set once Feishu has had time to take in our answer."""
        self._api = api
        self._signer = signer
        self._rates = rates
        self._service = 0
        self._parts = frames.Parts()
        self._toasts: dict[str, asyncio.Future[str]] = {}
        self._counted_at = float("-inf")

    async def address(self) -> str:
        url = await self._api.socket_url()
        self._service = int(parse_qs(urlsplit(url).query)["service_id"][0])
        self._bot = await self._api.bot() | {"app_id": self._api.app_id}
        return url

    async def opened(self, link: Link) -> None:
        await self.read_back()
        link.ready.set()

    async def history(self, place: Place, since: int) -> AsyncIterator[Event | None]:
        """Feishu sends these again too, but up to six hours later."""
        if chat_id := place.chat if place.is_group else await self.bookmark.own_chat(place.chat):
            async for message in self._api.messages(chat_id, since):
                yield readable(events.listed, message, since, place.is_group, self._bot)

    async def ping(self, link: Link) -> None:
        await link.send(frames.ping(self._service))

    async def look_for_others(self) -> None:
        """Feishu gives each event to one socket at random, and tells no other. This call is free of quota."""
        if self.counted and time.monotonic() - self._counted_at < self._rates.chat_gap:
            return
        try:
            async with asyncio.timeout(_COUNT_SECONDS):  # `wait_for` can swallow a cancellation.
                count = await self._api.connections()
        except Refused:
            raise
        except (TryAgain, Undeliverable, TimeoutError):  # No reason to give up a socket that works.
            self.counted = False
        else:
            self.conflict = _CONFLICT if count > 1 else None
            self.counted, self._counted_at = True, time.monotonic()

    async def read(self, link: Link, frame: str | bytes) -> None:
        came_at, parsed = time.monotonic(), frames.Frame.FromString(frame)
        if parsed.method == frames.CONTROL:
            if frames.headers(parsed).get("type") == "pong":
                link.pong.set()
            return
        if (payload := self._parts.join(parsed)) is None:
            return
        event = readable(events.read, payload, self._bot, self._signer)
        if isinstance(event, Pressed):
            await self._answer_click(link, parsed, event, came_at)
            return
        await self.deliver(event)
        await link.send(frames.acknowledgement(parsed, time.monotonic() - came_at))

    async def _answer_click(self, link: Link, frame: Any, pressed: Pressed, came_at: float) -> None:
        loop, settled, answer = asyncio.get_running_loop(), asyncio.Event(), None
        toast = self._toasts[pressed.receipt] = loop.create_future()
        if pressed.message_id:
            self.clicks.pop(pressed.message_id, None)
            self.clicks = dict([*self.clicks.items(), (pressed.message_id, settled)][-_CLICKS_KEPT:])
        try:
            await self.deliver(pressed)
            with contextlib.suppress(TimeoutError):  # None follows a click that was skipped.
                if words := await asyncio.wait_for(toast, _ANSWER_SECONDS):
                    answer = {"toast": {"type": "info", "content": words}}
            await link.send(frames.acknowledgement(frame, time.monotonic() - came_at, answer))
        finally:
            del self._toasts[pressed.receipt]
            loop.call_later(self._rates.chat_gap, settled.set)

    def answer(self, pressed: Pressed, words: str) -> None:
        if (toast := self._toasts.get(pressed.receipt)) and not toast.done():
            toast.set_result(words)
