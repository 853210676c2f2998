"""`/api`: a route for each operation of the service."""

from functools import partial

from aiohttp import web

from nodgate.api.http import CONTEXT, Handler, actor_of, json_response, read_body
from nodgate.protocol import wire
from nodgate.service.operations import OPERATIONS, Operation, admit, perform


def _handler(name: str, operation: Operation) -> Handler:
    parse = partial(wire.parse, operation.takes)

    async def handle(request: web.Request) -> web.Response:
        ctx, actor = request.app[CONTEXT], await actor_of(request)
        await admit(ctx, actor, operation.roles)
        return json_response(await perform(ctx, actor, name, await read_body(request, parse)))

    return handle


def routes() -> list[web.RouteDef]:
    """Only an idempotent operation also takes PUT, with which a client repeats it after a lost reply."""
    return [
        web.route(method, f"/api/{name}", _handler(name, operation))
        for name, operation in OPERATIONS.items()
        for method in (("POST", "PUT") if operation.idempotent else ("POST",))
    ]
