"""Where a path leads, through its symlinks."""

import os

from nodgate.disk import Answer, Disk, normal, slashed


def answer(disk: Disk, path: str) -> Answer:
    """Some tools take out `..` before the system follows links, and others do not."""
    return [real(disk, normal(path)), real(disk, path)]


def real(disk: Disk, path: str) -> str:
    if path not in disk.reals:
        folder, _, name = path.rpartition("/")
        if os.name == "nt" or not path.startswith("/"):
            found = slashed(os.path.realpath(path))
        elif name in ("", ".", ".."):
            found = normal(f"{real(disk, folder)}/{name}") if folder else "/"
        else:
            found = f"{real(disk, folder).rstrip('/')}/{name}" if folder else path
            found = os.path.realpath(found) if os.path.islink(found) else found
        disk.reals[path] = found
    return disk.reals[path]
