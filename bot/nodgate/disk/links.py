"""Where a path leads, through its symlinks."""

import os

from nodgate.disk import Answer, Disk, normal, slashed


def answer(disk: Disk, path: str) -> Answer:
    """Some tools take out `..` before the system follows links, and others do not."""
    return [real(disk, normal(path)), real(disk, path)]


def real(disk: Disk, path: str) -> str:
    if path not in disk.reals:
        folder, name = os.path.split(path)
        if folder == path or os.name == "nt":
            found = slashed(os.path.realpath(path))
        else:
            found = normal(os.path.join(real(disk, folder), name))
            found = os.path.realpath(found) if os.path.islink(found) else found
        disk.reals[path] = found
    return disk.reals[path]
