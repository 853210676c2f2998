"""Puts the Telegram channel together."""

import asyncio

from nodgate.cards.renderer import Renderer
from nodgate.channels.telegram import bot
from nodgate.channels.telegram.inbox import Inbox
from nodgate.channels.telegram.poller import Poller
from nodgate.channels.telegram.sender import Sender
from nodgate.delivery.pacing import Pacer
from nodgate.desk import background
from nodgate.desk.context import Context


class Telegram:
    def __init__(self, ctx: Context, renderer: Renderer, pacer: Pacer, token: str) -> None:
        settings = ctx.settings.telegram
        self._bot = bot.connect(token, settings.api_url, settings.proxy)
        self.sender = Sender(ctx, self._bot, renderer.t, pacer)
        self.inbox = Inbox(ctx, self._bot, self.sender, renderer)
        self.poller = Poller(ctx, self._bot, self.inbox, renderer.t)

    async def flush(self, seconds: float) -> None:
        if self.inbox.replies:
            await asyncio.wait(self.inbox.replies, timeout=seconds)

    async def run(self) -> None:
        try:
            async with background.running(self.poller.set_menu()):
                await self.poller.run()
        finally:
            for reply in self.inbox.replies:
                reply.cancel()
            await self._bot.disconnect()
