"""Runs the channels that the settings name."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from nodgate.cards.renderer import Renderer
from nodgate.channels import apprise, keyboard
from nodgate.channels.terminal import Terminal
from nodgate.config.settings import Settings
from nodgate.delivery.channel import Channel
from nodgate.delivery.dispatcher import Dispatcher
from nodgate.delivery.pacing import Pacer
from nodgate.desk import background, outbox
from nodgate.desk.context import Context


class Channels:
    """Whatever can fail or take long is done on making it, so that no node finds out only once it leads."""

    def __init__(self, settings: Settings) -> None:
        notification, token = settings.notification, None
        self.renderer = Renderer(notification)
        self._notification = notification
        self._telegram = None
        if "telegram" in notification.channels:
            from nodgate.channels.telegram.channel import Telegram  # Slow to import.

            self._telegram = partial(Telegram, token=(token := settings.telegram.token()))
        apprise.services(notification.urls)
        self._made_from = notification, settings.telegram.api_url, settings.telegram.proxy, token

    def same_as(self, other: "Channels") -> bool:
        """Never with templates of the user's, whose files may have changed."""
        return self._made_from == other._made_from and not self._notification.template_dir

    @asynccontextmanager
    async def at_the_terminal(self, ctx: Context) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            if "cli" in self._notification.channels and (screen := keyboard.screen()):
                terminal = ctx.listeners["cli"] = Terminal(ctx, self.renderer, screen)
                await stack.enter_async_context(background.running(terminal.run()))
            yield

    @asynccontextmanager
    async def leaders_work(self, ctx: Context, pacer: Pacer, flush_seconds: float) -> AsyncIterator[None]:
        """Polling Telegram, sending the outbox, and the timers. Left by an exception, it stops at once."""
        channels: dict[str, Channel] = {}
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(background.running(ctx.uptime.keep_ticking(ctx.db, ctx.waiters)))
            telegram = self._telegram(ctx, self.renderer, pacer) if self._telegram else None
            if telegram:
                channels["telegram"], ctx.listeners["telegram"] = telegram.sender, telegram.poller
                await stack.enter_async_context(background.running(telegram.run()))
            if self._notification.urls:
                channels["apprise"] = apprise.Apprise(self._notification.urls, self.renderer.t, pacer)
            dispatcher = Dispatcher(ctx, self.renderer, channels)
            await stack.enter_async_context(background.running(dispatcher.run()))
            async with background.timers_running(ctx):
                yield
            if outbox.has_channels(ctx.settings):
                await dispatcher.flush(flush_seconds)
            if telegram:
                await telegram.flush(flush_seconds / 3)
