"""`/v1/instances`. The provisioner is the operator, and an instance is an agent."""

from typing import Any

from aiohttp import web
from msgspec import UNSET

from nodgate.api.aap.exchange import caller, id_of, key_of
from nodgate.api.http import json_response, read_body, token_of
from nodgate.errors import NodgateError
from nodgate.protocol import wire
from nodgate.service.accounts import instances


class Fields(wire.Input, frozen=True):
    instance_name: wire.Name | None = None
    delivery: Any = UNSET


def _fields(body: object) -> Fields:
    fields = wire.parse(Fields, body)
    if fields.delivery not in (UNSET, None):
        raise NodgateError(
            "unsupported_delivery_type", "nodgate sends no webhooks. Leave out `delivery`, and poll."
        )
    return fields


async def create(exchange: web.Request) -> web.Response:
    ctx, actor = await caller(exchange, "operator")
    name = (await read_body(exchange, _fields)).instance_name
    made, is_new = await ctx.write(instances.provision, actor, key_of(exchange), name, token_of(exchange))
    reply = {"instance": {"id": made.id, "name": made.name}, "credential": {"token": made.token}}
    return json_response(reply, 201 if is_new else 200)


async def get(exchange: web.Request) -> web.Response:
    ctx, actor = await caller(exchange, "operator")
    agent = await ctx.write(instances.get, actor, id_of(exchange))
    return json_response({"id": agent.id, "name": agent.name})


async def update(exchange: web.Request) -> web.Response:
    ctx, actor = await caller(exchange, "operator")
    if (fields := await read_body(exchange, _fields)) == Fields():
        raise NodgateError("invalid_request", "Give the new `instance_name`.")
    instance_id = id_of(exchange).lower()
    name = await ctx.write(instances.update, actor, instance_id, key_of(exchange), fields.instance_name)
    return json_response({"id": instance_id, "name": name})


async def delete(exchange: web.Request) -> web.Response:
    ctx, actor = await caller(exchange, "operator")
    await ctx.write(instances.delete, actor, id_of(exchange))
    return web.Response(status=204)
