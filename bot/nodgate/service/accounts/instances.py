"""Agents as the Agent Approval Protocol manages them: by ID, under names that need not be unique."""

import secrets
from typing import NamedTuple

from msgspec import Struct

from nodgate.core import ids
from nodgate.core.actor import OPERATOR, Actor
from nodgate.core.track_record import Agent
from nodgate.errors import NodgateError
from nodgate.protocol.accounts import Credential, Named
from nodgate.service.accounts import agents, tokens
from nodgate.service.context import Context
from nodgate.service.outbox import webhooks
from nodgate.service.trust import loosening
from nodgate.store.records import Record
from nodgate.store.transaction import Tx
from nodgate.text import jsonvalue

KEYS_KEPT = 30 * 24 * 3600_000


class _Result(Struct, omit_defaults=True):
    """What an idempotency key was used for. Only provisioning has an ID and a salt."""

    asked: str | None
    name: str
    id: str = ""
    salt: str = ""
    delivery: str | None = None


class Change(NamedTuple):
    key: str
    name: str | None
    delivery: str | None
    """A digest of it, if it was given. Without a `webhook` it was null, which removes one."""
    webhook: webhooks.Webhook | None


_RESULT = Record("instance", _Result)


def _load(tx: Tx, instance_id: str, *, or_removed: bool = False) -> Agent:
    agent = agents.load(tx, instance_id.lower())
    if agent.id == OPERATOR.name or (agent.removed and not or_removed):
        raise NodgateError("not_found", "No instance has that ID.")
    return agent


def _scope(actor: Actor, instance_id: str | None, key: str) -> str:
    operation = ["update", instance_id] if instance_id else ["provision"]
    return jsonvalue.digest([actor.token_hash, *operation, key])


def _earlier(tx: Tx, scope: str, change: Change) -> _Result | None:
    earlier = _RESULT.get(tx, scope)
    if earlier and (earlier.asked, earlier.delivery) != (change.name, change.delivery):
        field = "delivery" if earlier.asked == change.name else "instance_name"
        raise NodgateError(
            "idempotency_conflict", f"That key was used with another `{field}`. Use a new key."
        )
    return earlier


def is_replay(tx: Tx, ctx: Context, actor: Actor, instance_id: str | None, change: Change) -> bool:
    """Of an update, or with no ID of provisioning. Its receiver is then not verified again."""
    scope = _scope(actor, instance_id and _load(tx, instance_id).id, change.key)
    return _earlier(tx, scope, change) is not None


def provision(
    tx: Tx, ctx: Context, actor: Actor, new_id: str, change: Change, provisioner_token: str
) -> tuple[Credential, bool]:
    """The credential, and whether it is new."""
    scope = _scope(actor, None, change.key)
    if earlier := _earlier(tx, scope, change):
        if agents.load(tx, earlier.id).removed:
            raise NodgateError("instance_deleted", "That key's instance was deleted. Use a new key.")
        token = tokens.derived(provisioner_token, earlier.salt)
        return Credential(earlier.id, earlier.name, token), False
    loosening.require_permit(tx, ctx, actor, change.name or "instance")
    agent = agents.create(tx, actor, change.name or f"instance-{ids.new_code()}", new_id)
    salt = secrets.token_hex(16)
    token = tokens.derived(provisioner_token, salt)
    tokens.issue(tx, actor, "agent", agent.id, token)
    if change.webhook:
        webhooks.register(tx, actor, agent.id, change.webhook)
    result = _Result(change.name, agent.name, agent.id, salt, change.delivery)
    _RESULT.put(tx, scope, value=result, expires_at=tx.now + KEYS_KEPT)
    return Credential(agent.id, agent.name, token), True


def get(tx: Tx, ctx: Context, actor: Actor, instance_id: str) -> Agent:
    return _load(tx, instance_id)


def update(tx: Tx, ctx: Context, actor: Actor, instance_id: str, change: Change) -> str:
    """The name that this update left. A replay returns the same, and undoes no later update."""
    agent = get(tx, ctx, actor, instance_id)
    scope = _scope(actor, agent.id, change.key)
    if earlier := _earlier(tx, scope, change):
        return earlier.name
    if change.name and change.name != agent.name:
        loosening.require_permit(tx, ctx, actor, change.name)
        agents.rename(tx, actor, agent, change.name)
    if change.webhook:
        webhooks.register(tx, actor, agent.id, change.webhook)
    elif change.delivery:
        webhooks.remove(tx, actor, agent.id)
    result = _Result(change.name, agent.name, delivery=change.delivery)
    _RESULT.put(tx, scope, value=result, expires_at=tx.now + KEYS_KEPT)
    return agent.name


def delete(tx: Tx, ctx: Context, actor: Actor, instance_id: str) -> None:
    if not (agent := _load(tx, instance_id, or_removed=True)).removed:
        loosening.guarded("remove_agent")(tx, ctx, actor, Named(agent.id))
