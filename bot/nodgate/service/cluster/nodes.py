"""The nodes that share a database: which are alive, which one leads, and whether their settings agree."""

from msgspec import Struct

from nodgate.errors import NodgateError
from nodgate.protocol.status import ChannelState
from nodgate.service.context import Context
from nodgate.store.records import Record
from nodgate.store.transaction import Tx

LEASE_MS = 5000


class Node(Struct):
    settings: str
    """A digest of all that bears on who decides and what runs."""
    expires_at: int
    chats: dict[str, ChannelState] = {}
    """The health of each platform that it listens on."""


class Roster(Struct):
    nodes: dict[str, Node] = {}
    leader: str | None = None

    @property
    def agreed(self) -> bool:
        return len({node.settings for node in self.nodes.values()}) <= 1


_ROSTER = Record("nodes", Roster)


def _living(stored: Roster | None, now: int) -> Roster:
    roster = stored or Roster()
    nodes = {name: node for name, node in roster.nodes.items() if node.expires_at > now}
    return Roster(nodes, roster.leader if roster.leader in nodes else None)


def load(tx: Tx) -> Roster:
    return _living(_ROSTER.get(tx), tx.now)


def named_leader(tx: Tx) -> str | None:
    """Even if its lease has run out, so long as no other node has noticed."""
    return (_ROSTER.get(tx) or Roster()).leader


def beat(tx: Tx, name: str, settings: str, chats: dict[str, ChannelState], *, candidate: bool) -> Roster:
    """Renew this node's lease. A candidate takes the lead if nobody has it, and any other gives it up."""
    roster = load(tx)
    roster.nodes[name] = Node(settings, tx.now + LEASE_MS, chats)
    if roster.leader in (None, name):
        roster.leader = name if candidate else None
    _ROSTER.put(tx, value=roster)
    return roster


def leave(tx: Tx, name: str) -> None:
    roster = load(tx)
    roster.nodes.pop(name, None)
    _ROSTER.put(tx, value=roster)


async def health(ctx: Context) -> dict[str, object]:
    """For anyone to see, so it names no node. One that can read but not write takes no requests."""
    if ctx.node is None or ctx.node.fault:
        raise NodgateError("unavailable", "This node cannot write to the database. Its log has the cause.")
    roster = _living(await _ROSTER.read(ctx.db), ctx.db.now())
    return {
        "count": len(roster.nodes),
        "leading": roster.leader == ctx.node.name,
        "policies_differ": not roster.agreed,
    }
