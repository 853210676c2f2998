"""Long polling. An update is confirmed only after what it decides is committed, so a crash loses none."""

import asyncio
import contextlib
import logging
import time
from typing import Any

from telegram import BotCommand, Update, error

from nodgate.cards.catalogue import Catalogue
from nodgate.channels.telegram.bot import Bot, redact
from nodgate.channels.telegram.commands import COMMANDS
from nodgate.channels.telegram.inbox import Inbox
from nodgate.channels.telegram.sender import retry_after
from nodgate.core import lifecycle
from nodgate.core.actor import SERVICE
from nodgate.core.errors import NodgateError
from nodgate.core.notice import Notice
from nodgate.core.request import Request
from nodgate.core.wire import ChannelState
from nodgate.delivery.pacing import backoff
from nodgate.desk import backlog, copies, facts, outbox, waiters
from nodgate.desk.context import Context

log = logging.getLogger(__name__)

POLL_SECONDS = 25
CATCH_UP_SECONDS = 8
CONFLICT_NOTICE_GAP = 3600_000
CONFLICT_MEMORY = 120_000
_MENU_TRIES = 10
_STARTING, _UP = ChannelState("starting"), ChannelState("up")


class Poller:
    def __init__(self, ctx: Context, bot: Bot, inbox: Inbox, t: Catalogue) -> None:
        self._ctx = ctx
        self._bot = bot
        self._inbox = inbox
        self._t = t
        self._offset: int | None = None
        self._introduced = False
        self._failures = 0
        self._conflict_told_at: int | None = None
        # Until shown otherwise: a request made just after the start is heard, since Telegram keeps updates.
        self._unbroken_since: int | None = ctx.db.now()
        self._read_until = 0.0
        """All that was sent before this time on the monotonic clock has been handled."""
        self._state = _STARTING

    @property
    def state(self) -> ChannelState:
        slept = self._read_until < self._ctx.uptime.woke_at
        return _STARTING if slept and self._state == _UP else self._state

    async def run(self) -> None:
        while True:
            try:
                await self._introduce()
                await self._poll()
            except Exception as failure:
                self._unbroken_since = None
                with contextlib.suppress(NodgateError):
                    await self._failed(failure)
                if isinstance(failure, error.RetryAfter):
                    await asyncio.sleep(retry_after(failure))
                    continue
                with self._ctx.waiters.watch(waiters.CATCH_UP) as watch:
                    # The network is often not back yet just after a wake, and calls wait for this poll.
                    just_woke = time.monotonic() < self._ctx.uptime.woke_at + backlog.WAIT_SECONDS
                    self._failures = min(self._failures, 1) if just_woke else self._failures
                    await watch.changed(backoff(self._failures))
                self._failures += 1

    async def set_menu(self) -> None:
        """Apart from polling, since the menu is a convenience and must never keep answers out."""
        commands = [BotCommand(name, self._t(f"command.{name}")) for name in COMMANDS]
        for failures in range(_MENU_TRIES):
            try:
                await self._bot.set_my_commands(commands)
                return
            except error.RetryAfter as limit:
                await asyncio.sleep(retry_after(limit))
            except error.TelegramError:
                await asyncio.sleep(backoff(failures + 2))

    async def _introduce(self) -> None:
        if not self._introduced:
            await self._bot.get_me()
            await self._ctx.db.write(lambda tx: copies.adopt_bot(tx, self._bot.id))
            self._introduced = True

    async def _poll(self) -> None:
        """Until asked to catch up. A short poll tells at once whether Telegram answers."""
        with self._ctx.waiters.watch(waiters.CATCH_UP) as watch:
            began = time.monotonic()
            while updates := await self._bot.raw_updates(self._offset, 0):
                await self._handle(updates)
            await self._recovered()
            self._read_until = began
            while not watch.future.done():
                poll: asyncio.Future[Any] = asyncio.ensure_future(
                    self._bot.raw_updates(self._offset, POLL_SECONDS)
                )
                try:
                    await asyncio.wait([poll, watch.future], return_when=asyncio.FIRST_COMPLETED)
                    if poll.done():
                        await self._handle(poll.result())
                finally:
                    poll.cancel()
                self._failures = 0

    async def _handle(self, updates: list[Any]) -> None:
        for raw in updates:
            try:
                await self._inbox.handle(Update.de_json(raw, self._bot))
            except Exception as failure:
                if isinstance(failure, NodgateError) and failure.code == "unavailable":
                    raise
                log.error("An update from Telegram was skipped: %s", redact(repr(failure)))
                self._unbroken_since = self._ctx.db.now()  # It may have been a rejection.
            self._offset = raw["update_id"] + 1

    async def _recovered(self) -> None:
        if self._state != _UP:
            await self._ctx.write(copies.channel_recovered, SERVICE, "telegram")
            log.info("Telegram is connected as @%s.", self._bot.username)
        self._state = _UP
        self._unbroken_since = self._unbroken_since or self._ctx.db.now()

    async def _failed(self, failure: Exception) -> None:
        state = _diagnose(failure)
        if state != self._state:
            log.log(logging.WARNING if state.state == "down" else logging.ERROR, "%s", state.detail)
        self._state, now = state, self._ctx.db.now()
        if state.state == "conflict":
            await self._ctx.db.write(
                lambda tx: facts.put(tx, "conflict", state.detail, now + CONFLICT_MEMORY)
            )
        if state.state == "failed":
            await self._ctx.write(copies.channel_failed, SERVICE, "telegram")
        elif state.state == "conflict" and now - (self._conflict_told_at or 0) > CONFLICT_NOTICE_GAP:
            await self._ctx.db.write(lambda tx: outbox.tell(tx, self._ctx.settings, Notice("conflict")))
            self._conflict_told_at = now

    async def attended(self, request: Request) -> bool:
        shown_at = await copies.first_whole_at(self._ctx, request)
        if not lifecycle.shown_in_time(request, shown_at) or not self._unbroken(request):
            return False
        # A long poll that hangs looks like silence, and a rejection may be waiting behind it.
        asked_at = time.monotonic()
        self._ctx.waiters.wake(waiters.CATCH_UP)
        while self._read_until < asked_at and time.monotonic() < asked_at + CATCH_UP_SECONDS:
            await asyncio.sleep(0.01)
        return self._read_until >= asked_at and self._unbroken(request)

    def _unbroken(self, request: Request) -> bool:
        return self._unbroken_since is not None and self._unbroken_since <= request.created_at


def _diagnose(failure: Exception) -> ChannelState:
    if isinstance(failure, error.InvalidToken):
        return ChannelState(
            "failed", "Telegram does not accept the bot's token. Get it again from @BotFather."
        )
    if isinstance(failure, error.Conflict) and "webhook" in failure.message:
        remedy = "Delete it with the Bot API's deleteWebhook, or give nodgate a bot of its own."
        return ChannelState("conflict", f"The bot has a webhook, which takes its messages. {remedy}")
    if isinstance(failure, error.Conflict):
        remedy = "Stop it, or let all agents share one service."
        return ChannelState("conflict", f"Another program polls this bot, and may take answers. {remedy}")
    if isinstance(failure, NodgateError):
        return ChannelState("down", f"Answers from Telegram wait until they can be stored. {failure}")
    return ChannelState(
        "down", f"Telegram cannot be reached ({redact(failure)}). If it is blocked, set telegram.proxy."
    )
