"""Each agent's webhook, and the events that wait to be sent to it."""

from typing import NamedTuple

from nodgate.config.fields import origin_of
from nodgate.core import ids, times
from nodgate.core.actor import Actor
from nodgate.core.request import Request
from nodgate.store.database import Database
from nodgate.store.transaction import Tx

# As long as an approval can last.
KEPT = times.MAX_SECONDS * 1000
_LONGEST_PAUSE = 3600_000


class Webhook(NamedTuple):
    url: str
    secret: str


class Event(NamedTuple):
    """A request has stopped waiting."""

    id: str
    agent_id: str
    request_id: str
    created_at: int


def register(tx: Tx, actor: Actor, agent_id: str, webhook: Webhook) -> None:
    """Events that wait go to the new one at once. The rest of a URL may be secret, so is not logged."""
    tx.execute(
        """INSERT INTO webhooks VALUES (:agent, :url, :secret)
        ON CONFLICT (agent_id) DO UPDATE SET url = excluded.url, secret = excluded.secret""",
        agent=agent_id,
        **webhook._asdict(),
    )
    tx.execute("UPDATE webhook_events SET due_at = 0 WHERE agent_id = :agent", agent=agent_id)
    tx.log("webhook_set", actor, agent=agent_id, origin=origin_of(webhook.url))


def remove(tx: Tx, actor: Actor, agent_id: str) -> None:
    if tx.execute("DELETE FROM webhooks WHERE agent_id = :agent RETURNING agent_id", agent=agent_id):
        tx.execute("DELETE FROM webhook_events WHERE agent_id = :agent", agent=agent_id)
        tx.log("webhook_removed", actor, agent=agent_id)


def post(tx: Tx, request: Request) -> None:
    tx.execute(
        """INSERT INTO webhook_events
        SELECT :id, agent_id, :request, :now, 0 FROM webhooks WHERE agent_id = :agent""",
        id=ids.new_id(tx.now),
        request=request.id,
        now=tx.now,
        agent=request.agent_id,
    )


async def agents_due(db: Database) -> set[str]:
    sql = """SELECT agent_id FROM webhooks WHERE EXISTS
        (SELECT 1 FROM webhook_events WHERE agent_id = webhooks.agent_id AND due_at <= :now)"""
    return {agent_id for (agent_id,) in await db.read(sql, now=db.now())}


async def due(db: Database, agent_id: str, limit: int) -> list[tuple[Webhook, Event]]:
    """New events come before those that have failed."""
    rows = await db.read(
        """SELECT url, secret, id, agent_id, request_id, created_at
        FROM webhook_events JOIN webhooks USING (agent_id)
        WHERE agent_id = :agent AND due_at <= :now ORDER BY due_at LIMIT :limit""",
        agent=agent_id,
        now=db.now(),
        limit=limit,
    )
    return [(Webhook(url, secret), Event(*event)) for url, secret, *event in rows]


def sent(tx: Tx, event: Event) -> None:
    tx.execute("DELETE FROM webhook_events WHERE id = :id", id=event.id)


def put_off(tx: Tx, event: Event) -> None:
    """By a quarter of its age, so that a receiver that is soon back hears while the approval lasts."""
    pause = min(max(1000, (tx.now - event.created_at) // 4), _LONGEST_PAUSE)
    tx.execute("UPDATE webhook_events SET due_at = :at WHERE id = :id", id=event.id, at=tx.now + pause)


def delete_expired(tx: Tx) -> None:
    tx.execute("DELETE FROM webhook_events WHERE created_at <= :old", old=tx.now - KEPT)
