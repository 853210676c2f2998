"""Which files with a guarded name a recursive command would read."""

import os

from nodgate.disk import AND_MORE, Answer, Disk, marked, slashed
from nodgate.disk.ignores import Ignores
from nodgate.disk.names import Names, fits, may_choose
from nodgate.disk.repository import is_missing_for_all

# How a command chooses files.
FOLLOWS, HEEDS_IGNORES, SKIPS_HIDDEN, CHOICE_OVERRIDES = "follows", "ignores", "visible", "overrides"
# The marks of a question's lists.
HOW, ONLY, SKIP, NAME = "?+-="

# What lies deeper in these is published, such as a library's test keys. A link there may lead back out.
_DEPENDENCIES = {"node_modules", ".venv", "venv", "site-packages", ".tox", ".git"}
_MAX_FOUND = 5000
# Folders are tried against the ignore files only this near the start. Deeper ones are just listed.
_PRUNED_DEPTH = 3


def answer(disk: Disk, folder: str, project: str, *words: str) -> Answer:
    """With FOLLOWS, every symlink that it would read is there too."""
    try:
        os.stat(folder)
    except (FileNotFoundError, NotADirectoryError):
        return [] if is_missing_for_all(folder, project) else None
    return _Search(disk, folder.rstrip("/"), words).found() if os.path.isdir(folder) else []


class _Search:
    def __init__(self, disk: Disk, start: str, words: tuple[str, ...]) -> None:
        self._disk, self._start = disk, start
        self._how, self._only, self._skip = (marked(mark, words) for mark in (HOW, ONLY, SKIP))
        self._names = Names(marked(NAME, words))
        self._read = {start: True}
        self._ignores: dict[str, Ignores] = {}

    def found(self) -> list[str]:
        disk, names, follows = self._disk, self._names, FOLLOWS in self._how
        found: list[str] = []
        queue: list[tuple[str, int, tuple[str, ...]]] = [(self._start, 0, ())]
        for folder, depth, followed in queue:
            descends = follows or not depth or folder.rpartition("/")[2] not in _DEPENDENCIES
            try:
                with os.scandir(f"{folder}/") as listing:
                    for entry in listing:
                        disk.search_room -= 1
                        if disk.search_room < 0 or len(found) > _MAX_FOUND:
                            return [*found, AND_MORE]
                        link = follows and entry.is_symlink()
                        is_folder = entry.is_dir(follow_symlinks=link)
                        if (link or entry.name in names) and self._reads(slashed(entry.path), is_folder):
                            found.append(slashed(entry.path))
                        if is_folder and descends:
                            path, real = slashed(entry.path), os.path.realpath(entry) if link else ""
                            if real not in followed and (depth >= _PRUNED_DEPTH or self._reads(path, True)):
                                queue.append((path, depth + 1, (*followed, real) if link else followed))
            except TimeoutError:
                return [*found, AND_MORE]
            except OSError:
                found += [AND_MORE] if self._reads(folder, True) else []
        return found

    def _reads(self, path: str, is_folder: bool) -> bool:
        """In doubt, it does."""
        if path not in self._read:
            self._read[path] = self._reads(path.rpartition("/")[0], True) and self._takes(path, is_folder)
        return self._read[path]

    def _takes(self, path: str, is_folder: bool) -> bool:
        folder, _, name = path.rpartition("/")
        self._disk.seconds_left()
        chosen = any(may_choose(glob, path) for glob in self._only)
        if self._only and not chosen and not is_folder:
            return False
        if chosen and CHOICE_OVERRIDES in self._how:
            return True
        shown = name + "/" * is_folder
        if any(glob.count("/") == is_folder and fits(shown, glob) for glob in self._skip):
            return False
        hidden = SKIPS_HIDDEN in self._how and name[0] == "."
        if HEEDS_IGNORES not in self._how:
            return not hidden
        ignores = self._ignores_of(folder)
        return not (hidden or ignores.ignores(path, is_folder)) or ignores.brings_back(path, is_folder)

    def _ignores_of(self, folder: str) -> Ignores:
        if folder not in self._ignores:
            parent, slash, _ = folder.rpartition("/")
            outer = self._ignores_of(parent) if slash else None
            self._disk.seconds_left()
            self._ignores[folder] = Ignores(folder, outer, searched=len(folder) >= len(self._start))
        return self._ignores[folder]
