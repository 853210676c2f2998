"""`/hooks/HOST`: takes a coding agent's hook event as it is, and answers in that host's dialect."""

from functools import partial

import msgspec
from aiohttp import web

from nodgate import disk
from nodgate.api.hooks import decisions, follow_ups, stops, turns
from nodgate.api.hooks.dialects import DIALECTS, Json
from nodgate.api.hooks.events import HookOptions, read_event
from nodgate.api.hooks.exchange import Exchange, StillWaiting
from nodgate.api.http import CONTEXT, actor_of, read_body
from nodgate.errors import FileFactsNeeded, NodgateError
from nodgate.protocol.hosts import HOSTS
from nodgate.service.operations import AGENT, admit
from nodgate.service.sessions import registry
from nodgate.text import jsonvalue

_NOTED = {
    "typed": turns.typed,
    "blocked": turns.blocked,
    "failed": turns.failed,
    "interrupted": turns.interrupted,
    "ended": turns.ended,
}


def _reply(answer: object, status: int = 200) -> web.Response:
    """The header tells the hook that the answer is ours and complete."""
    body = answer if isinstance(answer, bytes) else jsonvalue.encode(answer) if answer else b""
    kind = "application/octet-stream" if body is answer else "application/json"
    headers = {"Nodgate-Answer": str(len(body))}
    return web.Response(body=body, status=status, content_type=kind, headers=headers)


async def _handle(request: web.Request) -> web.Response:
    ctx, actor, name = request.app[CONTEXT], await actor_of(request), request.match_info["host"]
    await admit(ctx, actor, AGENT)
    try:
        options = msgspec.convert(dict(request.query), HookOptions, strict=False)
    except msgspec.ValidationError as error:
        raise NodgateError("invalid_request", f"The hook's options are wrong: {error}.") from None
    event = await read_body(request, partial(read_event, HOSTS[name], options), options.seen)
    try:
        file_facts = disk.unpack((await request.read())[: options.seen])
    except ValueError:
        raise NodgateError("invalid_request", "The hook's file facts are malformed.") from None
    session = await registry.read(ctx, actor, event.session_id)
    try:
        return _reply(await _answer(Exchange(ctx, actor, options, event, file_facts, session), name))
    except StillWaiting:
        return _reply(None, 202)
    except FileFactsNeeded as check:
        return _reply(disk.pack(check.questions), check.http_status)


async def _answer(exchange: Exchange, host: str) -> Json | None:
    event = exchange.event
    if event.moment in ("before", "skill", "prompt"):
        opinion = await decisions.decide(exchange)
        return DIALECTS[host](event, opinion) if opinion else None
    if event.moment == "after":
        note = await follow_ups.follow_up(exchange)
        return (
            {"hookSpecificOutput": {"hookEventName": event.name, "additionalContext": note}} if note else None
        )
    if event.subagent:  # Its turns are not the session's.
        return None
    if event.moment == "stopped":
        instruction = await stops.stopped(exchange)
        return {"decision": "block", "reason": instruction} if instruction else None
    await _NOTED[event.moment](exchange)
    return None


def routes() -> list[web.RouteDef]:
    return [web.post(f"/hooks/{{host:{'|'.join(HOSTS)}}}", _handle)]
