"""`/api`: a route for each operation of the service, and their OpenAPI document."""

import inspect
from functools import cache, partial
from typing import Any

import msgspec
from aiohttp import web

from nodgate.api.http import CONTEXT, Failure, Handler, actor_of, json_response, read_body
from nodgate.protocol import wire
from nodgate.service.operations import OPERATIONS, Operation, admit, perform


def _handler(name: str, operation: Operation) -> Handler:
    parse = partial(wire.parse, operation.takes)

    async def handle(request: web.Request) -> web.Response:
        ctx, actor = request.app[CONTEXT], await actor_of(request)
        await admit(ctx, actor, operation.roles)
        return json_response(await perform(ctx, actor, name, await read_body(request, parse)))

    return handle


@cache
def routes() -> list[web.RouteDef]:
    """Only an idempotent operation also takes PUT, with which a client repeats it after a lost reply."""
    return [
        web.route(method, f"/api/{name}", _handler(name, operation))
        for name, operation in OPERATIONS.items()
        for method in (("POST", "PUT") if operation.idempotent else ("POST",))
    ]


def _json(schema: dict[str, Any], description: str) -> dict[str, Any]:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


@cache
def _document() -> dict[str, Any]:
    from importlib.metadata import version  # Slow to import.

    models = [model for operation in OPERATIONS.values() for model in (operation.takes, operation.gives)]
    (failure, *schemas), components = msgspec.json.schema_components(
        [Failure, *models], ref_template="#/components/schemas/{name}"
    )
    paths = {}
    for (name, operation), takes, gives in zip(OPERATIONS.items(), schemas[::2], schemas[1::2], strict=True):
        paths[f"/api/{name}"] = {
            "post": {
                "operationId": name,
                "summary": (inspect.getdoc(operation.function) or name).partition("\n")[0],
                "description": f"Takes the token of an {' or '.join(operation.roles)}.",
                "x-roles": operation.roles,
                "requestBody": _json(takes, "No body is the same as {}."),
                "responses": {"200": _json(gives, "Done."), "default": _json(failure, "Refused or failed.")},
            }
        }
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "nodgate",
            "version": version("nodgate"),
            "description": "Times are milliseconds since 1970. A field at its default may be left out.",
        },
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


async def openapi(request: web.Request) -> web.Response:
    """Needs no token, since it is the same for every service."""
    return json_response(_document())
