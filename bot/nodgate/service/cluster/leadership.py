"""This node's part among several: it renews its lease, and leads whenever no other node does."""

import asyncio
import logging
import secrets
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from nodgate.config.settings import Settings
from nodgate.core.actor import SERVICE, Actor
from nodgate.core.request import Request
from nodgate.errors import NodgateError
from nodgate.policy.engine import Policy
from nodgate.protocol.status import ChannelState
from nodgate.service import background
from nodgate.service.admin import reconfigure
from nodgate.service.cluster import nodes
from nodgate.service.context import Context, Membership
from nodgate.store.database import Database
from nodgate.store.transaction import Row, Tx

log = logging.getLogger(__name__)

T = TypeVar("T")

Work = Callable[[Context], AbstractAsyncContextManager[None]]

BEAT_SECONDS = 1.0
# A leader stops this long before another may start.
MARGIN_SECONDS = 0.5
LEAVE_SECONDS = 2.0


class _Deposed(NodgateError):
    def __init__(self) -> None:
        super().__init__("unavailable", "This node no longer leads.")


class _Fenced:
    """The database as the leader's work sees it. A send begins with a read, so both end with the lease."""

    def __init__(self, db: Database, name: str, held: Callable[[], bool]) -> None:
        self._db = db
        self._name = name
        self._held = held
        self.now, self.scrub = db.now, db.scrub

    def write(self, write: Callable[[Tx], T]) -> asyncio.Future[T]:
        def fenced(tx: Tx) -> T:
            if "leader" not in tx.loaded:
                tx.loaded["leader"] = nodes.named_leader(tx)
            if tx.loaded["leader"] != self._name:
                raise _Deposed
            return write(tx)

        return self._db.write(fenced)

    async def read(self, sql: str, /, **params: Any) -> list[Row]:
        rows = await self._db.read(sql, **params)
        if not self._held():
            raise _Deposed
        return rows

    lookup = read


class _Elsewhere:
    """A chat platform on a node that does not listen to it, in the state that the leader last published."""

    def __init__(self) -> None:
        self.state = ChannelState("starting")

    async def attended(self, request: Request) -> bool | None:
        return False


class Leadership:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._node = ctx.node = Membership(secrets.token_hex(8))
        self.fenced = replace(ctx, db=_Fenced(ctx.db, self._node.name, self.held))
        """What the leader's work is given."""
        self._until = 0.0
        self._changed = asyncio.Event()
        self._beats_to_sit_out = 0
        self._elsewhere = {name: _Elsewhere() for name in ctx.settings.platforms}
        # Digests of settings: those in use here, those published to the other nodes, and those that all have.
        self._used = self._published = reconfigure.digest(ctx)
        self._agreed: str | None = self._published

    def held(self) -> bool:
        return time.monotonic() < self._until

    @asynccontextmanager
    async def joined(self) -> AsyncIterator[None]:
        """Renewing waits only for the database, so a slow start, reload or stop keeps the lease."""
        try:
            await self._renew()
            async with background.running(self._keep_renewing()):
                yield
        finally:
            # So that the next leader need not wait for the lease to run out.
            with suppress(NodgateError, TimeoutError):
                async with asyncio.timeout(LEAVE_SECONDS):
                    await self._ctx.db.write(partial(nodes.leave, name=self._node.name))

    async def _keep_renewing(self) -> None:
        while True:
            await asyncio.sleep(BEAT_SECONDS)
            earlier = self._node.fault
            try:
                await self._renew()
                self._node.fault = None
            except NodgateError as error:
                self._node.fault = error.message
            if self._node.fault and not earlier:
                log.error("%s This node approves nothing meanwhile.", self._node.fault)
            elif earlier and not self._node.fault:
                log.info("The database is back.")

    async def _renew(self) -> None:
        asked_at, name, published = time.monotonic(), self._node.name, self._published
        candidate = not self._beats_to_sit_out
        chats = {
            platform: listener.state
            for platform, listener in self._ctx.listeners.items()
            if platform in self._elsewhere and not isinstance(listener, _Elsewhere)
        }
        self._beats_to_sit_out = max(0, self._beats_to_sit_out - 1)
        roster = await self._ctx.db.write(
            lambda tx: nodes.beat(tx, name, published, chats, candidate=candidate)
        )
        self._until = asked_at + nodes.LEASE_MS / 1000 - MARGIN_SECONDS if roster.leader == name else 0
        leader = roster.nodes.get(roster.leader or "")
        for platform, elsewhere in self._elsewhere.items():
            elsewhere.state = (leader and leader.chats.get(platform)) or ChannelState("starting")
        if self._agreed and not roster.agreed:
            log.warning("The nodes have different policies. Give each the same file, and reload it.")
        self._agreed = published if roster.agreed else None
        self._changed.set()

    @asynccontextmanager
    async def as_leader(self, work: Work) -> AsyncIterator[None]:
        """Runs the work whenever this node holds the lease."""
        ending = asyncio.Event()
        task = asyncio.create_task(self._take_turns(work, ending))
        try:
            await asyncio.sleep(0)
            yield
        finally:
            ending.set()
            self._changed.set()
            await task

    async def _take_turns(self, work: Work, ending: asyncio.Event) -> None:
        while not ending.is_set():
            for platform in self._ctx.settings.platforms_in_use:
                self._ctx.listeners[platform] = self._elsewhere[platform]
            if not self.held():
                await self._next_change(None)
                continue
            log.info("This node leads now.")
            self.fenced.url = self._ctx.url
            try:
                async with work(self.fenced), background.running(self._adopt_when_agreed()):
                    while self.held() and not ending.is_set():
                        await self._next_change(self._until - time.monotonic())
                    if not self.held():
                        raise _Deposed  # Without a last flush, which would disturb the next leader's polling.
            except _Deposed as deposed:
                log.info("%s", deposed.message)
            except Exception:
                log.exception("This node cannot run its channels, and leaves the lead to another.")
                self._until, self._beats_to_sit_out = 0, 3

    async def _next_change(self, seconds: float | None) -> None:
        self._changed.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._changed.wait()

    def use(self, settings: Settings, policy: Policy) -> None:
        self.fenced.settings, self.fenced.policy = settings, policy
        self._used = reconfigure.digest(self.fenced)

    async def adopt(self, actor: Actor) -> list[str]:
        """New settings are recorded, and applied to all that is in flight, only once every node has them."""
        self._published = self._used
        await self._renew()
        if self._agreed:
            return await reconfigure.adopt(self._ctx, actor)
        return await self._ctx.write(reconfigure.announce_difference, actor)

    async def _adopt_when_agreed(self) -> None:
        """The last node with other settings may simply go away. The leader then adopts those that remain."""
        adopted = None
        while True:
            await asyncio.sleep(BEAT_SECONDS)
            agreed = self._agreed
            if agreed == self._used and agreed != adopted:
                with suppress(NodgateError):
                    await reconfigure.adopt(self.fenced, SERVICE)
                    adopted = agreed
