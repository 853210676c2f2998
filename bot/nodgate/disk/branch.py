"""The branch that a repository is on."""

from nodgate.disk import Answer, Disk, programs


def answer(disk: Disk, folder: str) -> Answer:
    return programs.run(disk, folder, "git", "branch", "--show-current", end="\n")
