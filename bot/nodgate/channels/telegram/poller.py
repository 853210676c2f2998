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
        self._waiting: list[asyncio.Future[bool]] = []
        """Callers of `caught_up`, whom the next short poll answers."""

    async def run(self, handle: Handle, health: Health) -> None:
        while True:
            self._hurry.clear()
            waiting, self._waiting = self._waiting, []
            try:
                await self._bot.load_username()
                # A short poll shows at once whether Telegram answers, and leaves nothing unread.
                while found := await self._bot.raw_updates(self._offset, 0):
                    await self._handle(found, handle)
                await health(ChannelState("up"))
                _answer(waiting, True)
                await self._poll_until_hurried(handle)
            except Exception as failure:
                await health(_diagnose(failure))
                _answer(waiting, False)
                if isinstance(failure, error.RetryAfter):
                    await asyncio.sleep(retry_after(failure))
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._hurry.wait(), backoff(self._failures))
                self._failures += 1

    async def caught_up(self) -> bool:
        answer: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._waiting.append(answer)
        self._hurry.set()
        with contextlib.suppress(TimeoutError):
            return await asyncio.wait_for(answer, CATCH_UP_SECONDS)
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


def _answer(waiting: list[asyncio.Future[bool]], caught_up: bool) -> None:
    for future in waiting:
        if not future.done():
            future.set_result(caught_up)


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
