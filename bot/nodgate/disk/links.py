"""Where a path leads, through its symlinks."""

import os

from nodgate.disk import Answer, Disk, normal, slashed


def answer(disk: Disk, path: str) -> Answer:
    """Some tools take out `..` before the system follows links, and others do not."""
    return [_real(disk, normal(path)), _real(disk, path)]


def _real(disk: Disk, path: str) -> str:
    if path not in disk.reals:
        folder, name = os.path.split(path)
        if folder == path or os.name == "nt":
            real = slashed(os.path.realpath(path))
        else:
            real = normal(os.path.join(_real(disk, folder), name))
            real = os.path.realpath(real) if os.path.islink(real) else real
        disk.reals[path] = real
    return disk.reals[path]
