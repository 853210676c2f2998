"""Waits for a decision only as long as the client will, and keeps the request for an identical retry."""

import asyncio
import contextlib
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, cast

from nodgate.client.decision import Decision
from nodgate.client.gate import Gate
from nodgate.client.transport import Transport
from nodgate.core import times
from nodgate.core.lifecycle import CONSUME_WITHIN
from nodgate.core.request import Request
from nodgate.errors import NodgateError
from nodgate.protocol.settlement import latest, settle
from nodgate.protocol.wire import given

PROGRESS_SECONDS = 10
# Counted from the end of a wait, so a request ends within a minute of a relay that is killed.
ABANDON_SECONDS = 60 - PROGRESS_SECONDS
# A day, since a change by an approver has a later deadline than the one we saw.
_KEPT_PAST_DEADLINE = 86_400_000

OnWait = Callable[[Request], Awaitable[None]]


@dataclass
class _Ticket:
    """The keys by which a retry joins the same request. Only the service ever gets them."""

    digest: str
    options: dict[str, Any]
    retry_key: str = field(default_factory=secrets.token_urlsafe)
    consume_key: str = field(default_factory=secrets.token_urlsafe)
    request: Request | None = None


def _is_over(request: Request) -> bool:
    """Whether a retry must ask afresh. A denial is not over until the model has heard it."""
    if request.consumed_at is not None:  # We consumed it, but the reply came too late.
        return times.now() >= request.consumed_at + CONSUME_WITHIN
    return request.status in ("expired", "cancelled") or request.voided == "lapsed"


class Holder(Gate):
    def __init__(self, transport: Transport) -> None:
        super().__init__(transport)
        self._parked: list[_Ticket] = []

    async def hold(
        self, digest: str, tool: str, arguments: Any, seconds: float, on_wait: OnWait, **options: Any
    ) -> Decision | Request:
        """The decision, or after `seconds` the request, which is kept for a retry with the same `digest`."""
        ticket = self._unpark(digest)
        fresh, ticket = ticket is None, ticket or _Ticket(digest, options)
        try:
            async with asyncio.timeout(seconds):
                request = await self._submit(ticket, tool, arguments)
                if not fresh and _is_over(request):
                    ticket = _Ticket(digest, options)
                    request = await self._submit(ticket, tool, arguments)
                wait = partial(self._wait, ticket, on_wait)
                settlement = await settle(self._transport.call, request, arguments, ticket.consume_key, wait)
                return Decision(*settlement, self._transport)
        except asyncio.CancelledError:
            await self._withdraw(retry_key=ticket.retry_key)
            raise
        except (TimeoutError, NodgateError) as error:
            # After an outage too, the card is still on someone's phone.
            if ticket.request:
                self._parked.append(ticket)
            if isinstance(error, NodgateError):
                raise
            if ticket.request:
                return ticket.request
            await self._withdraw(retry_key=ticket.retry_key)
            raise NodgateError("unavailable", "nodgate did not answer in time.") from None

    async def _wait(self, ticket: _Ticket, on_wait: OnWait, request_id: str) -> Request:
        await on_wait(cast(Request, ticket.request))
        return await self._renew(ticket, request_id, PROGRESS_SECONDS)

    async def keep_parked(self) -> None:
        """Keeps the requests that wait for a retry from being abandoned. Runs until cancelled."""
        while True:
            await asyncio.sleep(PROGRESS_SECONDS)
            horizon = times.now() - _KEPT_PAST_DEADLINE
            self._parked = [one for one in self._parked if one.request and one.request.deadline_at > horizon]
            await asyncio.gather(*map(self._keep, self._parked))

    async def _keep(self, ticket: _Ticket) -> None:
        if ticket.request and ticket.request.status == "pending":
            with contextlib.suppress(NodgateError):
                await self._renew(ticket, ticket.request.id)

    async def withdraw_parked(self) -> None:
        await asyncio.gather(*(self._withdraw(retry_key=ticket.retry_key) for ticket in self._parked))

    async def _renew(self, ticket: _Ticket, request_id: str, seconds: float = 0) -> Request:
        fields = {"id": request_id, "seconds": seconds, "lease": ABANDON_SECONDS}
        return await self._update(ticket, "wait", fields)

    async def _submit(self, ticket: _Ticket, tool: str, arguments: Any) -> Request:
        fields = given(
            tool=tool,
            arguments=arguments,
            retry_key=ticket.retry_key,
            consume_key=ticket.consume_key,
            lease=ABANDON_SECONDS,
            **ticket.options,
        )
        return await self._update(ticket, "submit", fields)

    async def _update(self, ticket: _Ticket, operation: str, fields: dict[str, Any]) -> Request:
        request = await self._transport.call(operation, Request, fields)
        ticket.request = await latest(self._transport.call, request)
        return ticket.request

    def _unpark(self, digest: str) -> _Ticket | None:
        if ticket := next((ticket for ticket in self._parked if ticket.digest == digest), None):
            self._parked.remove(ticket)
        return ticket
