"""Whether the person has left an agent's desk. Then its prompts get no delay, and its stops are held."""

from msgspec import Struct

from nodgate.core import lifecycle
from nodgate.core.actor import Actor
from nodgate.core.notice import Notice
from nodgate.core.request import Request
from nodgate.protocol.wire import Nothing
from nodgate.service.context import Context
from nodgate.service.outbox import routing
from nodgate.service.requests import ledger
from nodgate.service.sessions import replies
from nodgate.store.database import Database
from nodgate.store.records import Record
from nodgate.store.transaction import Tx


class Presence(Struct, frozen=True):
    away: bool = False
    by_agent: dict[str, bool] = {}
    """What has been learnt of single desks since, so that one person's doings do not move another's."""

    def is_away(self, agent_id: str) -> bool:
        return self.by_agent.get(agent_id, self.away)


_PRESENCE = Record("presence", Presence)


def load(tx: Tx) -> Presence:
    return _PRESENCE.get(tx) or Presence()


async def read(db: Database) -> Presence:
    return await _PRESENCE.read(db) or Presence()


def away(tx: Tx, ctx: Context, actor: Actor, _: Nothing) -> Nothing:
    """Send coding agents' prompts at once, and hold their stops for a reply, until someone is back."""
    _change(tx, actor, Presence(away=True))
    routing.announce(tx, ctx.settings, Notice("away", {"who": actor.name}))
    return Nothing()


def back(tx: Tx, ctx: Context, actor: Actor, _: Nothing) -> Nothing:
    """Leave time again to answer at the terminal, and let held agents stop."""
    _change(tx, actor, Presence())
    routing.announce(tx, ctx.settings, Notice("back", {"who": actor.name}))
    return Nothing()


def at_the_desk(tx: Tx, ctx: Context, agent: Actor) -> None:
    _learn(tx, agent, agent.name, away=False)


def answered(tx: Tx, actor: Actor, request: Request) -> None:
    """Whoever lets the delay pass, and answers in a chat, is not at the terminal.

    Without a delay, as for Codex or a subagent, the terminal has not asked, so the answer proves nothing.
    """
    if request.holds_stop and request.status != "denied":
        replies.sent(tx, actor, request)
    if request.forwarded and request.show_at and actor.address is not None:
        _learn(tx, actor, request.agent_id, away=True)


def _learn(tx: Tx, actor: Actor, agent_id: str, *, away: bool) -> None:
    if (now := load(tx)).is_away(agent_id) != away:
        _change(tx, actor, Presence(now.away, now.by_agent | {agent_id: away}), agent_id)


def _change(tx: Tx, actor: Actor, presence: Presence, agent_id: str | None = None) -> None:
    _PRESENCE.put(tx, value=presence)
    tx.log("away" if presence.is_away(agent_id or "") else "back", actor, agent_id=agent_id)
    for request in ledger.live(tx):
        if request.status != "pending" or agent_id not in (None, request.agent_id):
            continue
        if presence.is_away(request.agent_id):
            routing.end_delay(tx, request)
        elif request.holds_stop:
            ledger.conclude(tx, actor, lifecycle.decide(request, "cancelled", "back", tx.now))
