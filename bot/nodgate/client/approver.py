"""The deciding side, for programs that act for a person."""

from collections.abc import AsyncIterator, Mapping
from datetime import datetime
from functools import partial
from typing import Any, Literal, TypeVar

from nodgate.client.identity import IdentityEditor
from nodgate.client.transport import Client, Reference, id_of
from nodgate.config import locate
from nodgate.core.grants import Grant, Scope
from nodgate.core.request import Detail, Request
from nodgate.core.request_fields import Status
from nodgate.protocol import paging, wire
from nodgate.protocol.audit import RequestRow
from nodgate.protocol.status import ServiceStatus
from nodgate.protocol.trust import Controls, Levels
from nodgate.protocol.wire import given

T = TypeVar("T")


def span(since: datetime | None, until: datetime | None) -> dict[str, int]:
    """As the operations take it."""
    return {name: max(0, int(at.timestamp() * 1000)) for name, at in given(since=since, until=until).items()}


class Approver(Client):
    _TOKEN_FILE, _PATIENCE = locate.OPERATOR_TOKEN_FILE, 5

    def identity(self, agent: str) -> IdentityEditor:
        return IdentityEditor(self._transport, agent)

    async def call(self, operation: str, gives: type[T], /, **fields: Any) -> T:
        """Any operation of the HTTP API, by its name."""
        return await self._transport.call(operation, gives, given(**fields))

    def each(
        self,
        operation: Literal["pending", "history"],
        limit: int | None = None,
        *,
        since: datetime | None = None,
        until: datetime | None = None,
        **filters: Any,
    ) -> AsyncIterator[Detail]:
        """What `pending` or `history` gives, one by one, so that large requests are never all in memory."""
        return paging.walk(
            partial(self.call, operation, list[Detail], **span(since, until), **filters), limit
        )

    async def export(
        self, since: datetime | None = None, until: datetime | None = None
    ) -> AsyncIterator[RequestRow]:
        """Each request with its decision and outcome, oldest first, and with its secrets masked."""
        after = None
        while rows := await self.call("export_requests", list[RequestRow], after=after, **span(since, until)):
            for row in rows:
                yield row
            after = rows[-1].id

    async def pending(self) -> list[Detail]:
        """All that waits, oldest first."""
        return [request async for request in self.each("pending")]

    async def history(
        self,
        limit: int = 50,
        *,
        agent: str | None = None,
        session_id: str | None = None,
        tool: str | None = None,
        status: Status | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> list[Detail]:
        """Newest first."""
        found = self.each(
            "history",
            limit,
            agent=agent,
            session_id=session_id,
            tool=tool,
            status=status,
            since=since,
            until=until,
        )
        return [request async for request in found]

    async def get(self, request: Reference) -> Detail:
        return await self.call("get", Detail, id=id_of(request))

    async def approve(
        self, request: Reference, note: str | None = None, *, otp: str | None = None
    ) -> Request:
        """One vote. In a chain, the request may still be pending. `otp` is your authenticator's code."""
        return await self.call("approve", Request, id=id_of(request), note=note, otp=otp)

    async def reject(self, request: Reference, reason: str | None = None) -> Request:
        return await self.call("reject", Request, id=id_of(request), note=reason)

    async def edit(self, request: Reference, arguments: Mapping[str, Any]) -> Request:
        """Approve with these arguments in place of the agent's."""
        return await self.call("edit", Request, id=id_of(request), arguments=arguments)

    async def answer(self, request: Reference, text: str) -> Request:
        return await self.call("answer", Request, id=id_of(request), text=text)

    async def grant(self, request: Reference, scope: Scope, duration: float | str | None = None) -> Grant:
        """Answer this request and those like it: for its session, or for a time."""
        return await self.call("grant", Grant, id=id_of(request), scope=scope, duration=duration)

    async def grants(self) -> list[Grant]:
        return await self.call("grants", list[Grant])

    async def revoke(self, grant_id: str) -> Grant:
        return await self.call("revoke", Grant, id=grant_id)

    async def levels(self) -> Levels:
        return await self.call("levels", Levels)

    async def set_level(self, level: int | str, agent: str | None = None) -> None:
        """Without an agent, the default."""
        await self.call("set_level", wire.Nothing, level=level, agent=agent)

    async def delegate(self, to: str | None, duration: float | str = "1h") -> None:
        """Lend your vote. None takes it back."""
        await self.call("delegate", wire.Nothing, to=to, duration=duration)

    async def pause(self, duration: float | str | None = None) -> None:
        await self.call("pause", Controls, duration=duration)

    async def stop(self) -> None:
        await self.call("stop", Controls)

    async def resume(self) -> None:
        await self.call("resume", Controls)

    async def status(self) -> ServiceStatus:
        return await self.call("status", ServiceStatus)
