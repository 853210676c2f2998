"""Runs the channels that the settings name."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from nodgate.cards.renderer import Renderer
from nodgate.channels import adapters, apprise, keyboard
from nodgate.channels.terminal import Terminal
from nodgate.chat import commands
from nodgate.chat.inbox import Inbox
from nodgate.chat.listener import Listener
from nodgate.chat.sender import Sender
from nodgate.config.settings import Settings
from nodgate.delivery.channel import Channel
from nodgate.delivery.dispatcher import Dispatcher
from nodgate.delivery.pacing import Pacer
from nodgate.service import background
from nodgate.service.context import Context
from nodgate.service.outbox import routing


class Channels:
    """Slow or fallible work happens in the constructor, so a node fails at its start, not when it leads."""

    def __init__(self, settings: Settings) -> None:
        notification = self._notification = settings.notification
        self.renderer = Renderer(notification)
        menu = {name: str(self.renderer.t(f"command.{name}")) for name in commands.COMMANDS}
        tokens = {name: table.tokens() for name, table in settings.platforms_in_use.items()}
        self._platforms = {
            name: partial(adapters.platform(name), table, tokens[name], menu)
            for name, table in settings.platforms_in_use.items()
        }
        apprise.services(notification.urls)
        # A group's ID is read at each use, so a change of it needs no new connection.
        tables = [table.model_dump(exclude=set(table.GROUP_KEYS)) for table in settings.platforms.values()]
        self._made_from = notification, tables, tokens

    def same_as(self, other: "Channels") -> bool:
        """False with the user's own templates, whose files may have changed."""
        return self._made_from == other._made_from and not self._notification.template_dir

    @asynccontextmanager
    async def at_the_terminal(self, ctx: Context) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            if "cli" in self._notification.channels and (screen := keyboard.screen()):
                terminal = ctx.listeners["cli"] = Terminal(ctx, self.renderer, screen)
                await stack.enter_async_context(background.running(terminal.run()))
            yield

    @asynccontextmanager
    async def leaders_work(
        self, ctx: Context, pacers: dict[str, Pacer], flush_seconds: float
    ) -> AsyncIterator[None]:
        """Listens to the chats, sends the outbox and runs the timers. An exception skips the last flush.

        `pacers` outlast a reload, as the platforms' rate limits do.
        """
        channels: dict[str, Channel] = {}
        listeners = []
        t = self.renderer.t
        async with AsyncExitStack() as stack:
            for name, connect in self._platforms.items():
                platform = connect()
                pacer = pacers.setdefault(name, Pacer(platform.limits.rates))
                sender = channels[name] = Sender(ctx, name, platform, t, pacer)
                inbox = Inbox(ctx, name, platform, sender, self.renderer)
                listener = ctx.listeners[name] = Listener(ctx, name, platform, inbox)
                listeners.append(listener)
                await stack.enter_async_context(background.running(listener.run()))
            if self._notification.urls:
                pacer = pacers.setdefault(routing.APPRISE, Pacer(apprise.RATES))
                channels[routing.APPRISE] = apprise.Apprise(
                    self._notification.urls, t, pacer, ctx.settings.server.public_url
                )
            dispatcher = Dispatcher(ctx, self.renderer, channels)
            await stack.enter_async_context(background.running(dispatcher.run()))
            if ctx.settings.server.webhook_origins:
                from nodgate.delivery.webhooks import Webhooks  # Slow to import.

                await stack.enter_async_context(background.running(Webhooks(ctx).run()))
            async with background.timers_running(ctx):
                yield
            if routing.has_channels(ctx.settings):
                await dispatcher.flush(flush_seconds)
            for listener in listeners:
                await listener.flush(flush_seconds / 3)
