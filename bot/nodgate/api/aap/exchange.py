"""What the protocol carries outside the body."""

from aiohttp import web

from nodgate.api.http import CONTEXT, actor_of
from nodgate.core.actor import Actor, Role
from nodgate.errors import NodgateError
from nodgate.protocol import wire
from nodgate.service.context import Context
from nodgate.service.operations import admit


async def caller(exchange: web.Request, role: Role) -> tuple[Context, Actor]:
    """The protocol keeps the two apart: whoever provisions makes no requests."""
    ctx, actor = exchange.app[CONTEXT], await actor_of(exchange)
    await admit(ctx, actor, (role,))
    return ctx, actor


def id_of(exchange: web.Request) -> str:
    return wire.parse(wire.Ref, {"id": exchange.match_info["id"]}).id


def key_of(exchange: web.Request) -> str:
    key = exchange.headers.get("Idempotency-Key", "")
    if not (0 < len(key) <= 256 and key.isprintable()):
        raise NodgateError(
            "invalid_request", "Send an Idempotency-Key header of up to 256 characters, such as a new UUID."
        )
    return key
