"""The agents that may ask."""

import msgspec

from nodgate.core import ids, lifecycle
from nodgate.core.actor import OPERATOR, Actor
from nodgate.core.track_record import Agent, TrackRecord
from nodgate.errors import NodgateError, refused
from nodgate.protocol.accounts import Credential, Named
from nodgate.protocol.wire import Nothing
from nodgate.service.accounts import tokens
from nodgate.service.context import Context, unauthenticated
from nodgate.service.outbox import webhooks
from nodgate.service.requests import ledger
from nodgate.service.trust import grants
from nodgate.store.transaction import Row, Tx
from nodgate.text import jsonvalue

DEFAULT_NAME = "default"

_NAMED = "SELECT id FROM agents WHERE (name = :name OR id = :name) AND removed = 0"

decode = msgspec.json.Decoder(Agent).decode


def load(tx: Tx, agent_id: str) -> Agent:
    """The transaction's one copy of the agent. After changing it, call `save`."""
    agent: Agent | None = tx.loaded.get(("agent", agent_id))
    if agent is None:
        state = tx.value("SELECT state FROM agents WHERE id = :id", id=agent_id)
        if state is None and agent_id != OPERATOR.name:
            raise no_such_agent()
        agent = decode(state) if state else Agent(agent_id, agent_id, tx.now, TrackRecord(0))
        tx.loaded["agent", agent_id] = agent
    return agent


def load_active(tx: Tx, agent_id: str) -> Agent:
    agent = load(tx, agent_id)
    if agent.removed:
        raise unauthenticated()
    return agent


def save(tx: Tx, agent: Agent) -> None:
    """For its level and record. Setting the name too would cost each call a page of that index."""
    tx.defer(("agent", agent.id), lambda: _write(tx, agent, "state = :state"))


def _write(tx: Tx, agent: Agent, changes: str = "name = :name, removed = :removed, state = :state") -> None:
    tx.execute(
        f"INSERT INTO agents VALUES (:id, :name, :removed, :state) ON CONFLICT (id) DO UPDATE SET {changes}",
        id=agent.id,
        name=agent.name,
        removed=int(agent.removed),
        state=jsonvalue.dumps(agent),
    )


def no_such_agent() -> NodgateError:
    return refused("not_found.agent", "No agent has that name or ID. `nodgate agent list` shows them.")


def _only(rows: list[Row]) -> str:
    if len(rows) > 1:
        raise refused(
            "invalid_request.ambiguous_agent", "Several agents have that name. Give the ID instead."
        )
    if not rows:
        raise no_such_agent()
    return str(rows[0][0])


def named(tx: Tx, name: str) -> Agent:
    """By name or ID."""
    return load(tx, _only(tx.rows(_NAMED, name=name)))


def active_ids(tx: Tx) -> list[str]:
    return [agent_id for (agent_id,) in tx.rows("SELECT id FROM agents WHERE removed = 0")]


async def id_of(ctx: Context, name: str) -> str:
    return _only(await ctx.db.read(_NAMED, name=name))


async def ever_named(ctx: Context, name: str) -> list[str]:
    """The IDs of all who have this name, removed or not. If none has, it is taken for an ID."""
    rows = await ctx.db.read("SELECT id FROM agents WHERE name = :name", name=name)
    return [agent_id for (agent_id,) in rows] or [name]


async def name_of(ctx: Context, agent_id: str) -> str:
    rows = await ctx.db.read("SELECT name FROM agents WHERE id = :id", id=agent_id)
    return str(rows[0][0]) if rows else agent_id


async def active_names(ctx: Context) -> dict[str, str]:
    """By ID. The operator's token may ask too."""
    rows = await ctx.db.read("SELECT id, name FROM agents WHERE removed = 0")
    return {OPERATOR.name: OPERATOR.name} | dict(rows)


def create(tx: Tx, actor: Actor, name: str, agent_id: str | None = None) -> Agent:
    _check_name(name)
    agent = Agent(agent_id or ids.new_id(tx.now), name, tx.now, TrackRecord(0))
    tx.loaded["agent", agent.id] = agent
    _write(tx, agent)
    tx.log("agent_added", actor, agent=agent.id, name=name)
    return agent


def ensure(tx: Tx, ctx: Context, actor: Actor, name: str) -> Agent:
    return named(tx, name) if tx.rows(_NAMED, name=name) else create(tx, actor, name)


def rename(tx: Tx, actor: Actor, agent: Agent, name: str) -> None:
    _check_name(name)
    agent.name = name
    _write(tx, agent)
    tx.log("agent_renamed", actor, agent=agent.id, name=name)


def _check_name(name: str) -> None:
    if not name.strip() or not name.isprintable() or name == OPERATOR.name:
        raise NodgateError("invalid_request", 'An agent\'s name is printable text, and not "operator".')


def require_free(tx: Tx, name: str) -> None:
    _check_name(name)
    if tx.rows(_NAMED, name=name):
        raise NodgateError("already_exists", "An agent has that name. Remove it first, or choose another.")


def add(tx: Tx, actor: Actor, name: str) -> Credential:
    agent, token = create(tx, actor, name), tokens.new_token()
    tokens.issue(tx, actor, "agent", agent.id, token)
    return Credential(agent.id, agent.name, token)


def remove(tx: Tx, ctx: Context, actor: Actor, which: Named) -> Agent:
    """Revoke an agent's token and grants, and cancel its requests. Its history stays."""
    if which.name == OPERATOR.name:
        raise NodgateError(
            "invalid_request", "The operator is no agent. To replace its token, delete the file and restart."
        )
    agent = named(tx, which.name)
    agent.removed = True
    _write(tx, agent)
    tokens.revoke(tx, "agent", agent.id)
    grants.delete_of_agent(tx, agent.id)
    webhooks.remove(tx, actor, agent.id)
    tx.log("agent_removed", actor, agent=agent.id, name=agent.name)
    for request in ledger.live(tx):
        if request.agent_id == agent.id and request.unconsumed:
            ledger.end(tx, actor, request, "agent_removed")
        elif request.agent_id == agent.id:
            ledger.conclude(tx, actor, lifecycle.decide(request, "cancelled", "agent_removed", tx.now))
    return agent


async def everyone(ctx: Context, actor: Actor, _: Nothing) -> list[Agent]:
    """The agents, each with its own level, if it has one, and its record."""
    return [
        decode(state)
        for (state,) in await ctx.db.read("SELECT state FROM agents WHERE removed = 0 ORDER BY id")
    ]
