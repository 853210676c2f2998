"""Where a platform keeps no events for an absent bot, what was typed meanwhile is read from the chats."""

import contextlib
import time
from collections.abc import Awaitable, Callable
from typing import Protocol, runtime_checkable

from nodgate.chat.platform import Event, Handle, Health, Place, Platform, Said, Unread
from nodgate.errors import NodgateError
from nodgate.protocol.status import ChannelState
from nodgate.service.context import Context
from nodgate.store.records import Record

# The platform's clock and ours may differ by this much. A quiet chat's bookmark moves in such steps.
_MARGIN_SECONDS = 300
_READ_UNTIL = Record("read_until", int)
_OWN_CHATS = Record("own_chats", dict[str, str])


@runtime_checkable
class ReadsBack(Protocol):
    def read_back(self, unread: Unread) -> None:
        """What is unread is handled oldest first, ahead of any new event, and before `up` is reported."""


@runtime_checkable
class LearnsChats(Protocol):
    def keep_chats(self, chats: dict[str, str], save: Callable[[], Awaitable[None]]) -> None:
        """Where an account's chat cannot be looked up: add each to `chats` once it is known, and `save`."""


async def _keep_chats(ctx: Context, name: str, platform: LearnsChats) -> None:
    chats = await _OWN_CHATS.read(ctx.db, name) or {}

    async def save() -> None:
        known = dict(chats)
        with contextlib.suppress(NodgateError):  # The message has been sent, and must not be sent again.
            await ctx.db.write(lambda tx: _OWN_CHATS.put(tx, name, value=known))

    platform.keep_chats(chats, save)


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
    if isinstance(platform, LearnsChats):
        await _keep_chats(ctx, name, platform)
    if isinstance(platform, ReadsBack):
        bookmark = _Bookmark(ctx, name, handle, health)
        platform.read_back(bookmark.unread)
        handle, health = bookmark.handle, bookmark.health
    await platform.listen(handle, health)
