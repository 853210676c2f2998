"""The one place that wires the parts together."""

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from importlib.util import find_spec

from nodgate.cards.renderer import Renderer
from nodgate.channels import apprise, keyboard
from nodgate.channels.terminal import Terminal
from nodgate.config import load, locate, state
from nodgate.config.settings import Settings
from nodgate.core import times
from nodgate.core.actor import SERVICE, Actor
from nodgate.core.errors import ConfigError, NodgateError
from nodgate.delivery.channel import Channel
from nodgate.delivery.dispatcher import Dispatcher
from nodgate.delivery.pacing import Pacer
from nodgate.desk import background, first_tokens, journal, outbox, reconfigure
from nodgate.desk.context import Context
from nodgate.desk.lease import Lease
from nodgate.desk.news import News
from nodgate.desk.waiters import Waiters
from nodgate.policy.engine import Policy
from nodgate.store.database import Database
from nodgate.store.sqlite import FILE_NAME, Sqlite
from nodgate.store.transaction import AUDIT_HEAD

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
        self.lease: Lease | None = None
        self.ctx: Context
        self.leader_ctx: Context
        """For the work that only one node does. It is `ctx`, but for a database that ends with the lease."""

    @asynccontextmanager
    async def _channels_running(self) -> AsyncIterator[None]:
        ctx, lease = self.ctx, self.lease
        channels = ctx.settings.notification.channels
        ctx.listeners.clear()
        async with AsyncExitStack() as stack:
            if "cli" in channels and self._terminal and (screen := keyboard.screen()):
                terminal = ctx.listeners["cli"] = Terminal(ctx, self.renderer, screen)
                await stack.enter_async_context(background.running(terminal.run()))
            if lease is None or lease.leading:
                await stack.enter_async_context(self._leading())
            elif "telegram" in channels:
                ctx.listeners["telegram"] = lease.telegram
            yield

    @asynccontextmanager
    async def _leading(self) -> AsyncIterator[None]:
        """Polling Telegram, sending the outbox, and the timers."""
        ctx, renderer = self.leader_ctx, self.renderer
        notification, telegram = ctx.settings.notification, None
        channels: dict[str, Channel] = {}
        async with AsyncExitStack() as stack:
            if "telegram" in notification.channels:
                from nodgate.channels.telegram.channel import Telegram  # Slow to import.

                telegram = Telegram(ctx, renderer, self._pacer, ctx.settings.telegram.token())
                channels["telegram"], ctx.listeners["telegram"] = telegram.sender, telegram.poller
                await stack.enter_async_context(background.running(telegram.run()))
            if notification.urls:
                channels["apprise"] = apprise.Apprise(notification.urls, renderer.t, self._pacer)
            dispatcher = Dispatcher(ctx, renderer, channels)
            await stack.enter_async_context(background.running(dispatcher.run()))
            async with background.timers_running(ctx):
                yield
            if self.lease and not self.lease.held():
                return  # The rest is the next leader's, whose polling this one must not disturb.
            if outbox.has_channels(ctx.settings):
                await dispatcher.flush(FLUSH_SECONDS)
            if telegram:
                await telegram.flush(FLUSH_SECONDS / 3)

    async def start_channels(self) -> None:
        await self._channels.enter_async_context(self._channels_running())

    async def stop_channels(self) -> None:
        await self._channels.aclose()

    async def rewire(self) -> None:
        async with self._reloading:
            await self.stop_channels()
            await self.start_channels()

    async def adopt(self, actor: Actor) -> list[str]:
        return await (self.lease.adopt(actor) if self.lease else reconfigure.adopt(self.ctx, actor))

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
            for each in (ctx, self.leader_ctx):
                each.settings, each.policy = settings, policy
            _warn(settings, policy)
            try:
                if (wiring := _wiring(settings)) != self._wiring or settings.notification.template_dir:
                    await self.stop_channels()
                    self._wiring, self.renderer = wiring, renderer
                    await self.start_channels()
            finally:
                changed = await self.adopt(actor)
            return changed


@asynccontextmanager
async def running(
    settings: Settings, *, terminal: bool = True, skew: Callable[[], int] = lambda: 0
) -> AsyncIterator[Service]:
    """The whole service. With `terminal`, it asks there too, if there is one and `cli` is a channel.

    `skew` tells how many milliseconds to add to the database's clock.
    """
    service, policy, waiters = Service(settings, terminal), settings.policy(), Waiters()
    folder = settings.server.state_dir
    waiters.observers.append(journal.write_log)
    _warn(settings, policy)
    async with AsyncExitStack() as stack:
        stack.callback(state.claim(folder).release)
        db = await stack.enter_async_context(open_database(settings, waiters, skew))
        ctx = service.ctx = service.leader_ctx = Context(db, waiters, settings, policy, service.reload)
        if settings.server.database:
            ctx.node = secrets.token_hex(8)
            lease = service.lease = Lease(ctx, ctx.node)
            service.leader_ctx = lease.fenced(ctx)
            stack.push_async_callback(lease.leave)
            await lease.renew()
        await first_tokens.provide(ctx, folder)
        await service.adopt(SERVICE)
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
        if service.lease:
            service.lease.leading = service.lease.held()
        await service.start_channels()
        if service.lease:
            await stack.enter_async_context(background.running(service.lease.run(service.rewire)))
            await stack.enter_async_context(background.running(service.lease.adopt_when_agreed()))
        yield service


@asynccontextmanager
async def open_database(
    settings: Settings, waiters: Waiters, skew: Callable[[], int] = lambda: 0
) -> AsyncIterator[Database]:
    url, file = settings.server.database, settings.server.state_dir / FILE_NAME
    db: Database
    async with AsyncExitStack() as stack:
        if url is None:
            db = await Sqlite.open(file, lambda: times.now() + skew(), waiters.committed)
            stack.push_async_callback(db.close)
        else:
            require_postgres()
            from nodgate.store.postgres import Postgres

            news = News(waiters)
            db = await Postgres.open(url, skew, waiters.committed, news.ring)
            stack.push_async_callback(db.close)
            if file.exists() and not await db.read(AUDIT_HEAD):
                raise NodgateError(
                    "unavailable",
                    f"The PostgreSQL database is empty, and {file} holds a store. Bring that over with "
                    "`nodgate copy`, or move it away to start afresh.",
                )
            await news.skip_the_past(db)
            await stack.enter_async_context(background.running(news.follow(db)))
        yield db


def require_postgres() -> None:
    if not find_spec("psycopg"):
        raise ConfigError("server.database", ["PostgreSQL needs an extra; install nodgate[postgres]"])


def _wiring(settings: Settings) -> object:
    """What the channels are built from."""
    token = settings.telegram.token() if "telegram" in settings.notification.channels else None
    return settings.notification, settings.telegram.api_url, settings.telegram.proxy, token


def _warn(settings: Settings, policy: Policy) -> None:
    for warning in load.warnings(settings) + policy.warnings():
        log.warning("%s", warning)
