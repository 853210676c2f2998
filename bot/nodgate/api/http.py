"""What every HTTP interface shares: the token, the body, and the shape of an error."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import TypeVar

from aiohttp import web
from msgspec import Struct

from nodgate.core import ids, times
from nodgate.core.actor import Actor
from nodgate.errors import FileFactsNeeded, NodgateError
from nodgate.service.accounts import tokens
from nodgate.service.context import Context, unauthenticated
from nodgate.text import jsonvalue

log = logging.getLogger(__name__)

T = TypeVar("T")
Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

CONTEXT = web.AppKey("context", Context)

_ERROR_TYPES = {
    401: "authentication",
    403: "authorization",
    404: "not_found",
    409: "conflict",
    429: "rate_limit",
    500: "internal",
    503: "dependency",
}


class Fault(Struct, omit_defaults=True):
    """`code` is stable. `request_id` names the exchange, as the X-Request-ID header does."""

    type: str
    code: str
    message: str
    request_id: str
    questions: dict[str, list[str]] | None = None
    """With `look_first`."""


class Failure(Struct):
    error: Fault


def token_of(request: web.Request) -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise unauthenticated()
    return token.strip()


async def actor_of(request: web.Request) -> Actor:
    return await tokens.authenticate(request.app[CONTEXT], token_of(request))


async def read_body(request: web.Request, parse: Callable[[object], T], start: int = 0) -> T:
    """The body as JSON, through `parse`. No body is an empty object."""
    if (request.content_length or 0) > jsonvalue.MAX_BYTES:
        raise jsonvalue.too_large()
    try:
        body = await request.read()
    except web.HTTPRequestEntityTooLarge:
        raise jsonvalue.too_large() from None
    except (web.RequestPayloadError, ConnectionError):
        raise NodgateError("invalid_request", "The body was cut short, or is wrongly encoded.") from None

    def work() -> T:
        return parse(jsonvalue.loads(body[start:] or b"{}"))

    return await asyncio.to_thread(work) if len(body) > jsonvalue.HEAVY_BYTES else work()


def json_response(value: object, status: int = 200) -> web.Response:
    return web.Response(body=jsonvalue.encode(value), status=status, content_type="application/json")


def _error_response(error: Exception, exchange_id: str) -> web.Response:
    headers = {}
    if isinstance(error, web.HTTPNotFound):
        error = NodgateError("not_found", "There is no such route.")
    elif isinstance(error, web.HTTPMethodNotAllowed):
        headers["Allow"] = ", ".join(sorted(error.allowed_methods))
        error = NodgateError("method_not_allowed", f"This route takes {headers['Allow']}.")
    elif isinstance(error, web.HTTPException):
        raise error
    elif not isinstance(error, NodgateError):
        log.error("Exchange %s failed.", exchange_id, exc_info=error)
        error = NodgateError("internal", "nodgate failed. Its log has the cause.")
    status, message = error.http_status, error.message.encode(errors="replace").decode()
    fault = Fault(_ERROR_TYPES.get(status, "invalid_request"), error.code, message, exchange_id)
    fault.questions = error.questions if isinstance(error, FileFactsNeeded) else None
    response = json_response(Failure(fault), status)
    response.headers.update({"WWW-Authenticate": "Bearer"} if status == 401 else headers)
    return response


@web.middleware
async def errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    exchange_id = ids.new_id(times.now())
    try:
        response = await handler(request)
    except Exception as error:
        response = _error_response(error, exchange_id)
    if not response.prepared:
        response.headers["X-Request-ID"] = exchange_id
    return response
