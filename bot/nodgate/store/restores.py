"""Detects a restored database, before anything else is written to it.

The database holds a stamp that a copy cannot match: where PostgreSQL keeps it, or the inode of a file beside
SQLite's. That file, the witness, also remembers how long the audit log was, which shows a rollback in place.
Another file keeps the hashes of revoked tokens, which a restore would otherwise bring back.
"""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from io import FileIO
from pathlib import Path
from typing import NamedTuple, Protocol

from nodgate.core.actor import SERVICE
from nodgate.store.transaction import Connection, Tx

log = logging.getLogger(__name__)

WITNESS_FILE = "store.witness"
REVOKED_FILE = "store.revoked"
STAMP = "FROM facts WHERE name = 'stamp'"
HEAD = "SELECT COALESCE(MAX(seq), 0) FROM events"

_LENGTH = 256
_REVOKE = "DELETE FROM tokens WHERE hash = :hash RETURNING role, name"


class Origin(NamedTuple):
    stamp: str | None
    """None in a new store, and in one of version 0.1.0."""
    matches: bool
    head: int


class Witness:
    """Opened by the first write. It may lag behind the database, but is never ahead of it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: FileIO | None = None
        self.stamp: str | None = None
        self.head = self.inode = 0

    def open(self) -> FileIO:
        if self._file is None:
            self._path.touch(0o600)
            self._file = FileIO(self._path, "r+")
            self.inode = os.fstat(self._file.fileno()).st_ino
            with suppress(ValueError):
                stamp, head = self._file.read(_LENGTH).decode().split()
                self.stamp, self.head = stamp, int(head)
        return self._file

    def note(self, stamp: str, head: int) -> None:
        if (stamp, head) == (self.stamp, self.head):
            return
        restamped, self.stamp, self.head = stamp != self.stamp, stamp, head
        with suppress(OSError):  # The commit stands. At worst, the next start takes it for a restore.
            file = self.open()
            file.seek(0)
            file.write(f"{stamp} {head}".ljust(_LENGTH).encode())
            if restamped:
                os.fsync(file.fileno())

    def close(self) -> None:
        if self._file is not None:
            self._file.close()


class Stamped(Connection, Protocol):
    def origin(self, witness: Witness) -> Origin:
        """As the transaction began."""

    def stamp(self, witness: Witness) -> str:
        """Declare this database the original. Raises while a restore is still under way."""


class RestoreCheck:
    """The writer runs it around each transaction."""

    def __init__(self, state_dir: Path, on_restore: Callable[[Tx], None]) -> None:
        self._witness, self._revoked = Witness(state_dir / WITNESS_FILE), state_dir / REVOKED_FILE
        self._on_restore = on_restore
        self._stamp, self._head = "", 0

    def begun(self, connection: Stamped, tx: Tx) -> None:
        witness = self._witness
        witness.open()
        stamp, matches, self._head = connection.origin(witness)
        rolled_back = stamp == witness.stamp and self._head < witness.head
        if stamp and matches and not rolled_back:
            self._stamp = stamp
        else:
            self._stamp = connection.stamp(witness)
            if stamp or (witness.stamp and self._head):
                self._on_restore(tx)
        # Also if another node noticed the restore, since each knows only its own revocations.
        if self._stamp != witness.stamp and self._revoked.exists():
            for token_hash in self._revoked.read_text("ascii", "replace").split():
                for role, name in tx.execute(_REVOKE, hash=token_hash):
                    tx.log("token_revoked", SERVICE, role=role, name=name)

    def committed(self, tx: Tx) -> None:
        self._witness.note(self._stamp, tx.events[-1].seq if tx.events else self._head)
        if tx.revoked:
            try:
                self._revoked.touch(0o600)
                with self._revoked.open("a", encoding="ascii") as file:
                    print(*tx.revoked, file=file, flush=True)
                    os.fsync(file.fileno())
            except OSError as error:
                log.error("A token is revoked, but a restore would bring it back: %s", error)

    def close(self) -> None:
        self._witness.close()
