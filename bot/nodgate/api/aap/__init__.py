"""`/v1`: the Agent Approval Protocol.

Its provisioner is our operator, and its instance is our agent.
"""

from functools import partial

from aiohttp import web
from msgspec import UNSET

from nodgate.api.aap.resource import (
    Delivery,
    Instance,
    Poll,
    ReportedOutcome,
    ask_from,
    instance_from,
    resource,
)
from nodgate.api.http import CONTEXT, actor_of, json_response, read_body, token_of
from nodgate.core import ids, times
from nodgate.core.actor import Actor, Role
from nodgate.core.request import Detail
from nodgate.delivery import webhooks
from nodgate.errors import NodgateError
from nodgate.protocol import wire
from nodgate.protocol.requests import Cancel, Consume, Report, Wait
from nodgate.service.accounts import instances
from nodgate.service.context import Context
from nodgate.service.operations import admit, perform
from nodgate.service.outbox.webhooks import Webhook
from nodgate.service.requests import ledger, submission
from nodgate.text import jsonvalue

LONGEST_WAIT = 30

routes = web.RouteTableDef()


async def _caller(exchange: web.Request, role: Role) -> tuple[Context, Actor]:
    """Each route takes one role, since in the protocol whoever provisions makes no requests."""
    ctx, actor = exchange.app[CONTEXT], await actor_of(exchange)
    await admit(ctx, actor, (role,))
    return ctx, actor


def _id_of(exchange: web.Request) -> str:
    return wire.parse(wire.Ref, {"id": exchange.match_info["id"]}).id


def _key_of(exchange: web.Request) -> str:
    key = exchange.headers.get("Idempotency-Key", "")
    if not (0 < len(key) <= 256 and key.isprintable()):
        raise NodgateError(
            "invalid_request", "Send an Idempotency-Key header of up to 256 characters, such as a new UUID."
        )
    return key


@routes.post("/v1/requests")
async def _submit(exchange: web.Request) -> web.Response:
    ctx, actor = await _caller(exchange, "agent")
    ask = await read_body(exchange, partial(ask_from, _key_of(exchange)))
    request, is_new = await submission.submit_or_join(ctx, actor, ask)
    return json_response(resource(request, ask), 201 if is_new else 200)


async def _call(exchange: web.Request) -> tuple[Context, Actor, Detail]:
    """Only a call is shown here, so that no client takes an answered question for an approval."""
    ctx, actor = await _caller(exchange, "agent")
    call: Detail = await perform(ctx, actor, "get", wire.Ref(_id_of(exchange)))
    if call.kind != "call":
        raise NodgateError("not_found", "No call has that ID.")
    return ctx, actor, call


@routes.get("/v1/requests/{id}", allow_head=False)
async def _get(exchange: web.Request) -> web.Response:
    ctx, actor, call = await _call(exchange)
    wait = wire.parse(Poll, {"wait": exchange.query.get("wait")}).wait
    if not wait or call.status != "pending":
        return json_response(resource(call, call))
    wanted = Wait(call.id, min(times.seconds(wait), LONGEST_WAIT))
    return json_response(resource(await perform(ctx, actor, "wait", wanted), call))


@routes.delete("/v1/requests/{id}")
async def _cancel(exchange: web.Request) -> web.Response:
    ctx, actor, call = await _call(exchange)
    return json_response(resource(await perform(ctx, actor, "cancel", Cancel(call.id)), call))


async def _on_call(
    exchange: web.Request, ctx: Context, actor: Actor, operation: str, wanted: wire.Ref
) -> web.Response:
    """The hot path. Only a call can be consumed, so the kind is checked only after a refusal."""
    try:
        request = await perform(ctx, actor, operation, wanted)
    except NodgateError:
        await _call(exchange)
        raise
    return json_response(resource(request, await ledger.read_detail(ctx.db, request)))


@routes.post("/v1/requests/{id}/consume")
async def _consume(exchange: web.Request) -> web.Response:
    ctx, actor = await _caller(exchange, "agent")
    return await _on_call(exchange, ctx, actor, "consume", Consume(_id_of(exchange), _key_of(exchange)))


@routes.post("/v1/requests/{id}/outcome")
async def _report(exchange: web.Request) -> web.Response:
    ctx, actor = await _caller(exchange, "agent")
    sent = await read_body(exchange, partial(wire.parse, ReportedOutcome))
    return await _on_call(exchange, ctx, actor, "report", Report(_id_of(exchange), sent.status, sent.note))


async def _instance_change(
    exchange: web.Request, ctx: Context, actor: Actor, instance_id: str, *, is_new: bool
) -> instances.Change:
    """What the body asks for. A new webhook's receiver has answered its challenge."""
    fields = await read_body(exchange, partial(instance_from, ctx.settings.server.webhook_origins))
    sent = fields.delivery
    change = instances.Change(
        _key_of(exchange),
        fields.instance_name,
        None if sent is UNSET else jsonvalue.digest(sent),
        Webhook(sent.url, sent.signing_secret) if isinstance(sent, Delivery) else None,
    )
    if not is_new and fields == Instance():
        raise NodgateError("invalid_request", "Give the new `instance_name` or `delivery`.")
    known_id = None if is_new else instance_id
    if sent and change.webhook and not await ctx.write(instances.is_replay, actor, known_id, change):
        await webhooks.verify(ctx, change.webhook, sent.registration_id, instance_id)
    return change


@routes.post("/v1/instances")
async def _provision(exchange: web.Request) -> web.Response:
    ctx, actor = await _caller(exchange, "operator")
    instance_id = ids.new_id(ctx.db.now())
    change = await _instance_change(exchange, ctx, actor, instance_id, is_new=True)
    made, is_new = await ctx.write(instances.provision, actor, instance_id, change, token_of(exchange))
    reply = {"instance": {"id": made.id, "name": made.name}, "credential": {"token": made.token}}
    return json_response(reply, 201 if is_new else 200)


@routes.get("/v1/instances/{id}", allow_head=False)
async def _get_instance(exchange: web.Request) -> web.Response:
    ctx, actor = await _caller(exchange, "operator")
    agent = await ctx.write(instances.get, actor, _id_of(exchange))
    return json_response({"id": agent.id, "name": agent.name})


@routes.patch("/v1/instances/{id}")
async def _update_instance(exchange: web.Request) -> web.Response:
    ctx, actor = await _caller(exchange, "operator")
    instance_id = _id_of(exchange).lower()
    change = await _instance_change(exchange, ctx, actor, instance_id, is_new=False)
    name = await ctx.write(instances.update, actor, instance_id, change)
    return json_response({"id": instance_id, "name": name})


@routes.delete("/v1/instances/{id}")
async def _delete_instance(exchange: web.Request) -> web.Response:
    ctx, actor = await _caller(exchange, "operator")
    await ctx.write(instances.delete, actor, _id_of(exchange))
    return web.Response(status=204)
