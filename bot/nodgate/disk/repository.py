"""The git repository that a folder is in."""

import os

from nodgate.disk import Disk, normal, slashed

PLANTED = "planted"


def answer(disk: Disk, folder: str) -> list[str]:
    """Its top folder, if any. Then PLANTED, if git would find one on the way up that a clone can bring."""
    folder = slashed(os.path.realpath(folder))
    top = top_of(folder)
    while folder != top and folder != os.path.dirname(folder):
        if os.path.lexists(f"{folder}/HEAD") and any(
            os.path.lexists(f"{folder}/{name}") for name in ("objects", "commondir")
        ):
            return [folder, PLANTED] if top else [folder]
        folder = os.path.dirname(folder)
    return [top] if top else []


def top_of(path: str) -> str | None:
    while not os.path.exists(f"{path}/.git"):
        if path == (path := os.path.dirname(path)):
            return None
    return path


def may_have_submodules(folder: str) -> bool:
    """A look at the index for a submodule's mode spares most repositories a run of git."""
    if not (top := top_of(os.path.realpath(folder))):
        return False
    try:
        with open(f"{top}/.git/index", "rb") as file:
            index = file.read()
    except OSError as error:
        return not isinstance(error, FileNotFoundError)
    # A split or a sparse index does not hold every entry.
    return any(sign in index for sign in (b"\0\0\xe0\0", b"link", b"sdir"))


def is_missing_for_all(path: str, project: str) -> bool:
    """Whether the caller lacks a path too. That is so if this machine has the project around it."""
    path = normal(path)
    return (os.path.isdir(project) and path.startswith(f"{normal(project)}/")) or bool(top_of(path))
