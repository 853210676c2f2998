"""Long polling. An update is confirmed only after it has been handled, so a crash loses none."""

import asyncio
from typing import Any

from telegram import error

from nodgate.channels.telegram import updates
from nodgate.channels.telegram.bot import Bot, redact, retry_after
from nodgate.chat.platform import RateLimited
from nodgate.chat.receiver import Receiver, readable
from nodgate.errors import NodgateError
from nodgate.protocol.status import ChannelState

POLL_SECONDS = 25


class Poller(Receiver):
    def __init__(self, bot: Bot) -> None:
        super().__init__("Telegram")
        self._bot = bot
        self._offset: int | None = None

    async def receive(self) -> None:
        try:
            await self._bot.load_username()
            while True:
                with self.catching_up():
                    # A short poll shows at once whether Telegram answers, and leaves nothing unread.
                    while found := await self._bot.raw_updates(self._offset, 0):
                        await self._take(found)
                    await self.health(ChannelState("up"))
                await self._poll_until_hurried()
        except error.RetryAfter as limit:
            raise RateLimited(retry_after(limit)) from None

    async def _poll_until_hurried(self) -> None:
        while not self.hurried.is_set():
            poll = asyncio.create_task(self._bot.raw_updates(self._offset, POLL_SECONDS))
            hurried = asyncio.create_task(self.hurried.wait())
            try:
                await asyncio.wait([poll, hurried], return_when=asyncio.FIRST_COMPLETED)
                if poll.done():
                    await self._take(poll.result())
            finally:
                poll.cancel()
                hurried.cancel()
            self.failures = 0

    async def _take(self, found: list[Any]) -> None:
        for raw in found:
            if event := readable(updates.read, self._bot, raw):
                await self.handle(event)
            self._offset = raw["update_id"] + 1

    def diagnose(self, failure: Exception) -> ChannelState:
        if isinstance(failure, error.InvalidToken):
            remedy = "Get it again from @BotFather."
            return ChannelState("failed", f"Telegram does not accept the bot's token. {remedy}")
        if isinstance(failure, error.Conflict) and "webhook" in failure.message:
            remedy = "Delete it with the Bot API's deleteWebhook, or give nodgate a bot of its own."
            return ChannelState("conflict", f"The bot has a webhook, which takes its messages. {remedy}")
        if isinstance(failure, error.Conflict):
            remedy = "Stop it, or let all agents share one service."
            return ChannelState("conflict", f"Another program polls this bot, and may take answers. {remedy}")
        if isinstance(failure, NodgateError):
            return super().diagnose(failure)
        remedy = "If it is blocked, set telegram.proxy."
        return ChannelState("down", f"Telegram cannot be reached ({redact(failure)}). {remedy}")
