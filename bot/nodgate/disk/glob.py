"""At least the paths that a shell would put in place of a glob."""

import os

from nodgate.disk import Answer, Disk, is_local
from nodgate.disk.names import composed, fits, is_wild, simple_glob
from nodgate.disk.repository import is_missing_for_all


def answer(disk: Disk, folder: str, project: str, glob: str) -> Answer:
    if not is_local(os.path.join(folder, glob)):
        return None
    found, wild = ["/" if glob.startswith("/") else ""], False
    for part in glob.split("/"):
        if not is_wild(part):
            found = [os.path.join(path, part) for path in found]
            continue
        # To zsh `**` is any number of folders, and to bash one name.
        pattern, paths, found = simple_glob(part), found, found[:] if part == "**" else []
        for path in paths:
            try:
                entries = disk.entries(os.path.join(folder, path))
            except (FileNotFoundError, NotADirectoryError):
                if wild or is_missing_for_all(os.path.join(folder, path), project):
                    continue
                raise
            for entry in entries:
                fitting = fits(entry.name, pattern) or fits(composed(entry.name), composed(pattern))
                if fitting and (part[0] == "." or entry.name[0] != "."):
                    found.append(os.path.join(path, entry.name))
                    paths += found[-1:] if part == "**" and entry.is_dir(follow_symlinks=False) else []
        wild = True
    return [path for path in found if path]
