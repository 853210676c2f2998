"""Long polling. An update is confirmed only after what it decides is committed, so a crash loses none."""

import asyncio
import contextlib
import logging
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
from nodgate.desk import copies, facts, outbox
from nodgate.desk.context import Context

log = logging.getLogger(__name__)

POLL_SECONDS = 25
CATCH_UP_SECONDS = 8
CONFLICT_NOTICE_GAP = 3600_000
CONFLICT_MEMORY = 120_000
_UP = ChannelState("up")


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
        self._catch_up: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        self._caught_up = asyncio.Event()
        self.state = ChannelState("starting")

    async def run(self) -> None:
        while True:
            try:
                await self._introduce()
                await self._poll()
                self._failures = 0
            except Exception as failure:
                self._unbroken_since = None
                with contextlib.suppress(NodgateError):
                    await self._failed(failure)
                wait = (
                    retry_after(failure) if isinstance(failure, error.RetryAfter) else backoff(self._failures)
                )
                self._failures += 1
                await asyncio.sleep(wait)

    async def _introduce(self) -> None:
        if self._introduced:
            return
        await self._bot.get_me()
        # The menu is a convenience. Its call has a strict rate limit, which must not keep answers out.
        with contextlib.suppress(error.BadRequest, error.RetryAfter):
            await self._bot.set_my_commands(
                [BotCommand(name, self._t(f"command.{name}")) for name in COMMANDS]
            )
        await self._ctx.db.write(lambda tx: copies.adopt_bot(tx, self._bot.id))
        self._introduced = True

    async def _poll(self) -> None:
        """A short poll tells at once whether Telegram answers, and leaves nothing unread."""
        catching_up = self._catch_up.done()
        if catching_up or self.state != _UP:
            self._catch_up = asyncio.get_running_loop().create_future()
            caught_up, self._caught_up = self._caught_up, asyncio.Event()
            while updates := await self._bot.raw_updates(self._offset, 0):
                await self._handle(updates)
            await self._recovered()
            caught_up.set()
        poll: asyncio.Future[Any] = asyncio.ensure_future(self._bot.raw_updates(self._offset, POLL_SECONDS))
        try:
            await asyncio.wait([poll, self._catch_up], return_when=asyncio.FIRST_COMPLETED)
            if poll.done():
                await self._handle(poll.result())
        finally:
            poll.cancel()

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
        if self.state != _UP:
            await self._ctx.write(copies.channel_recovered, SERVICE, "telegram")
            log.info("Telegram is connected as @%s.", self._bot.username)
        self.state = _UP
        self._unbroken_since = self._unbroken_since or self._ctx.db.now()

    async def _failed(self, failure: Exception) -> None:
        state = _diagnose(failure)
        if state != self.state:
            log.log(logging.WARNING if state.state == "down" else logging.ERROR, "%s", state.detail)
        self.state, now = state, self._ctx.db.now()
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
        caught_up = self._caught_up
        if not self._catch_up.done():
            self._catch_up.set_result(None)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(caught_up.wait(), CATCH_UP_SECONDS)
        return caught_up.is_set() and self._unbroken(request)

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
