"""At least the paths that `find` prints."""

import os
from collections import deque
from collections.abc import Iterator
from itertools import takewhile

from nodgate.disk import MAX_PATH, Answer, Disk, is_local, slashed
from nodgate.disk.names import fits, may_be
from nodgate.disk.repository import is_missing_for_all

Entries = dict[str, os.DirEntry[str]]

_OTHER_TESTS = ("-path", "-ipath", "-maxdepth", "-mindepth", "-size", "-mtime", "-mmin", "-newer")


def answer(disk: Disk, folder: str, project: str, *words: str) -> Answer:
    roots = list(takewhile(lambda word: not word.startswith(("-", "(", "!")), words))
    if not all(is_local(os.path.join(folder, root)) and "//" not in root for root in roots):
        return None
    there = [root for root in roots or ["."] if not _is_missing(os.path.join(folder, root), project)]
    tests = deque([*words[len(roots) :], ")"])
    try:
        passed = _may_pass(tests, _everything(disk, folder, there, list(tests)))
    except IndexError:
        return None
    return None if tests else [*roots, *passed]


def _is_missing(path: str, project: str) -> bool:
    return not os.path.lexists(path) and is_missing_for_all(path, project)


def _is_exact(glob: str) -> bool:
    """Whether it means the same here as to `find`."""
    return not {*glob} & {*"?[\\"}


def _spellings(path: str) -> tuple[str, str]:
    """Versions differ in whether they double the slash at the end of a root."""
    return path, path.replace("//", "/")


def _surely(path: str, test: str, glob: str) -> bool:
    return all(fits(s if test == "-path" else os.path.basename(s), glob) for s in _spellings(path))


def _everything(disk: Disk, folder: str, roots: list[str], words: list[str]) -> Entries:
    """Less what lies past `-maxdepth`, a leading `-prune`, or a `! -path '…*'` that always holds."""
    steps = [step for step, _ in _steps(deque(words), {})]
    depths = [int(step[1]) for step in steps if step[0] == "-maxdepth"]
    deepest = depths[0] if len(depths) == words.count("-maxdepth") == 1 else MAX_PATH
    globs = [step[1] for step in steps if step[0] == "! -path" and ["-o"] not in steps]
    left_out = [glob for glob in globs if glob[-1:] == "*" and _is_exact(glob)]
    pruned = []
    while [step[0] for step in steps[:3]] in (["-name", "-prune", "-o"], ["-path", "-prune", "-o"]):
        pruned += [steps[0]] if _is_exact(steps[0][1]) and "-mindepth" not in words else []
        steps = steps[3:]
    found, queue = {}, deque((root, 0) for root in roots)
    while queue:
        parent, depth = queue.popleft()
        path = os.path.join(folder, parent)
        skipped = any(_surely(f"{parent}/", "-path", glob) for glob in left_out) or (
            depth and any(_surely(parent, *test) for test in pruned)
        )
        for entry in [] if skipped or depth >= deepest or os.path.isfile(path) else disk.entries(path):
            found[name := f"{slashed(parent)}/{entry.name}"] = entry
            queue += [(name, depth + 1)] if entry.is_dir(follow_symlinks=False) else []
    return found


def _may_pass(tests: deque[str], entries: Entries) -> Entries:
    passed: Entries = {}
    left = entries
    for step, passing in _steps(tests, entries):
        if step == ["-o"]:
            passed, left = passed | left, entries
        elif passing is not entries:
            left = {path: entry for path, entry in left.items() if path in passing}
    return passed | left


def _steps(tests: deque[str], entries: Entries) -> Iterator[tuple[list[str], Entries]]:
    """Each test up to the closing bracket, with what may pass it. If it is not worked out here, all may."""
    while (text := tests.popleft()) != ")":
        if text in ("-o", "-or"):
            yield ["-o"], entries
        elif text in ("!", "-not"):
            step = [f"! {tests[0]}", tests[1]]
            _test(tests.popleft(), tests, {})
            yield step, entries
        elif text not in ("-a", "-and"):
            yield [text, tests[0]], _test(text, tests, entries)


def _test(name: str, tests: deque[str], entries: Entries) -> Entries:
    if name == "(":
        return _may_pass(tests, entries)
    if name == "-prune":
        return entries
    if name not in ("-name", "-iname", "-type", *_OTHER_TESTS):
        raise ValueError(name)
    value = tests.popleft()
    if name in ("-name", "-iname") and value.isascii() and "\\" not in value:
        return {path: entry for path, entry in entries.items() if may_be(entry.name, value)}
    if name == "-path" and _is_exact(value):
        return {
            path: entry for path, entry in entries.items() if any(fits(s, value) for s in _spellings(path))
        }
    if (name, value) == ("-type", "f"):
        return {path: entry for path, entry in entries.items() if entry.is_file(follow_symlinks=False)}
    return entries
