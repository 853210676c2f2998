"""The hooks, filters and other programs that a git command would start."""

import os
import re

from nodgate.disk import Answer, Disk, programs

_OF_INDEX = {"post-index-change"}
_OF_CHECKOUT = {*_OF_INDEX, "reference-transaction", "post-checkout"}
_OF_COMMIT = {"pre-commit", "prepare-commit-msg", "commit-msg", "post-commit", "post-rewrite", "pre-auto-gc"}
_HOOKS = {"add": _OF_INDEX, "switch": _OF_CHECKOUT, "checkout": _OF_CHECKOUT}
_NAMES_A_PROGRAM = re.compile(
    r"filter\..*\.(?:clean|smudge|process)|hook\..*|core\.fsmonitor|gpg\..*(?:program|command)|gc\..*hook"
    r"|pager\.(?:add|commit|switch|checkout)|trailer\..*\.(?:cmd|command)"
)
_NO_PROJECT_CODE = re.compile(r"|true|false|git-lfs (?:filter-process|(?:clean|smudge) -- %f)")


def answer(disk: Disk, folder: str, subcommand: str) -> Answer:
    """The names of those hooks and settings."""
    [hooks] = programs.run(disk, folder, "git", "rev-parse", "--git-path", "hooks", end="\n")
    names = sorted(_HOOKS.get(subcommand, _OF_CHECKOUT | _OF_COMMIT))
    found = [
        n for n in names for end in ("", ".exe") if os.path.lexists(os.path.join(folder, hooks, n + end))
    ]
    for setting in programs.run(disk, folder, "git", "config", "-z", "--list"):
        key, _, value = setting.partition("\n")
        if _NAMES_A_PROGRAM.fullmatch(key) and not _NO_PROJECT_CODE.fullmatch(value):
            found.append(key.partition(".")[0])
    return found
