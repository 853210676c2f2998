"""The nodes that share a database: which are alive, which one leads, and whether their settings agree."""

import msgspec
from msgspec import Struct

from nodgate.core import jsonvalue
from nodgate.core.actor import Actor
from nodgate.core.notice import Notice
from nodgate.core.wire import ChannelState
from nodgate.desk import facts, outbox, reconfigure
from nodgate.desk.context import Context
from nodgate.store.transaction import Tx

LEASE_MS = 5000

_FACT = "nodes"
_TOLD_FOR = 24 * 3600_000


class Node(Struct):
    settings: str
    """A digest of all that bears on who decides and what runs."""
    expires_at: int
    telegram: ChannelState | None


class Roster(Struct):
    nodes: dict[str, Node] = {}
    leader: str | None = None

    @property
    def agreed(self) -> bool:
        return len({node.settings for node in self.nodes.values()}) <= 1


def _living(stored: object, now: int) -> Roster:
    roster = msgspec.convert(stored or {}, Roster)
    nodes = {name: node for name, node in roster.nodes.items() if node.expires_at > now}
    return Roster(nodes, roster.leader if roster.leader in nodes else None)


def load(tx: Tx) -> Roster:
    return _living(facts.get(tx, _FACT), tx.now)


def named_leader(tx: Tx) -> str | None:
    """Even if its lease has run out, so long as no other node has noticed."""
    return msgspec.convert(facts.get(tx, _FACT) or {}, Roster).leader


def digest(ctx: Context) -> str:
    return jsonvalue.digest(reconfigure._loggable(ctx))[:16]


def beat(tx: Tx, name: str, settings: str, telegram: ChannelState | None, *, candidate: bool) -> Roster:
    """Renew this node's lease. A candidate takes the lead if nobody has it, and any other gives it up."""
    roster = load(tx)
    roster.nodes[name] = Node(settings, tx.now + LEASE_MS, telegram)
    if roster.leader in (None, name):
        roster.leader = name if candidate else None
    facts.put(tx, _FACT, roster)
    return roster


def leave(tx: Tx, name: str) -> None:
    roster = load(tx)
    roster.nodes.pop(name, None)
    facts.put(tx, _FACT, roster)


def tell_difference(tx: Tx, ctx: Context, actor: Actor, settings: str) -> list[str]:
    """Log and announce, once, settings that only some nodes have. Returns the keys that differ."""
    old, new = facts.get(tx, reconfigure._FACT) or {}, reconfigure._loggable(ctx)
    changes = {key: new.get(key) for key in sorted({*new, *old}) if old.get(key) != new.get(key)}
    keys = [key for key in changes if key != "policy_version"] or list(changes)
    if changes and not facts.get(tx, told := f"settings_differ:{settings}"):
        facts.put(tx, told, True, tx.now + _TOLD_FOR)
        tx.log("settings_differ", actor, changes=changes)
        outbox.tell(tx, ctx.settings, Notice("settings_changed", {"text": ", ".join(keys)}))
    return keys


async def health(ctx: Context) -> dict[str, object]:
    """For anyone to see, so it names no node."""
    roster = _living(await facts.read(ctx.db, _FACT), ctx.db.now())
    return {
        "count": len(roster.nodes),
        "leading": roster.leader == ctx.node,
        "policies_differ": not roster.agreed,
    }
