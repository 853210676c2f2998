"""The hooks, filters and other programs that a git command would start."""

import os
import re

from nodgate.disk import Disk, programs, repository

_OF_INDEX = {"post-index-change"}
_OF_CHECKOUT = {*_OF_INDEX, "reference-transaction", "post-checkout"}
_OF_COMMIT = {"pre-commit", "prepare-commit-msg", "commit-msg", "post-commit", "post-rewrite", "pre-auto-gc"}
NAMES = _OF_CHECKOUT | _OF_COMMIT
_HOOKS = {"add": _OF_INDEX, "switch": _OF_CHECKOUT, "checkout": _OF_CHECKOUT}
_NAMES_A_PROGRAM = re.compile(
    r"filter\..*\.(?:clean|smudge|process)|hook\..*|core\.fsmonitor|gpg\..*(?:program|command)|gc\..*hook"
    r"|pager\.(?:add|commit|switch|checkout)|trailer\..*\.(?:cmd|command)|lfs\.extension\..*"
    # Another branch may bring other settings, and at level 2 an empty commit prints a diff.
    r"|includeif\.onbranch:.*|commit\.verbose"
)
_NO_PROJECT_CODE = re.compile(r"|true|false|git-lfs (?:filter-process|(?:clean|smudge) -- %f)")


def answer(disk: Disk, folder: str, subcommand: str) -> list[str]:
    """The names of those hooks and settings. For `status`, only those of submodules."""
    if subcommand == "status":
        nested = _nested(disk, folder, False) if repository.may_have_submodules(folder) else ()
        return [name for inner in nested for name in answer(disk, inner, "add")]
    [hooks] = programs.run(disk, folder, "git", "rev-parse", "--git-path", "hooks", end="\n")
    names = sorted(_HOOKS.get(subcommand, NAMES))
    found = [
        n for n in names for end in ("", ".exe") if os.path.lexists(os.path.join(folder, hooks, n + end))
    ]
    for setting in programs.run(disk, folder, "git", "config", "-z", "--list"):
        key, _, value = setting.partition("\n")
        if _NAMES_A_PROGRAM.fullmatch(key) and not _NO_PROJECT_CODE.fullmatch(value):
            found.append(key.partition(".")[0])
    return found + [name for inner in _nested(disk, folder, True) for name in answer(disk, inner, "add")]


def _nested(disk: Disk, folder: str, with_new: bool) -> set[str]:
    """Submodules and repositories that may become one. Git runs `status` in each, under its own settings."""
    staged = ("ls-files", "-z", "--stage", "--", ":/")
    entries = programs.run(disk, folder, "git", *staged) if repository.may_have_submodules(folder) else []
    new = ("ls-files", "-z", "-o", "--exclude-standard", "--", ":/")
    untracked = programs.run(disk, folder, "git", *new) if with_new else []
    names = [entry.partition("\t")[2] for entry in entries if entry.startswith("160000")]
    paths = (os.path.join(folder, name) for name in names + [n for n in untracked if n.endswith("/")])
    return {path for path in paths if os.path.lexists(f"{path}/.git")}
