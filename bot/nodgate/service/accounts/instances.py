"""Agents as the Agent Approval Protocol manages them: by ID, under names that need not be unique."""

import secrets

from msgspec import Struct

from nodgate.core import ids
from nodgate.core.actor import OPERATOR, Actor
from nodgate.core.track_record import Agent
from nodgate.errors import NodgateError
from nodgate.protocol.accounts import Credential, Named
from nodgate.service.accounts import agents, tokens
from nodgate.service.context import Context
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


_RESULT = Record("instance", _Result)


def _load(tx: Tx, instance_id: str, *, or_removed: bool = False) -> Agent:
    agent = agents.load(tx, instance_id.lower())
    if agent.id == OPERATOR.name or (agent.removed and not or_removed):
        raise NodgateError("not_found", "No instance has that ID.")
    return agent


def _earlier(tx: Tx, scope: str, name: str | None) -> _Result | None:
    if (earlier := _RESULT.get(tx, scope)) and earlier.asked != name:
        raise NodgateError("idempotency_conflict", "That key was used with other values. Use a new key.")
    return earlier


def provision(
    tx: Tx, ctx: Context, actor: Actor, key: str, name: str | None, provisioner_token: str
) -> tuple[Credential, bool]:
    """The credential, and whether it is new."""
    scope = jsonvalue.digest([actor.token_hash, "provision", key])
    if earlier := _earlier(tx, scope, name):
        if agents.load(tx, earlier.id).removed:
            raise NodgateError("instance_deleted", "That key's instance was deleted. Use a new key.")
        token = tokens.derived(provisioner_token, earlier.salt)
        return Credential(earlier.id, earlier.name, token), False
    loosening.require_permit(tx, ctx, actor, name or "instance")
    agent, salt = agents.create(tx, actor, name or f"instance-{ids.new_code()}"), secrets.token_hex(16)
    token = tokens.derived(provisioner_token, salt)
    tokens.issue(tx, actor, "agent", agent.id, token)
    _RESULT.put(tx, scope, value=_Result(name, agent.name, agent.id, salt), expires_at=tx.now + KEYS_KEPT)
    return Credential(agent.id, agent.name, token), True


def get(tx: Tx, ctx: Context, actor: Actor, instance_id: str) -> Agent:
    return _load(tx, instance_id)


def update(tx: Tx, ctx: Context, actor: Actor, instance_id: str, key: str, name: str | None) -> str:
    """The name that this update left. A replay returns the same, and undoes no later update."""
    agent = get(tx, ctx, actor, instance_id)
    scope = jsonvalue.digest([actor.token_hash, "update", agent.id, key])
    if earlier := _earlier(tx, scope, name):
        return earlier.name
    if name and name != agent.name:
        loosening.require_permit(tx, ctx, actor, name)
        agents.rename(tx, actor, agent, name)
    _RESULT.put(tx, scope, value=_Result(name, agent.name), expires_at=tx.now + KEYS_KEPT)
    return agent.name


def delete(tx: Tx, ctx: Context, actor: Actor, instance_id: str) -> None:
    if not (agent := _load(tx, instance_id, or_removed=True)).removed:
        loosening.guarded("remove_agent")(tx, ctx, actor, Named(agent.id))
