"""Looks up a token's hash. Apart from `tokens`, which needs the context, since the context needs this."""

from nodgate.store.database import Database
from nodgate.store.transaction import Row, Tx

_SELECT = "SELECT role, name FROM tokens WHERE hash = :hash"


def exists(tx: Tx, token_hash: str) -> bool:
    return bool(tx.rows(_SELECT, hash=token_hash))


async def read(db: Database, token_hash: str) -> Row | None:
    """The holder's role and name."""
    return next(iter(await db.lookup(_SELECT, hash=token_hash)), None)
