"""The state folder: private to its user, and held by one service at a time."""

import os
import secrets
import sys
from functools import partial
from pathlib import Path

import filelock

from nodgate.errors import NodgateError


def write_whole(path: Path, content: bytes, *, private: bool) -> None:
    """Whole or not at all. Unless it is private, a file keeps its permissions."""
    scratch = path.with_name(f".{path.name}.{secrets.token_hex(8)}")
    try:
        with open(scratch, "xb", opener=partial(os.open, mode=0o600 if private else 0o666)) as file:
            if not private and os.chmod in os.supports_fd and path.exists():
                os.chmod(file.fileno(), path.stat().st_mode & 0o777)  # Not by name, which could be swapped.
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_private(path: Path, content: str | bytes) -> None:
    write_whole(path, content.encode() if isinstance(content, str) else content, private=True)


def replace(path: Path, content: bytes, *, private: bool) -> None:
    """Through a symlink, and for the same owner, so that an edit under sudo locks nobody out."""
    path = path.resolve()
    before = path.stat() if path.exists() else None
    write_whole(path, content, private=private or not before)
    if sys.platform != "win32" and os.geteuid() == 0:
        owner = before or path.parent.stat()
        os.chown(path, owner.st_uid, owner.st_gid)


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
