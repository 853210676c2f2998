"""Opens a request of any kind."""

import os
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from nodgate.core import ids, lifecycle
from nodgate.core.actor import Actor
from nodgate.core.request import Request, call_digest
from nodgate.core.request_fields import Kind, Risk
from nodgate.core.track_record import Agent
from nodgate.errors import refused
from nodgate.service.context import Context
from nodgate.service.outbox import routing
from nodgate.service.requests import ledger, on_call
from nodgate.service.sessions import presence
from nodgate.service.trust import controls
from nodgate.store.transaction import Tx
from nodgate.text import jsonvalue


class Content(Struct, frozen=True, gc=False):
    """What never changes in a request, ready to be stored."""

    tool: str
    arguments: str
    context: str
    digest: str


def content(
    agent_id: str, tool: str, arguments: object, cwd: str | None = None, **context: object
) -> Content:
    return Content(
        tool,
        jsonvalue.dumps(arguments),
        jsonvalue.dumps({name: value for name, value in context.items() if value is not None}),
        call_digest(agent_id, tool, arguments, cwd),
    )


def draft(
    tx: Tx, agent: Agent, what: Content, kind: Kind, risk: Risk, timeout: int, **fields: Any
) -> Request:
    return Request(
        id=ids.new_id(tx.now),
        kind=kind,
        agent_id=agent.id,
        agent=agent.name,
        tool=what.tool,
        digest=what.digest,
        salt=os.urandom(12).hex(),
        size=len(what.arguments) + len(what.context),
        risk_level=risk,
        created_at=tx.now,
        deadline_at=tx.now + timeout,
        status="pending",
        **fields,
    )


def ask_people(
    tx: Tx,
    ctx: Context,
    actor: Actor,
    request: Request,
    what: Content,
    key: str | None = None,
    *,
    delay: float = 0,
    abandon_after: float | None = None,
) -> Request:
    settings = ctx.settings
    if actor.role == "agent" or request.agent_id == actor.name:
        _require_room(tx, ctx, request.agent_id)
    if delay and presence.load(tx).is_away(request.agent_id):
        delay = 0
    lead = int(settings.approval.remind_before * 1000)
    carded = routing.has_channels(settings)
    reminds = carded and 0 < 3 * lead <= request.deadline_at - tx.now
    request = replace(
        request,
        code=ledger.unused_code(tx),
        carded=carded,
        show_at=tx.now + int(delay * 1000) if delay else None,
        abandon_at=tx.now + int(abandon_after * 1000) if abandon_after else None,
        remind_at=request.deadline_at - lead if reminds else None,
        approves_on_timeout=request.approves_on_timeout and on_call.may_be_heard(tx, settings, request),
    )
    if controls.load(tx).stopped and request.kind != "control":  # It may be the request to resume.
        request = lifecycle.decide(request, "denied", "stopped", tx.now, carded=False)
    elif request.quorums and routing.unreachable(tx, settings, request):
        request = lifecycle.decide(request, "denied", "unreachable", tx.now, carded=False)
    ledger.insert(tx, actor, request, key, what.arguments, what.context)
    request = on_call.review(tx, settings, request)
    routing.post_cards(tx, settings, request)
    return request


def _require_room(tx: Tx, ctx: Context, agent_id: str) -> None:
    limit = ctx.settings.server.max_pending
    count = "SELECT COUNT(*) FROM requests WHERE agent_id = :agent AND status = 'pending'"
    # Counted once in a transaction. Decisions in it only make this too high, so a refusal counts again.
    waiting = tx.loaded.get(("pending", agent_id), limit)
    if waiting >= limit:
        waiting = tx.value(count, agent=agent_id)
    if waiting >= limit:
        raise refused(
            "too_many_pending",
            "This agent has {limit} requests waiting. Wait for answers, or raise server.max_pending.",
            limit=limit,
        )
    tx.loaded["pending", agent_id] = waiting + 1
