"""The long connection, on which messages and clicks come, and on which a click is answered."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator
from typing import Any
from urllib.parse import parse_qs, urlsplit

from nodgate.channels.feishu import events, frames, history
from nodgate.channels.feishu.api import Api
from nodgate.channels.feishu.buttons import Signer
from nodgate.chat.calls import Refused
from nodgate.chat.connection import Connection, Link, readable
from nodgate.chat.platform import Event, Place, Pressed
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
    def __init__(self, api: Api, api_url: str, signer: Signer, rates: Rates) -> None:
        super().__init__("Feishu", api_url)
        self.clicks: dict[str, asyncio.Event] = {}
        """By message, its latest click. That is set once Feishu has had time to take in our answer."""
        self.own_chats: dict[str, str] = {}
        """By account. Feishu gives a person's chat an ID of its own, which only a message reveals."""
        self._reading_back = asyncio.Lock()
        self._api = api
        self._signer = signer
        self._rates = rates
        self._service = 0
        self._parts = frames.Parts()
        self._toasts: dict[str, asyncio.Future[str]] = {}
        self._counted_at: float | None = None

    async def address(self) -> str:
        url = await self._api.socket_url()
        self._service = int(parse_qs(urlsplit(url).query)["service_id"][0])
        self._bot = await self._api.bot()
        return url

    async def opened(self, link: Link) -> None:
        async with self._reading_back:
            await self.read_back()
        link.ready.set()

    async def history(self, place: Place, since: int) -> AsyncIterator[Event | None]:
        if chat_id := place.chat if place.is_group else self.own_chats.get(place.chat):
            async for event in history.said_since(self._api, chat_id, place.is_group, since):
                yield event

    async def ping(self, link: Link) -> None:
        if self._counted_at is None or time.monotonic() - self._counted_at >= self._rates.chat_gap:
            await self._look_for_others()
        await link.send(frames.ping(self._service))

    async def _look_for_others(self) -> None:
        """Feishu gives each event to one socket at random, and tells no other. This call is free of quota."""
        try:
            count = await asyncio.wait_for(self._api.connections(), _COUNT_SECONDS)
        except Refused:
            raise
        except (TryAgain, Undeliverable, TimeoutError):  # No reason to give up a socket that works.
            self._counted_at = None
        else:
            self.conflict, self._counted_at = _CONFLICT if count > 1 else None, time.monotonic()

    async def caught_up(self) -> bool:
        return await super().caught_up() and self._counted_at is not None

    async def read(self, link: Link, frame: str | bytes) -> None:
        came_at, parsed = time.monotonic(), frames.Frame.FromString(frame)
        if parsed.method == frames.CONTROL:
            if frames.headers(parsed).get("type") == "pong":
                link.pong.set()
            return
        if (payload := self._parts.join(parsed)) is None:
            return
        event = readable(events.read, payload, self._bot, self._signer)
        async with self._reading_back:  # Older words come first.
            pass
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
