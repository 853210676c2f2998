"""The paths that `find` prints. It is run itself, if it has only tests that change nothing."""

import os
import re
from itertools import takewhile

from nodgate.disk import Answer, Disk, programs

# Not the clock's tests, nor `?` and `[…]`, which depend on the locale: either may choose other files later.
_TESTS = re.compile(
    r"(?:(?:[()!]|-(?:o|or|a|and|not|prune)|-(?:i?name|i?path|type|m(?:ax|in)depth|size)\0[^\0?\[]*+)\0)*+"
)


def answer(disk: Disk, folder: str, *words: str) -> Answer:
    roots = list(takewhile(lambda word: not word.startswith(("-", "(", "!")), words))
    tests = words[len(roots) :]
    text = "".join(f"{word}\0" for word in tests)
    if os.name == "nt" or {")", ","} & {*roots} or not text.isascii() or not _TESTS.fullmatch(text):
        return None
    chosen = ("(", *tests, ")") if tests else ()
    paths = programs.run(disk, folder, "find", *roots or ["."], *chosen, "-print0")
    disk.list_room -= len(paths)
    return paths if disk.list_room >= 0 else None
