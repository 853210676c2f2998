"""Whether a path under a `.git` folder is an ordinary file of a worktree that was put there."""

import glob
import os

from nodgate.disk import Answer, Disk, links


def answer(disk: Disk, path: str) -> Answer:
    """The worktree, if that repository has registered it."""
    real = links.real(disk, path)
    top, _, below = real.partition("/.git/")
    if not below or ".git" in below.lower().split("/"):
        return []
    for record in glob.glob(f"{glob.escape(top)}/.git/worktrees/*/gitdir"):
        with open(record, encoding="utf-8") as opened:
            pointer = os.path.join(os.path.dirname(record), opened.read().rstrip("\n"))
        tree = links.real(disk, os.path.dirname(pointer))
        if tree.startswith(f"{top}/.git/") and real.startswith(f"{tree}/") and os.path.isfile(pointer):
            return [tree]
    return []
