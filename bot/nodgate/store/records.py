"""Small values that need no table of their own. Each kind is declared once, by the module that owns it."""

from typing import Generic, TypeVar

import msgspec

from nodgate.store.database import Database
from nodgate.store.transaction import Row, Tx
from nodgate.text import jsonvalue

T = TypeVar("T")

_SELECT = "SELECT state FROM facts WHERE name = :name AND (expires_at IS NULL OR expires_at > :now)"


class Record(Generic[T]):
    """One kind of record. Where there are many of a kind, `key` picks one. An expired one reads as None."""

    def __init__(self, kind: str, shape: type[T]) -> None:
        self._kind = kind
        self._decoder: msgspec.json.Decoder[T | None] = msgspec.json.Decoder(
            shape | None, float_hook=jsonvalue.exact_number
        )

    def _name(self, key: tuple[str, ...]) -> str:
        return ":".join((self._kind, *key))

    def _value(self, rows: list[Row]) -> T | None:
        return self._decoder.decode(rows[0][0]) if rows else None

    def get(self, tx: Tx, *key: str) -> T | None:
        return self._value(tx.rows(_SELECT, name=self._name(key), now=tx.now))

    async def read(self, db: Database, *key: str) -> T | None:
        return self._value(await db.read(_SELECT, name=self._name(key), now=db.now()))

    def expires_at(self, tx: Tx, *key: str) -> int | None:
        at: int | None = tx.value("SELECT expires_at FROM facts WHERE name = :name", name=self._name(key))
        return at

    def put(self, tx: Tx, *key: str, value: T, expires_at: int | None = None) -> None:
        tx.execute(
            """INSERT INTO facts VALUES (:name, :state, :expires_at)
            ON CONFLICT (name) DO UPDATE SET state = excluded.state, expires_at = excluded.expires_at""",
            name=self._name(key),
            state=jsonvalue.dumps(value),
            expires_at=expires_at,
        )

    def delete(self, tx: Tx, *key: str) -> None:
        tx.execute("DELETE FROM facts WHERE name = :name", name=self._name(key))

    def take(self, tx: Tx, *key: str) -> T | None:
        """For what works once. It writes nothing if there is none."""
        if (value := self.get(tx, *key)) is not None:
            self.delete(tx, *key)
        return value

    def delete_all(self, tx: Tx) -> None:
        tx.execute("DELETE FROM facts WHERE name LIKE :pattern", pattern=self._name(("%",)))


def delete_expired(tx: Tx) -> None:
    tx.execute("DELETE FROM facts WHERE expires_at <= :now", now=tx.now)
