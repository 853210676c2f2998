"""The notices that wait to be sent."""

from typing import NamedTuple

import msgspec

from nodgate.core.notice import Notice, Priority
from nodgate.service.outbox.routing import Destination
from nodgate.store.database import Database
from nodgate.store.transaction import Tx

_WHERE = " FROM notices WHERE channel = :channel AND address = :address AND priority = :priority"
_OF_BATCH = _WHERE + " AND agent_id = :agent"
# It seeks past a destination's last priority, and so reads none of the notices that wait there.
_NEXT_DESTINATION = f"""SELECT channel, address FROM notices
    WHERE (channel, address, priority) > (:channel, :address, {len(Priority)})
    ORDER BY channel, address, priority LIMIT 1"""

_decode = msgspec.json.Decoder(Notice).decode


async def destinations(db: Database) -> set[Destination]:
    """Wherever a card or a notice is due."""
    sql = "SELECT DISTINCT channel, address FROM cards WHERE unsent_changes > 0 AND show_at <= :now"
    found, channel, address = set(await db.read(sql, now=db.now())), "", ""
    while rows := await db.read(_NEXT_DESTINATION, channel=channel, address=address):
        [(channel, address)] = rows
        found.add((channel, address))
    return found


async def backlog(db: Database) -> int:
    """How many cards and notices are due."""
    sql = """SELECT (SELECT COUNT(*) FROM cards WHERE unsent_changes > 0 AND show_at <= :now)
        + (SELECT COUNT(*) FROM notices)"""
    return int((await db.read(sql, now=db.now()))[0][0])


async def priorities(db: Database, to: Destination) -> set[Priority]:
    """Those of which a notice waits."""
    any_of = (f"SELECT {n} WHERE EXISTS (SELECT 1 {_WHERE.replace(':priority', str(n))})" for n in Priority)
    return {Priority(n) for (n,) in await db.read(" UNION ALL ".join(any_of), channel=to[0], address=to[1])}


async def next_author(db: Database, to: Destination, last: str) -> str:
    """Agents take turns, so that none waits for another's flood."""
    first = f"SELECT MIN(agent_id) {_WHERE.replace(':priority', str(Priority.AGENT))}"
    sql = f"SELECT COALESCE(({first} AND agent_id > :last), ({first}), '')"
    return str((await db.read(sql, channel=to[0], address=to[1], last=last))[0][0])


class Batch(NamedTuple):
    """Notices that go into one message."""

    channel: str
    address: str
    priority: Priority
    agent: str = ""


async def oldest(db: Database, batch: Batch, limit: int) -> list[tuple[str, Notice]]:
    sql = f"SELECT id, state {_OF_BATCH} ORDER BY id LIMIT :limit"
    rows = await db.read(sql, limit=limit, **batch._asdict())
    return [(notice_id, _decode(state)) for notice_id, state in rows]


async def count(db: Database, batch: Batch) -> tuple[int, str]:
    """How many there are, and the newest one's ID."""
    [(waiting, newest)] = await db.read(f"SELECT COUNT(*), MAX(id) {_OF_BATCH}", **batch._asdict())
    return waiting, newest


def sent(tx: Tx, batch: Batch, first: str, last: str) -> None:
    sql = f"DELETE {_OF_BATCH} AND id BETWEEN :first AND :last"
    tx.execute(sql, first=first, last=last, **batch._asdict())
