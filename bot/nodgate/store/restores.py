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


class Stamped(Connection, Protocol):
    def origin(self, witness: "RestoreCheck") -> Origin:
        """As the transaction began."""

    def stamp(self, witness: "RestoreCheck") -> str:
        """Declare this database the original. Raises while a restore is still under way."""


class RestoreCheck:
    """The writer runs it around each transaction. The witness may lag, but is never ahead."""

    def __init__(self, state_dir: Path, on_restore: Callable[[Tx], None]) -> None:
        self._path, self._revoked = state_dir / WITNESS_FILE, state_dir / REVOKED_FILE
        self._on_restore = on_restore
        self._file: FileIO | None = None
        self.stamp, self.head, self.inode = "", 0, 0
        """As the witness has them."""

    def _open(self) -> FileIO:
        if self._file is None:
            self._path.touch(0o600)
            self._file = FileIO(self._path, "r+")
            self.inode = os.fstat(self._file.fileno()).st_ino
            with suppress(ValueError):
                stamp, head = self._file.read(_LENGTH).decode().split()
                self.stamp, self.head = stamp, int(head)
        return self._file

    def begun(self, connection: Stamped, tx: Tx) -> None:
        self._open()
        stamp, matches, head = connection.origin(self)
        rolled_back = stamp == self.stamp and head < self.head
        if not (stamp and matches) or rolled_back:
            was_in_use, stamp = stamp or (self.stamp and head), connection.stamp(self)
            if was_in_use:
                self._on_restore(tx)
        self._begun_at = stamp, head
        # Also if another node noticed the restore, since each knows only its own revocations.
        if stamp != self.stamp and self._revoked.exists():
            for token_hash in self._revoked.read_text("ascii", "replace").split():
                for role, name in tx.execute(_REVOKE, hash=token_hash):
                    tx.log("token_revoked", SERVICE, role=role, name=name)

    def committed(self, tx: Tx) -> None:
        stamp, head = self._begun_at
        head = tx.events[-1].seq if tx.events else head
        if (stamp, head) != (self.stamp, self.head):
            restamped, self.stamp, self.head = stamp != self.stamp, stamp, head
            with suppress(OSError):  # The commit stands. At worst, the next start takes it for a restore.
                file = self._open()
                file.seek(0)
                file.write(f"{stamp} {head}".ljust(_LENGTH).encode())
                if restamped:
                    os.fsync(file.fileno())
        if tx.revoked:
            try:
                self._revoked.touch(0o600)
                with self._revoked.open("a", encoding="ascii") as hashes:
                    print(*tx.revoked, file=hashes, flush=True)
                    os.fsync(hashes.fileno())
            except OSError as error:
                log.error("A token is revoked, but a restore would bring it back: %s", error)

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
