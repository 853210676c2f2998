"""The answer to a host before a call, or at a prompt."""

from typing import Any

from nodgate.api.hooks import guards, questions, turns
from nodgate.api.hooks.dialects import Allow, Deny, Opinion, changed_by
from nodgate.api.hooks.exchange import Exchange
from nodgate.core.request import Request, call_digest, refusal
from nodgate.protocol import wire
from nodgate.protocol.hosts import PROBE_REPLY, PROBE_TOOL
from nodgate.protocol.requests import Ask
from nodgate.protocol.settlement import settle
from nodgate.service.accounts import tokens
from nodgate.service.requests import hook_calls

_YES = ("person", "grant", "rule", "level")
_NOBODY_SAID_NO = ("timeout", "unreachable", "abandoned", "agent", "lapsed")


async def decide(exchange: Exchange) -> Opinion | None:
    event = exchange.event
    if event.tool == PROBE_TOOL:
        await tokens.require_valid(exchange.ctx, exchange.actor)
        return Deny(PROBE_REPLY)
    if event.review_only:
        return Deny(refusal(denied)) if (denied := await _denial(exchange)) else None
    # Forwarding adds no question that the host would not have asked, and it asks none about a skill's lines.
    if event.moment == "skill" and exchange.options.forward and not await _denial(exchange):
        return None
    if not exchange.options.again:
        await turns.working(exchange)
    result = await (questions.ask if await questions.applies(exchange) else _call)(exchange)
    if not isinstance(result, Request):
        return result
    if exchange.forwarded and (result.voided or result.cause) in _NOBODY_SAID_NO:
        return None
    return Deny(refusal(result))


def _file_fields(exchange: Exchange) -> dict[str, Any]:
    return {"view": exchange.options.view, "seen": exchange.file_facts}


def _ask(exchange: Exchange) -> dict[str, Any]:
    event = exchange.event
    return {
        "tool": event.tool,
        "arguments": event.arguments,
        "reason": event.reason,
        "cwd": event.cwd,
        "project": event.project,
        "lifts": next(iter(guards.lifted(event)), None),
        **_file_fields(exchange),
    }


async def _denial(exchange: Exchange) -> Request | None:
    await tokens.require_valid(exchange.ctx, exchange.actor)
    return await hook_calls.denial(exchange.ctx, exchange.actor, wire.parse(Ask, _ask(exchange)))


async def _still_waiting(exchange: Exchange) -> Request | None:
    """A call is judged once, however long its hook waits."""
    event = exchange.event
    if exchange.options.again and (request := await exchange.opened()):
        digest = call_digest(exchange.actor.name, event.tool, event.arguments, event.cwd)
        return request if request.status == "pending" and request.digest == digest else None
    return None


async def _call(exchange: Exchange) -> Allow | Request | None:
    """Gives the request if it may not run."""
    event, key = exchange.event, exchange.options.key
    request = await _still_waiting(exchange) or await exchange.open(
        "submit",
        **_ask(exchange),
        timeout=exchange.options.wait,
        accept_edits=event.moment in event.host.edits,
        consume_key=key,
    )
    status, _, arguments, request = await settle(
        exchange.perform, request, event.arguments, key, exchange.ended, **_file_fields(exchange)
    )
    if status != "approved":
        return request
    if request.cause != "person" and guards.host_must_judge(event):
        return None
    if request.cause not in _YES:
        return None
    if request.replaces:
        editor = (await exchange.perform("wait", Request, {"id": request.replaces, "seconds": 0})).approver
        return Allow(arguments, changed_by(editor, arguments))
    return Allow(arguments if questions.is_interactive(event) else None)
