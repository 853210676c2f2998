"""Listens on one platform, and keeps its health: whether it is up, and whether an answer may be lost."""

import asyncio
import contextlib
import logging
import time

from nodgate.chat import commands, history, parse
from nodgate.chat.inbox import Inbox
from nodgate.chat.platform import Event, Platform, Said, Skipped
from nodgate.core import lifecycle
from nodgate.core.actor import SERVICE
from nodgate.core.notice import Notice
from nodgate.core.request import Request
from nodgate.errors import NodgateError
from nodgate.protocol.status import ChannelState
from nodgate.service import background, backlog, waiters
from nodgate.service.context import Context
from nodgate.service.outbox import card_messages, routing
from nodgate.service.trust.controls import CONFLICT
from nodgate.text import secrets

log = logging.getLogger(__name__)

CONFLICT_NOTICE_GAP = 3600_000
CONFLICT_MEMORY = 120_000
_STARTING = ChannelState("starting")


def with_slash(said: Said) -> Said:
    """Where the app keeps "/" to itself, people type "!approve" or "@bot approve"."""
    words = said.text.lstrip()
    bare = words[1:] if words.startswith(("!", "！")) else words
    name = command.name if (command := parse.command("/" + bare)) else None
    marked = bare != words and name in ("start", *commands.COMMANDS)
    # In a reply, a mention may only be there so that the bot hears the answer to its question.
    told = said.addressed and not parse.command(words) and (not said.reply_to or name == "reject")
    return said._replace(text="/" + bare) if marked or told else said


class Listener:
    def __init__(self, ctx: Context, name: str, platform: Platform, inbox: Inbox) -> None:
        self._ctx = ctx
        self._name = name
        self._title = ctx.settings.platforms[name].TITLE
        self._platform = platform
        self._inbox = inbox
        self._state = _STARTING
        self._conflict_announced_at = 0
        # Until shown otherwise: a request made just after the start is heard, as part of the backlog.
        self._unbroken_since: int | None = ctx.db.now()
        self._read_at = 0.0
        """When nothing was last left unread, by the monotonic clock."""

    @property
    def state(self) -> ChannelState:
        slept = self._read_at < self._ctx.uptime.woke_at
        return _STARTING if self._state.state == "up" and slept else self._state

    async def run(self) -> None:
        try:
            async with background.running(self._catch_up_after_sleeps()):
                await history.listen(self._ctx, self._name, self._platform, self._handle, self._health)
        finally:
            for task in self._inbox.acknowledgements:
                task.cancel()

    async def flush(self, seconds: float) -> None:
        if self._inbox.acknowledgements:
            await asyncio.wait(self._inbox.acknowledgements, timeout=seconds)

    async def _catch_up_after_sleeps(self) -> None:
        while True:
            with self._ctx.waiters.watch(waiters.WOKE) as watch:
                await watch.future
            # The network is often not back yet just after a wake, and calls wait for this.
            while not await self._platform.caught_up() and backlog.is_awaited(self._ctx):
                await asyncio.sleep(0.25)

    async def _handle(self, event: Event) -> None:
        try:
            if isinstance(event, Skipped):
                return self._skip(event.cause)
            return await self._inbox.handle(with_slash(event) if isinstance(event, Said) else event)
        except Exception as failure:
            if isinstance(failure, NodgateError) and failure.code == "unavailable":
                raise
            return self._skip(secrets.mask(repr(failure)))

    def _skip(self, cause: str) -> None:
        log.error("An update from %s was skipped: %s", self._title, cause)
        self._unbroken_since = self._ctx.db.now()  # It may have been a rejection.

    async def _health(self, state: ChannelState) -> None:
        if state.state == "up":
            return await self._recovered(state)
        if state != self._state:
            log.log(logging.WARNING if state.state == "down" else logging.ERROR, "%s", state.detail)
        self._state, self._unbroken_since = state, None
        with contextlib.suppress(NodgateError):
            if state.state == "failed":
                await self._ctx.write(card_messages.channel_failed, SERVICE, self._name)
            elif state.state == "conflict":
                await self._record_conflict(state)
        return None

    async def _recovered(self, state: ChannelState) -> None:
        if self._state.state != "up":
            bot_id = self._platform.bot_id
            await self._ctx.db.write(lambda tx: card_messages.channel_recovered(tx, self._name, bot_id))
            log.info("%s is connected.", self._title)
        self._state, self._read_at = state, time.monotonic()
        self._unbroken_since = self._unbroken_since or self._ctx.db.now()

    async def _record_conflict(self, state: ChannelState) -> None:
        ctx, name, now = self._ctx, self._name, self._ctx.db.now()
        until = now + CONFLICT_MEMORY
        await ctx.db.write(lambda tx: CONFLICT.put(tx, name, value=state.detail or "", expires_at=until))
        if now - self._conflict_announced_at > CONFLICT_NOTICE_GAP:
            await ctx.db.write(lambda tx: routing.announce_on(tx, ctx.settings, Notice("conflict"), name))
            self._conflict_announced_at = now

    async def attended(self, request: Request) -> bool | None:
        """A platform with no record of the card must be heard too, since only the receipt may be lost."""
        # A connection that hangs looks like silence, and a rejection may be waiting behind it.
        if not (self._unbroken(request) and await self._platform.caught_up() and self._unbroken(request)):
            return False
        shown = await card_messages.shown_at(self._ctx, request, self._name)
        return any(lifecycle.shown_in_time(request, at) for at in shown) or None

    def _unbroken(self, request: Request) -> bool:
        return self._unbroken_since is not None and self._unbroken_since <= request.created_at
