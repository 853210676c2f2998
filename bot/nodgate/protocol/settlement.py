"""What every caller does once it has submitted: wait, follow an approver's edits, and consume."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple

from nodgate.core.request import Detail, Request
from nodgate.core.request_fields import Status
from nodgate.errors import NodgateError

Perform = Callable[[str, Any, Mapping[str, Any]], Awaitable[Any]]
"""Takes an operation's name, the type of its result, and its fields."""


class Settlement(NamedTuple):
    status: Status
    """`approved` only if this caller has consumed the approval."""
    cause: str | None
    arguments: dict[str, Any]
    request: Request


async def latest(perform: Perform, request: Request) -> Request:
    """An edit replaces a request with a new one, which may be edited in turn."""
    while request.replaced_by:
        request = await perform("wait", Request, {"id": request.replaced_by, "seconds": 0})
    return request


async def settle(
    perform: Perform,
    request: Request,
    arguments: dict[str, Any],
    consume_key: str,
    wait: Callable[[str], Awaitable[Request]],
    **consume_fields: object,
) -> Settlement:
    """`wait` takes a request's ID, and is called again for as long as the request is pending."""
    while (request := await latest(perform, request)).status == "pending":
        waiting = wait(request.id)
        del request  # Thousands may wait here for hours.
        request = await waiting
    if request.replaces:
        arguments = (await perform("get", Detail, {"id": request.id})).arguments
    if request.status == "approved" and request.consume_key != consume_key:
        try:
            request = await perform(
                "consume", Request, {"id": request.id, "key": consume_key, **consume_fields}
            )
        except NodgateError as refusal:
            if refusal.code not in ("already_consumed", "approval_expired"):
                raise
            request = await perform("wait", Request, {"id": request.id, "seconds": 0})
            cause = request.voided or refusal.code
            return Settlement("expired" if cause == "lapsed" else "denied", cause, arguments, request)
    return Settlement(request.status, request.cause, arguments, request)
