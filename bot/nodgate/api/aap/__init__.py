"""`/v1`: the Agent Approval Protocol, in synchronous mode."""

from aiohttp import web

from nodgate.api.aap import instances, requests


def routes() -> list[web.RouteDef]:
    return [
        web.post("/v1/requests", requests.create),
        web.get("/v1/requests/{id}", requests.get, allow_head=False),
        web.delete("/v1/requests/{id}", requests.cancel),
        web.post("/v1/requests/{id}/consume", requests.consume),
        web.post("/v1/requests/{id}/outcome", requests.outcome),
        web.post("/v1/instances", instances.create),
        web.get("/v1/instances/{id}", instances.get, allow_head=False),
        web.patch("/v1/instances/{id}", instances.update),
        web.delete("/v1/instances/{id}", instances.delete),
    ]
