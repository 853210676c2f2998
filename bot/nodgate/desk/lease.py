"""This node's part among several: it renews its lease, and leads whenever no other node does."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from nodgate.core.actor import SERVICE, Actor
from nodgate.core.errors import NodgateError
from nodgate.core.request import Request
from nodgate.core.wire import ChannelState
from nodgate.desk import nodes, reconfigure
from nodgate.desk.context import Context
from nodgate.store.database import Database
from nodgate.store.transaction import Row, Tx

log = logging.getLogger(__name__)

T = TypeVar("T")

BEAT_SECONDS = 1.0
# A leader stops this long before another may start.
MARGIN_SECONDS = 0.5
LEAVE_SECONDS = 2.0


def _deposed() -> NodgateError:
    return NodgateError("unavailable", "This node no longer leads.")


class _Fenced:
    """The database as the leader's work sees it. A send begins with a read, so both end with the lease."""

    def __init__(self, db: Database, name: str, held: Callable[[], bool]) -> None:
        self._db = db
        self._name = name
        self._held = held

    def now(self) -> int:
        return self._db.now()

    def write(self, write: Callable[[Tx], T]) -> asyncio.Future[T]:
        def fenced(tx: Tx) -> T:
            if "leader" not in tx.loaded:
                tx.loaded["leader"] = nodes.named_leader(tx)
            if tx.loaded["leader"] != self._name:
                raise _deposed()
            return write(tx)

        return self._db.write(fenced)

    async def read(self, sql: str, /, **params: Any) -> list[Row]:
        rows = await self._db.read(sql, **params)
        if not self._held():
            raise _deposed()
        return rows

    async def close(self) -> None:
        pass


class Elsewhere:
    """Telegram on a node that does not poll it, in the state that the leader last told."""

    def __init__(self) -> None:
        self.state = ChannelState("starting")

    async def attended(self, request: Request) -> bool:
        return False


class Lease:
    def __init__(self, ctx: Context, name: str) -> None:
        self._ctx = ctx
        self._name = name
        self._settings = reconfigure.digest(ctx)
        self._until = 0.0
        self._adopted = False
        self._agreed = True
        self._away = False
        self._fenced = _Fenced(ctx.db, name, self.held)
        self.leading = False
        """Whether the leader's work is to run here."""
        self.telegram = Elsewhere()

    def held(self) -> bool:
        return time.monotonic() < self._until

    def fenced(self, ctx: Context) -> Context:
        return replace(ctx, db=self._fenced)

    async def renew(self, *, candidate: bool = True) -> nodes.Roster:
        asked_at, telegram = time.monotonic(), self._ctx.listeners.get("telegram")
        state = telegram.state if telegram and self.leading else None
        roster = await self._ctx.db.write(
            partial(nodes.beat, name=self._name, settings=self._settings, telegram=state, candidate=candidate)
        )
        self._until = asked_at + nodes.LEASE_MS / 1000 - MARGIN_SECONDS if roster.leader == self._name else 0
        leader = roster.nodes.get(roster.leader or "")
        self.telegram.state = (leader and leader.telegram) or ChannelState("starting")
        if self._agreed and not roster.agreed:
            log.warning("The nodes have different policies. Give each the same file, and reload it.")
        self._agreed = roster.agreed
        return roster

    async def adopt(self, actor: Actor) -> list[str]:
        """New settings reach the requests in flight only once every node has them."""
        self._settings, self._adopted = reconfigure.digest(self._ctx), False
        if (await self.renew()).agreed:
            return await reconfigure.adopt(self._ctx, actor)
        return await self._ctx.write(reconfigure.tell_difference, actor)

    async def run(self, rewire: Callable[[], Awaitable[None]]) -> None:
        """`rewire` starts or stops the leader's work, as `leading` says."""
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(self._until - time.monotonic() if self.leading else None):
                    await asyncio.sleep(BEAT_SECONDS)
                    await self._try_renewing()
            if self.held() != self.leading:
                await self._change_role(rewire)

    async def _try_renewing(self, *, candidate: bool = True) -> None:
        try:
            await self.renew(candidate=candidate)
        except NodgateError as error:
            if not self._away:
                log.error("%s Nothing is approved until it is back.", error)
            self._away = True
        else:
            if self._away:
                log.info("The database is back.")
            self._away = False

    async def _change_role(self, rewire: Callable[[], Awaitable[None]]) -> None:
        self.leading = not self.leading
        log.info("This node leads now." if self.leading else "This node no longer leads.")
        try:
            await rewire()
        except Exception:
            log.exception("This node cannot start its channels, and leaves the lead to another.")
            self._until = 0
            await self._try_renewing(candidate=False)
            await asyncio.sleep(2 * BEAT_SECONDS)

    async def adopt_when_agreed(self) -> None:
        """The last node with other settings may simply go away. The leader then adopts those that remain."""
        while True:
            await asyncio.sleep(BEAT_SECONDS)
            if not (self._agreed and self.held()):
                self._adopted = False
            elif not self._adopted:
                with suppress(NodgateError):
                    await reconfigure.adopt(self._ctx, SERVICE)
                    self._adopted = True

    async def leave(self) -> None:
        """So that the next leader need not wait for the lease to run out."""
        with suppress(NodgateError, TimeoutError):
            async with asyncio.timeout(LEAVE_SECONDS):
                await self._ctx.db.write(partial(nodes.leave, name=self._name))
