"""Long polling. An update is confirmed only after it has been handled, so a crash loses none."""

import asyncio
import contextlib
from typing import Any

from telegram import error

from nodgate.channels.telegram import updates
from nodgate.channels.telegram.bot import Bot, redact, retry_after
from nodgate.chat.platform import Handle, Health, Skipped
from nodgate.delivery.pacing import backoff
from nodgate.errors import NodgateError
from nodgate.protocol.status import ChannelState

POLL_SECONDS = 25
CATCH_UP_SECONDS = 8


class Poller:
    def __init__(self, bot: Bot) -> None:
        self._bot = bot
        self._offset: int | None = None
        self._failures = 0
        self._hurry = asyncio.Event()
        self._next_poll: asyncio.Future[bool] = asyncio.Future()
        """Whether the next short poll succeeds, for the callers of `caught_up`."""

    async def run(self, handle: Handle, health: Health) -> None:
        while True:
            self._hurry.clear()
            this_poll, self._next_poll = self._next_poll, asyncio.Future()
            try:
                await self._bot.load_username()
                # A short poll shows at once whether Telegram answers, and leaves nothing unread.
                while found := await self._bot.raw_updates(self._offset, 0):
                    await self._handle(found, handle)
                await health(ChannelState("up"))
                this_poll.set_result(True)
                await self._poll_until_hurried(handle)
            except Exception as failure:
                await health(_diagnose(failure))
                if not this_poll.done():
                    this_poll.set_result(False)
                if isinstance(failure, error.RetryAfter):
                    await asyncio.sleep(retry_after(failure))
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._hurry.wait(), backoff(self._failures))
                self._failures += 1

    async def caught_up(self) -> bool:
        self._hurry.set()
        with contextlib.suppress(TimeoutError):
            return await asyncio.wait_for(asyncio.shield(self._next_poll), CATCH_UP_SECONDS)
        return False

    async def _poll_until_hurried(self, handle: Handle) -> None:
        while not self._hurry.is_set():
            poll = asyncio.create_task(self._bot.raw_updates(self._offset, POLL_SECONDS))
            hurried = asyncio.create_task(self._hurry.wait())
            try:
                await asyncio.wait([poll, hurried], return_when=asyncio.FIRST_COMPLETED)
                if poll.done():
                    await self._handle(poll.result(), handle)
            finally:
                poll.cancel()
                hurried.cancel()
            self._failures = 0

    async def _handle(self, found: list[Any], handle: Handle) -> None:
        for raw in found:
            try:
                event = updates.read(self._bot, raw)
            except Exception as failure:
                event = Skipped(redact(repr(failure)))
            if event:
                await handle(event)
            self._offset = raw["update_id"] + 1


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
