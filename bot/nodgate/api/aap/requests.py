"""`/v1/requests`."""

from functools import partial

from aiohttp import web

from nodgate.api.aap.exchange import caller, id_of, key_of
from nodgate.api.aap.resource import Poll, ReportedOutcome, ask_from, resource
from nodgate.api.http import json_response, read_body
from nodgate.core import times
from nodgate.core.actor import Actor
from nodgate.core.request import Detail
from nodgate.errors import NodgateError
from nodgate.protocol import wire
from nodgate.protocol.requests import Cancel, Consume, Report, Wait
from nodgate.service.context import Context
from nodgate.service.operations import perform
from nodgate.service.requests import ledger, submission

LONGEST_WAIT = 30


async def create(exchange: web.Request) -> web.Response:
    ctx, actor = await caller(exchange, "agent")
    ask = await read_body(exchange, partial(ask_from, key_of(exchange)))
    request, is_new = await submission.submit_or_join(ctx, actor, ask)
    return json_response(resource(request, ask), 201 if is_new else 200)


async def _call(exchange: web.Request) -> tuple[Context, Actor, Detail]:
    """Only a call is shown here, so that no client takes an answered question for an approval."""
    ctx, actor = await caller(exchange, "agent")
    call: Detail = await perform(ctx, actor, "get", wire.Ref(id_of(exchange)))
    if call.kind != "call":
        raise NodgateError("not_found", "No call has that ID.")
    return ctx, actor, call


async def get(exchange: web.Request) -> web.Response:
    ctx, actor, call = await _call(exchange)
    wait = wire.parse(Poll, {"wait": exchange.query.get("wait")}).wait
    if not wait or call.status != "pending":
        return json_response(resource(call, call))
    wanted = Wait(call.id, min(times.seconds(wait), LONGEST_WAIT))
    return json_response(resource(await perform(ctx, actor, "wait", wanted), call))


async def cancel(exchange: web.Request) -> web.Response:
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


async def consume(exchange: web.Request) -> web.Response:
    ctx, actor = await caller(exchange, "agent")
    return await _on_call(exchange, ctx, actor, "consume", Consume(id_of(exchange), key_of(exchange)))


async def outcome(exchange: web.Request) -> web.Response:
    ctx, actor = await caller(exchange, "agent")
    sent = await read_body(exchange, partial(wire.parse, ReportedOutcome))
    return await _on_call(exchange, ctx, actor, "report", Report(id_of(exchange), sent.status, sent.note))
