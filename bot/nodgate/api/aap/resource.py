"""The protocol's bodies, to ours and back. Its clients refuse a null, and compare the echo exactly."""

import logging
from collections.abc import Collection
from typing import Annotated, Any

from msgspec import UNSET, Meta, UnsetType

from nodgate.config.fields import origin_of
from nodgate.core.request import Detail, Request, refusal
from nodgate.core.request_fields import Outcome
from nodgate.core.times import iso
from nodgate.delivery.webhooks import signing_key
from nodgate.errors import NodgateError
from nodgate.protocol import wire
from nodgate.protocol.requests import Ask

log = logging.getLogger(__name__)

Duration = Annotated[str, Meta(pattern=r"^[1-9][0-9]{0,6}[smh]$")]

# What `context` may carry that has a meaning here. The rest is only shown.
_UNDERSTOOD = ("session_id", "cwd", "context_summary", "confidence", "risk_level", "on_behalf_of")


class Submission(wire.Input, frozen=True):
    tool: wire.Name
    arguments: dict[str, Any]
    timeout: Duration
    server: wire.Name | None = None
    agent_reasoning: str | None = None
    context: dict[str, Any] | None = None


class Poll(wire.Input, frozen=True):
    wait: Duration | None = None


class ReportedOutcome(wire.Input, frozen=True):
    status: Outcome
    note: wire.Note | None = None


class Delivery(wire.Input, frozen=True):
    type: str
    url: wire.Path
    registration_id: wire.Name
    signing_secret: wire.Name


class Instance(wire.Input, frozen=True):
    instance_name: wire.Name | None = None
    delivery: Delivery | UnsetType | None = UNSET


def instance_from(origins: Collection[str], body: object) -> Instance:
    delivery = body.get("delivery") if isinstance(body, dict) else None
    if isinstance(delivery, dict) and delivery.get("type") != "webhook":
        raise NodgateError("unsupported_delivery_type", 'The only `delivery.type` is "webhook".')
    if delivery is not None and not origins:
        raise _unlisted("anywhere")
    fields = wire.parse(Instance, body)
    if isinstance(fields.delivery, Delivery):
        _check_webhook(origins, fields.delivery)
    return fields


def _check_webhook(origins: Collection[str], delivery: Delivery) -> None:
    try:
        origin = origin_of(delivery.url)
    except ValueError as fault:
        raise NodgateError("invalid_request", f"`delivery.url` {fault}.") from None
    if origin not in origins:
        raise _unlisted(f"to {origin}")
    try:
        signing_key(delivery.signing_secret)
    except ValueError:
        raise NodgateError(
            "invalid_request", "`delivery.signing_secret` must be whsec_ and 24 to 64 bytes in base64."
        ) from None


def _unlisted(where: str) -> NodgateError:
    text = f"No webhook may be sent {where}. Add the receiver to server.webhook_origins, and restart."
    log.warning("%s", text)  # The protocol's SDK shows only the code.
    return NodgateError("unsupported_delivery_type", text)


def ask_from(key: str, body: object) -> Ask:
    sent = wire.parse(Submission, body)
    rest = dict(sent.context or {})
    understood = {name: rest.pop(name) for name in _UNDERSTOOD if name in rest}
    claims = {name: value for name, value in understood.items() if value != ""}
    if type(claims.get("session_id")) is int:
        claims["session_id"] = str(claims["session_id"])
    echo = wire.given(
        tool=sent.tool,
        server=sent.server,
        timeout=sent.timeout,
        context=None if sent.context is None else understood,
    )
    fields = {
        "tool": f"{sent.server}.{sent.tool}" if sent.server else sent.tool,
        "arguments": sent.arguments,
        "reason": sent.agent_reasoning,
        "context": rest or None,
        "timeout": sent.timeout,
        "key": key,
        "echo": echo,
    }
    return wire.parse(Ask, fields | claims)


def resource(request: Request, sent: Ask | Detail) -> dict[str, Any]:
    # A call that came through another interface has no echo.
    window = max(1, (request.deadline_at - request.created_at) // 1000)
    echo = sent.echo or {"tool": request.tool, "timeout": f"{window}s"}
    if isinstance(sent, Detail) and sent.pruned:
        echo["context"] = {"pruned": True}  # The protocol has no other place for it.
    return wire.given(
        id=request.id,
        tool=echo["tool"],
        server=echo.get("server"),
        arguments=sent.arguments,
        timeout=echo["timeout"],
        agent_reasoning=sent.reason,
        context=(sent.context or {}) | echo["context"] if "context" in echo else sent.context,
        status=request.status,
        created_at=iso(request.created_at),
        deadline_at=iso(request.deadline_at),
        decision=_decision(request),
        consumption=_consumption(request),
    )


def _decision(request: Request) -> dict[str, Any] | None:
    if request.decided_at is None:
        return None
    # A note is the only way to tell the model that it was no person who said no, and why.
    unexplained = request.status == "denied" and not request.approver
    return wire.given(
        status=request.status,
        decided_at=iso(request.decided_at),
        note=refusal(request) if unexplained else request.note or None,
        expires_at=request.expires_at and iso(request.expires_at),
    )


def _consumption(request: Request) -> dict[str, Any] | None:
    if request.consumed_at is None:
        return None
    outcome = request.reported_at and wire.given(
        status=request.outcome, note=request.outcome_note, reported_at=iso(request.reported_at)
    )
    return wire.given(consumed_at=iso(request.consumed_at), outcome=outcome)
