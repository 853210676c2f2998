"""Where a platform keeps no events for an absent bot, what was typed meanwhile is read from the chats."""

import contextlib
import time
from typing import Protocol, runtime_checkable

from nodgate.chat.platform import Bookmark, Event, Handle, Health, Place, Platform, Said
from nodgate.errors import NodgateError
from nodgate.protocol.status import ChannelState
from nodgate.service.context import Context
from nodgate.store.records import Record

# The platform's clock and ours may differ by this much. A quiet chat's bookmark moves in such steps.
_MARGIN_SECONDS = 300
_READ_UNTIL = Record("read_until", int)
_OWN_CHAT = Record("own_chat", str)


@runtime_checkable
class ReadsBack(Protocol):
    def read_back(self, bookmark: Bookmark) -> None:
        """What is unread is handled oldest first, ahead of any new event, and before `up` is reported."""


class _Bookmark:
    def __init__(self, ctx: Context, name: str, handle: Handle, health: Health) -> None:
        self._ctx = ctx
        self._name = name
        self._handle = handle
        self._health = health
        # A new installation obeys nothing that was said before it first ran.
        self._at = int(time.time() * 1000)

    async def unread(self) -> tuple[list[Place], int]:
        settings = self._ctx.settings
        places = [Place(account) for account in settings.accounts(self._name).values()]
        if group := settings.platforms[self._name].group:
            places.append(Place(group, is_group=True))
        if stored := await _READ_UNTIL.read(self._ctx.db, self._name):
            self._at = stored
        else:
            await self._move(self._at)
        return places, self._at

    async def own_chat(self, account: str) -> str | None:
        return await _OWN_CHAT.read(self._ctx.db, self._name, account)

    async def note_own_chat(self, account: str, chat: str) -> None:
        with contextlib.suppress(NodgateError):  # The message has been sent, and must not be sent again.
            if await self.own_chat(account) != chat:
                await self._ctx.db.write(lambda tx: _OWN_CHAT.put(tx, self._name, account, value=chat))

    async def _move(self, at: int) -> None:
        await self._ctx.db.write(lambda tx: _READ_UNTIL.put(tx, self._name, value=at))
        self._at = at

    async def handle(self, event: Event) -> None:
        await self._handle(event)
        if isinstance(event, Said) and (at := round(event.sent_at * 1000)) > self._at:
            await self._move(at)

    async def health(self, state: ChannelState) -> None:
        await self._health(state)
        safely_read = time.time() - _MARGIN_SECONDS
        if state.state == "up" and safely_read - self._at / 1000 > _MARGIN_SECONDS:
            with contextlib.suppress(NodgateError):
                await self._move(int(safely_read * 1000))


async def listen(ctx: Context, name: str, platform: Platform, handle: Handle, health: Health) -> None:
    if isinstance(platform, ReadsBack):
        bookmark = _Bookmark(ctx, name, handle, health)
        platform.read_back(bookmark)
        handle, health = bookmark.handle, bookmark.health
    await platform.listen(handle, health)
