"""The OpenAPI document of `/api`, made from the table of operations."""

import inspect
from functools import cache
from typing import Any

import msgspec
from aiohttp import web

from nodgate.api.http import Failure, json_response
from nodgate.service.operations import OPERATIONS


def _json(schema: dict[str, Any], description: str) -> dict[str, Any]:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


@cache
def document() -> dict[str, Any]:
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


async def _serve(request: web.Request) -> web.Response:
    """Needs no token, since it is the same for every service."""
    return json_response(document())


def routes() -> list[web.RouteDef]:
    return [web.get("/api/openapi.json", _serve)]
