"""The files that `find` hands to `xargs`."""

import os
import re
from collections import deque
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import takewhile

from nodgate.policy.files import Files, simple_glob
from nodgate.policy.shell.words import Word

Entries = dict[str, os.DirEntry[str]]

# To these, any batch of paths is only something to read.
READERS = {"cat", "head", "tail", "wc", "grep", "egrep", "fgrep", "ls", "stat", "file", "du", "sha256sum"}

_MAX_WORDS = 40
_MAX_WORD = 255
_OTHER_TESTS = ("-path", "-ipath", "-maxdepth", "-mindepth", "-size", "-mtime", "-mmin", "-newer")
# Without -0, xargs would take `a .env b.py` for three files.
_SPLITS = re.compile(r"""[^!-~]|['"\\]""")


def handed_over(find: Sequence[Word], options: set[str], folder: str, files: Files) -> set[str] | None:
    """At least the paths that xargs, with these options, would add. None if they cannot be listed."""
    texts = [word.text for word in find[1:]]
    action = texts.pop() if texts[-1:] in (["-print"], ["-print0"]) else "-print"
    whole = action == "-print0"
    if options - {"-r"} != ({"-0"} if whole else set()):
        return None
    if len(find) > _MAX_WORDS or any(word.glob or len(word.text) > _MAX_WORD for word in find):
        return None
    roots = list(takewhile(lambda text: not text.startswith(("-", "(", "!")), texts))
    if (entries := files.everything(folder, roots or ["."])) is None:
        return None
    tests = deque([*texts[len(roots) :], ")"])
    try:
        paths = {*roots, *_may_pass(tests, entries)}
    except (IndexError, ValueError):
        return None
    return None if tests or (not whole and any(map(_SPLITS.search, paths))) else paths


def _may_pass(tests: deque[str], entries: Entries) -> Entries:
    """Reads up to the closing bracket. A test that is not worked out here lets every file through."""
    passed: Entries = {}
    left = entries
    while (text := tests.popleft()) != ")":
        if text in ("-o", "-or"):
            passed, left = passed | left, entries
        elif text in ("!", "-not"):
            _test(tests.popleft(), tests, {})
        elif text not in ("-a", "-and"):
            left = _test(text, tests, left)
    return passed | left


def _test(name: str, tests: deque[str], entries: Entries) -> Entries:
    if name == "(":
        return _may_pass(tests, entries)
    if name not in ("-name", "-iname", "-type", *_OTHER_TESTS):
        raise ValueError(name)
    value = tests.popleft()
    if name in ("-name", "-iname") and not _SPLITS.search(value):
        # In some locales `?` is a byte, not a character.
        glob = simple_glob(value).replace("?", "*").casefold()
        return {path: entry for path, entry in entries.items() if fnmatchcase(entry.name.casefold(), glob)}
    if (name, value) == ("-type", "f"):
        return {path: entry for path, entry in entries.items() if entry.is_file(follow_symlinks=False)}
    return entries
