"""The one place that wires the parts together."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager

from nodgate.cards.renderer import Renderer
from nodgate.channels import apprise, keyboard
from nodgate.channels.terminal import Terminal
from nodgate.config import load, locate, state
from nodgate.config.settings import Settings
from nodgate.core import times
from nodgate.core.actor import SERVICE, Actor
from nodgate.core.errors import ConfigError
from nodgate.delivery.channel import Channel
from nodgate.delivery.dispatcher import Dispatcher
from nodgate.delivery.pacing import Pacer
from nodgate.desk import background, first_tokens, journal, outbox, reconfigure
from nodgate.desk.context import Context
from nodgate.desk.waiters import Waiters
from nodgate.policy.engine import Policy
from nodgate.store.sqlite import FILE_NAME, Sqlite

log = logging.getLogger(__name__)

FLUSH_SECONDS = 3.0


class Service:
    """Start it with `running`."""

    def __init__(self, settings: Settings, terminal: bool) -> None:
        self._terminal = terminal
        self._pacer = Pacer()
        self._channels = AsyncExitStack()
        self._reloading = asyncio.Lock()
        self._wiring = _wiring(settings)
        self.renderer = Renderer(settings.notification)
        self.url: str | None = None
        self.ctx: Context

    @asynccontextmanager
    async def _channels_running(self) -> AsyncIterator[None]:
        ctx, renderer = self.ctx, self.renderer
        notification = ctx.settings.notification
        channels: dict[str, Channel] = {}
        ctx.listeners.clear()
        async with AsyncExitStack() as stack:
            if "telegram" in notification.channels:
                from nodgate.channels.telegram.channel import Telegram  # Slow to import.

                telegram = Telegram(ctx, renderer, self._pacer, ctx.settings.telegram.token())
                channels["telegram"], ctx.listeners["telegram"] = telegram.sender, telegram.poller
                await stack.enter_async_context(background.running(telegram.run()))
                stack.push_async_callback(telegram.flush, FLUSH_SECONDS / 3)
            if notification.urls:
                channels["apprise"] = apprise.Apprise(notification.urls, renderer.t, self._pacer)
            if "cli" in notification.channels and self._terminal and (screen := keyboard.screen()):
                terminal = ctx.listeners["cli"] = Terminal(ctx, renderer, screen)
                await stack.enter_async_context(background.running(terminal.run()))
            dispatcher = Dispatcher(ctx, renderer, channels)
            await stack.enter_async_context(background.running(dispatcher.run()))
            if outbox.has_channels(ctx.settings):
                stack.push_async_callback(dispatcher.flush, FLUSH_SECONDS)
            yield

    async def start_channels(self) -> None:
        await self._channels.enter_async_context(self._channels_running())

    async def stop_channels(self) -> None:
        await self._channels.aclose()

    async def reload(self, actor: Actor) -> list[str]:
        """All of the new file is checked before any of it is used."""
        async with self._reloading:
            ctx = self.ctx
            settings = await asyncio.to_thread(load.load, ctx.settings.path)
            if (
                settings.server.model_copy(
                    update={"max_pending": ctx.settings.server.max_pending}
                ).model_dump()
                != ctx.settings.server.model_dump()
            ):
                raise ConfigError(
                    settings.path, ["server: only max_pending can change by a reload; restart instead"]
                )
            policy, renderer = await asyncio.to_thread(
                lambda: (settings.policy(), Renderer(settings.notification))
            )
            apprise.services(settings.notification.urls)
            ctx.settings, ctx.policy = settings, policy
            _warn(settings, policy)
            try:
                if (wiring := _wiring(settings)) != self._wiring or settings.notification.template_dir:
                    await self.stop_channels()
                    self._wiring, self.renderer = wiring, renderer
                    await self.start_channels()
            finally:
                changed = await reconfigure.adopt(ctx, actor)
            return changed


@asynccontextmanager
async def running(
    settings: Settings, *, terminal: bool = True, clock: Callable[[], int] = times.now
) -> AsyncIterator[Service]:
    """The whole service. With `terminal`, it asks there too, if there is one and `cli` is a channel."""
    service, policy, waiters = Service(settings, terminal), settings.policy(), Waiters()
    folder = settings.server.state_dir
    waiters.observers.append(journal.write_log)
    _warn(settings, policy)
    async with AsyncExitStack() as stack:
        stack.callback(state.claim(folder).release)
        db = await Sqlite.open(folder / FILE_NAME, clock, waiters.committed)
        stack.push_async_callback(db.close)
        ctx = service.ctx = Context(db, waiters, settings, policy, service.reload)
        await first_tokens.provide(ctx, folder)
        await reconfigure.adopt(ctx, SERVICE)
        await stack.enter_async_context(background.timers_running(ctx))
        # Closed after the doors, so that the last changes still reach the cards.
        stack.push_async_callback(service.stop_channels)
        if settings.server.listen:
            from nodgate.api import server  # Slow to import.
            from nodgate.web import site

            service.url = await stack.enter_async_context(
                server.listening(ctx, site.routes(ctx, lambda: service.renderer))
            )
            state.write_private(folder / locate.URL_FILE, service.url + "\n")
        stack.callback(waiters.close)
        await service.start_channels()
        yield service


def _wiring(settings: Settings) -> object:
    """What the channels are built from."""
    token = settings.telegram.token() if "telegram" in settings.notification.channels else None
    return settings.notification, settings.telegram.api_url, settings.telegram.proxy, token


def _warn(settings: Settings, policy: Policy) -> None:
    for warning in load.warnings(settings) + policy.warnings():
        log.warning("%s", warning)
