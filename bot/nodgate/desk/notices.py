"""The notices that wait to be sent."""

import msgspec

from nodgate.core.notice import Notice
from nodgate.desk.outbox import Destination
from nodgate.store.database import Database
from nodgate.store.transaction import Tx

_WHERE = " FROM notices WHERE channel = :channel AND address = :address AND folds = :folds"

_decode = msgspec.json.Decoder(Notice).decode


async def destinations(db: Database) -> list[Destination]:
    """Wherever a card or a notice is due."""
    rows = await db.read(
        """SELECT channel, address FROM cards WHERE behind > 0 AND show_at <= :now
        UNION SELECT channel, address FROM notices""",
        now=db.now(),
    )
    return [(channel, address) for channel, address in rows]


async def oldest(db: Database, to: Destination, folds: bool, limit: int) -> list[tuple[str, Notice]]:
    rows = await db.read(
        f"SELECT id, state {_WHERE} ORDER BY id LIMIT :limit",
        channel=to[0],
        address=to[1],
        folds=int(folds),
        limit=limit,
    )
    return [(notice_id, _decode(state)) for notice_id, state in rows]


async def count_folding(db: Database, to: Destination) -> tuple[int, str]:
    """How many there are, and the newest one's ID."""
    [(count, newest)] = await db.read(
        f"SELECT COUNT(*), MAX(id) {_WHERE}", channel=to[0], address=to[1], folds=1
    )
    return count, newest


def sent(tx: Tx, to: Destination, folds: bool, first: str, last: str) -> None:
    tx.execute(
        f"DELETE {_WHERE} AND id BETWEEN :first AND :last",
        channel=to[0],
        address=to[1],
        folds=int(folds),
        first=first,
        last=last,
    )
