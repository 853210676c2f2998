"""Whether a URL that `git remote` or `git reflog` prints holds a credential."""

from nodgate.disk import Answer, Disk, programs, repository
from nodgate.disk.credentials import in_url


def answer(disk: Disk, folder: str, command: str) -> Answer:
    """Git's config, if one does."""
    if not (found := repository.answer(disk, folder)):
        return []
    if command == "reflog":
        lines = programs.run(disk, folder, "git", "log", "-z", "--walk-reflogs", "--all", "--format=%gs")
    else:
        settings = programs.run(disk, folder, "git", "config", "-z", "--list")
        lines = [line for line in settings if line.startswith(("remote.", "url.", "branch."))]
    return [f"{found[0]}/.git/config"] if in_url("\n".join(lines)) else []
