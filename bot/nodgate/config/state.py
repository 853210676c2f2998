"""The state folder: private to its user, and held by one service at a time."""

import os
import sys
import tempfile
from pathlib import Path

import filelock

from nodgate.errors import NodgateError


def write_private(path: Path, content: str | bytes) -> None:
    """Whole or not at all, and never readable by others."""
    descriptor, scratch = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with open(descriptor, "wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(descriptor)
        os.replace(scratch, path)
    finally:
        Path(scratch).unlink(missing_ok=True)


def replace(path: Path, content: bytes, *, private: bool) -> None:
    """Through a symlink, and for the same owner, so that an edit under sudo locks nobody out."""
    path = path.resolve()
    before = path.stat() if path.exists() else None
    write_private(path, content)
    if sys.platform != "win32" and os.geteuid() == 0:
        owner = before or path.parent.stat()
        os.chown(path, owner.st_uid, owner.st_gid)
    if before and not private:
        path.chmod(before.st_mode)


def claim(folder: Path) -> filelock.BaseFileLock:
    """The system releases the lock when the process dies."""
    lock = filelock.FileLock(folder / "lock", mode=0o600, thread_local=False)
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise NodgateError(
            "already_running",
            f"Another nodgate is running on {folder}. Use that one (Gate.connect(), or the commands), "
            "stop it, or set another server.state_dir.",
        ) from None
    except OSError as error:
        raise NodgateError(
            "unavailable",
            f"The state folder {folder} cannot be used: {error.strerror}. Set server.state_dir.",
        ) from None
    return lock
