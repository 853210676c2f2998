"""Small stored facts, by name."""

from typing import Any

from nodgate.store.database import Database
from nodgate.store.transaction import Tx
from nodgate.text import jsonvalue

_SELECT = "SELECT state FROM facts WHERE name = :name AND (expires_at IS NULL OR expires_at > :now)"


def delegation(lender: str) -> str:
    """The fact that names who holds an approver's vote."""
    return f"delegation:{lender}"


def get(tx: Tx, name: str) -> Any:
    state = tx.value(_SELECT, name=name, now=tx.now)
    return state and jsonvalue.decode(state)


async def read(db: Database, name: str) -> Any:
    rows = await db.read(_SELECT, name=name, now=db.now())
    return jsonvalue.decode(rows[0][0]) if rows else None


def put(tx: Tx, name: str, value: object, expires_at: int | None = None) -> None:
    tx.execute(
        """INSERT INTO facts VALUES (:name, :state, :expires_at)
        ON CONFLICT (name) DO UPDATE SET state = excluded.state, expires_at = excluded.expires_at""",
        name=name,
        state=jsonvalue.dumps(value),
        expires_at=expires_at,
    )


def forget(tx: Tx, name: str) -> None:
    tx.execute("DELETE FROM facts WHERE name = :name", name=name)
