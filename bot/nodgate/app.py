"""The one place that wires the parts together."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from nodgate.cards.renderer import Renderer
from nodgate.channels.runner import Channels
from nodgate.config import load, locate, state
from nodgate.config.settings import Settings
from nodgate.core.actor import SERVICE, Actor
from nodgate.delivery.pacing import Pacer
from nodgate.errors import ConfigError
from nodgate.policy.engine import Policy
from nodgate.service import background
from nodgate.service.accounts import first_tokens
from nodgate.service.admin import reconfigure, stores
from nodgate.service.audit import service_log, stored_secrets
from nodgate.service.cluster.leadership import Leadership
from nodgate.service.context import Context
from nodgate.service.waiters import Waiters
from nodgate.store.database import Database

log = logging.getLogger(__name__)

FLUSH_SECONDS = 3.0


class Service:
    """Start it with `running`."""

    def __init__(
        self,
        db: Database,
        waiters: Waiters,
        settings: Settings,
        policy: Policy,
        channels: Channels,
        terminal: bool,
    ) -> None:
        self._channels = channels
        self._terminal = terminal
        self._pacers: dict[str, Pacer] = {}
        self._started = AsyncExitStack()
        self._reloading = asyncio.Lock()
        self.ctx = Context(db, waiters, settings, policy, self.reload)
        self.node = Leadership(self.ctx) if settings.server.database else None
        self.adopt_settings = self.node.adopt if self.node else partial(reconfigure.adopt, self.ctx)

    @property
    def url(self) -> str | None:
        return self.ctx.url

    @property
    def renderer(self) -> Renderer:
        return self._channels.renderer

    async def start_channels(self) -> None:
        self.ctx.listeners.clear()
        if self._terminal:
            await self._started.enter_async_context(self._channels.at_the_terminal(self.ctx))
        work = partial(self._channels.leaders_work, pacers=self._pacers, flush_seconds=FLUSH_SECONDS)
        await self._started.enter_async_context(self.node.as_leader(work) if self.node else work(self.ctx))

    async def stop_channels(self) -> None:
        await self._started.aclose()

    async def reload(self, actor: Actor) -> list[str]:
        """All of the new file is checked before any of it is used."""
        async with self._reloading:
            old = self.ctx.settings
            settings = await asyncio.to_thread(load.load, old.path)
            if settings.server.model_dump(exclude={"max_pending"}) != old.server.model_dump(
                exclude={"max_pending"}
            ):
                raise ConfigError(
                    settings.path, ["server: only max_pending can change by a reload; restart instead"]
                )
            policy, channels = await asyncio.to_thread(_checked, settings)
            self.ctx.settings, self.ctx.policy = settings, policy
            if self.node:
                self.node.use(settings, policy)
            try:
                if not channels.same_as(self._channels):
                    await self.stop_channels()
                    self._channels = channels
                    await self.start_channels()
            finally:
                changed = await self.adopt_settings(actor)
            return changed


@asynccontextmanager
async def running(
    settings: Settings, *, terminal: bool = True, skew: Callable[[], int] = lambda: 0
) -> AsyncIterator[Service]:
    """The whole service. With `terminal`, it asks there too, if there is one and `cli` is a channel.

    `skew` gives how many milliseconds to add to the database's clock.
    """
    policy, channels = _checked(settings)
    folder, waiters = settings.server.state_dir, Waiters()
    waiters.observers.append(service_log.write_log)
    async with AsyncExitStack() as stack:
        stack.callback(state.claim(folder).release)
        db = await stack.enter_async_context(stores.opened(settings.server, waiters, skew))
        await db.write(stored_secrets.start)
        service = Service(db, waiters, settings, policy, channels, terminal)
        await stack.enter_async_context(background.running(service.ctx.uptime.keep_ticking(db, waiters)))
        if service.node:
            await stack.enter_async_context(service.node.joined())
        await first_tokens.provide(service.ctx, folder)
        await service.adopt_settings(SERVICE)
        # Closed after the interfaces, so that the last changes still reach the cards.
        stack.push_async_callback(service.stop_channels)
        if settings.server.listen:
            from nodgate.api import server  # Slow to import.
            from nodgate.web import site

            service.ctx.url = url = await stack.enter_async_context(
                server.listening(service.ctx, site.routes(service.ctx, lambda: service.renderer))
            )
            state.write_private(folder / locate.URL_FILE, url + "\n")
        stack.callback(waiters.close)
        await service.start_channels()
        yield service


def _checked(settings: Settings) -> tuple[Policy, Channels]:
    policy, channels = settings.policy(), Channels(settings)
    for warning in load.warnings(settings) + policy.warnings():
        log.warning("%s", warning)
    return policy, channels
