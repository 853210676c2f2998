"""What is at a path, and whether git could bring it back."""

import os
import stat

from nodgate.disk import Answer, Disk, programs, repository

MISSING, FILE, FOLDER, OTHER = "missing", "file", "folder", "other"
COMMITTED, IGNORED = "committed", "ignored"


def answer(disk: Disk, path: str, project: str, *wanted: str) -> Answer:
    """Its kind, of which a link's is OTHER. Then COMMITTED or IGNORED, if `wanted` and true."""
    try:
        status = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return [MISSING] if repository.is_missing_for_all(path, project) else None
    # A hard link's other names may be anywhere.
    is_file = stat.S_ISREG(status.st_mode) and status.st_nlink <= 1
    kind = FILE if is_file else FOLDER if stat.S_ISDIR(status.st_mode) else OTHER
    folder, name = os.path.split(path)

    def git(*words: str) -> list[str]:
        return programs.run(disk, folder, "git", *words, end="\n")

    try:
        if kind == FILE and COMMITTED in wanted:
            [blob] = git("hash-object", "--no-filters", "--", name)
            return [kind, COMMITTED] if git("rev-parse", "--verify", f"HEAD:./{name}") == [blob] else [kind]
        if kind == FOLDER and IGNORED in wanted and not os.path.lexists(f"{path}/.git"):
            git("check-ignore", "--", name)
            return [kind] if git("ls-files", "--", f":(literal){name}") else [kind, IGNORED]
    except programs.Failed:
        pass
    return [kind]
