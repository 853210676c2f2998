"""The service in this process."""

from collections.abc import Mapping
from contextlib import AsyncExitStack
from typing import Any, TypeVar

from nodgate import app
from nodgate.client.transport import Transport
from nodgate.config import load, locate
from nodgate.core import times
from nodgate.core.actor import OPERATOR, SERVICE, Actor
from nodgate.errors import NodgateError
from nodgate.service import operations
from nodgate.service.accounts import agents
from nodgate.service.context import Context

T = TypeVar("T")


class Local(Transport):
    """Acts as one actor on a running service."""

    longest_wait: float = times.MAX_SECONDS

    def __init__(self, ctx: Context | None = None, actor: Actor = OPERATOR) -> None:
        self._ctx = ctx
        self._actor = actor

    @property
    def ctx(self) -> Context:
        if self._ctx is None:
            raise NodgateError("unavailable", "The gate is not running. Use it inside `async with gate:`.")
        return self._ctx

    def as_person(self, name: str | None) -> "Local":
        actor = OPERATOR if name is None else Actor("approver", name)
        self.ctx.require_listed(actor)
        return Local(self.ctx, actor)

    async def call(self, operation: str, gives: type[T], fields: Mapping[str, Any]) -> T:
        result: T = await operations.call(self.ctx, self._actor, operation, fields)
        return result


class Embedded(Local):
    """Runs the service while it is open, and acts as one of its agents."""

    def __init__(self, config: locate.ConfigPath, agent: str, terminal: bool) -> None:
        super().__init__()
        self._settings = load.load(config)
        self._agent = agent
        self._terminal = terminal
        self._stack = AsyncExitStack()

    async def open(self) -> None:
        async with AsyncExitStack() as stack:
            service = await stack.enter_async_context(app.running(self._settings, terminal=self._terminal))
            agent = await service.ctx.write(agents.ensure, SERVICE, self._agent)
            self._ctx, self._actor, self._stack = service.ctx, Actor("agent", agent.id), stack.pop_all()

    async def close(self) -> None:
        await self._stack.aclose()
