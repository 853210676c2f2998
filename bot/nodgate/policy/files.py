"""The one place where policy looks at the file system: symlinks, globs and what a search would read."""

import os
import re
from collections import deque
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import islice

from msgspec import Struct

MAX_PATH = 4096
# How many folder entries one call may look at, for its globs and again for its searches.
MAX_ENTRIES = 4000

WILD = re.compile(r"[*?]|\[")
_DEPENDENCIES = {".git", "node_modules", ".venv", "venv", "site-packages", "__pycache__", ".tox"}
_IGNORE_FILES = (".gitignore", ".ignore", ".rgignore")


class Search(Struct, frozen=True):
    """How a recursive command chooses files."""

    only: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    follows: bool = False
    ignores: bool = False
    hidden: bool = True


class Target(Struct, frozen=True, gc=False):
    """A file or folder that a call names."""

    forms: tuple[str, ...]
    """Normalised, and then through its symlinks. Relative if the working folder is not known."""
    known: bool = True
    """False when only the end of the path, or nothing, is known."""
    placed: bool = True
    """Whether it is absolute."""
    wild: bool = False
    """A glob whose files could not be listed."""
    search: Search | None = None


UNKNOWN_TARGET = Target((), known=False, placed=False)


def slashed(path: str) -> str:
    return path.replace(os.sep, "/")


def normal(path: str) -> str:
    text = slashed(os.path.normpath(path))
    return text[1:] if text.startswith("//") and os.name != "nt" else text


def simple_glob(name: str) -> str:
    """A glob of stars and question marks that matches at least what this one does, in any dialect."""
    for opening, closing in ("[]", "{}"):
        if closing in name.partition(opening)[2]:
            name = f"{name.partition(opening)[0]}*{name.rpartition(closing)[2]}"
    return name


class Files:
    """For one call, so that nothing it remembers goes stale."""

    def __init__(self) -> None:
        self._folders: dict[str, str] = {}
        self._trees: dict[str, list[os.DirEntry[str]]] = {}
        self._glob_room = self._search_room = MAX_ENTRIES

    def _real(self, path: str) -> str:
        folder, name = os.path.split(path)
        if name in ("", ".", "..") or os.name == "nt":
            return slashed(os.path.realpath(path))
        if folder not in self._folders:
            self._folders[folder] = os.path.realpath(folder)
        path = os.path.join(self._folders[folder], name)
        return os.path.realpath(path) if os.path.islink(path) else path

    def target(self, path: str, search: Search | None = None, wild: bool = False) -> Target:
        if len(path) > MAX_PATH or "\0" in path:
            return UNKNOWN_TARGET
        tidy = normal(path)
        if not os.path.isabs(path) or tidy.startswith("//"):  # Looking at a network share would log in to it.
            return Target((tidy,), placed=False, wild=wild)
        try:
            # Some tools take out `..` before the system follows links, and others do not.
            forms = (tidy, self._real(tidy), *([self._real(path)] if ".." in path else ()))
        except (OSError, ValueError):
            return UNKNOWN_TARGET
        return Target(tuple(dict.fromkeys(forms)), wild=wild, search=search)

    def expand(self, folder: str, glob: str) -> list[str] | None:
        """At least the paths that a shell would put in its place, or None if they cannot be listed."""
        if "**" in glob or len(glob) > MAX_PATH or not os.path.isabs(folder) or not os.path.isdir(folder):
            return None
        found = ["/" if glob.startswith("/") else ""]
        for part in glob.split("/"):
            if not WILD.search(part):
                found = [os.path.join(path, part) for path in found]
                continue
            pattern, paths, found = simple_glob(part), found, []
            for path in paths:
                try:
                    with os.scandir(os.path.join(folder, path)) as entries:
                        names = [entry.name for entry in islice(entries, max(self._glob_room, 0))]
                except (FileNotFoundError, NotADirectoryError):
                    names = []
                except (OSError, ValueError):
                    return None
                self._glob_room -= len(names) + 1
                if self._glob_room < 0:
                    return None
                visible = (name for name in names if part.startswith(".") or not name.startswith("."))
                found += [os.path.join(path, name) for name in visible if fnmatchcase(name, pattern)]
        return found

    def beneath(self, folder: str) -> list[os.DirEntry[str]]:
        """The nearest entries first, and none from folders of dependencies."""
        if folder not in self._trees:
            found = self._trees[folder] = []
            queue = deque([folder])
            while queue and self._search_room > 0:
                try:
                    with os.scandir(queue.popleft()) as listing:
                        entries = list(islice(listing, self._search_room))
                except OSError:
                    continue
                self._search_room -= len(entries)
                found += entries
                queue += (
                    e.path for e in entries if e.is_dir(follow_symlinks=False) and e.name not in _DEPENDENCIES
                )
        return self._trees[folder]


def is_searched(path: str, folder: str, search: Search) -> bool:
    """Whether a search of the folder would read this path beneath it. In doubt, it would."""
    names = path[len(folder) :].strip("/").split("/")
    if search.only and not os.path.isdir(path):
        globs = (simple_glob(glob).rpartition("/")[2].lower() for glob in search.only)
        tried = [
            f"{start}{ending}{end}".lower()
            for glob in search.only
            if (braces := re.fullmatch(r"(?:\*\*/)?([\w*.]*)\{([\w,.]+)\}([\w.]*)", glob))
            for start, endings, end in [braces.groups()]
            for ending in endings.split(",")
        ]
        choices = tried if tried and len(search.only) == 1 else globs
        if not any(fnmatchcase(names[-1].lower(), glob) or "\\" in glob for glob in choices):
            return False
    if any(fnmatchcase(name, glob) for name in names for glob in search.skip if "[" not in glob):
        return False
    ignored = _ignored(path, len(names)) if search.ignores else None
    if ignored is None:
        return search.hidden or not any(name.startswith(".") for name in names)
    return not ignored


def _ignore_lines(folder: str) -> Iterator[str]:
    for name in _IGNORE_FILES:
        if os.path.isfile(file := f"{folder}/{name}"):
            try:
                with open(file, encoding="utf-8", errors="replace") as lines:
                    yield from (line.rstrip() for line in lines.read(65536).splitlines())
            except OSError:
                yield "!*"


def _ignored(path: str, depth: int) -> bool | None:
    """What the ignore files of the path's repository say of its last `depth` names, if anything."""
    parts = path.split("/")
    roots = (n for n in range(len(parts) - 1, 0, -1) if os.path.exists("/".join([*parts[:n], ".git"])))
    root = next(roots, None)
    lines: list[tuple[int, str]] = []
    verdict = None
    for end in range(root or len(parts) - depth, len(parts)):
        lines += [(end, line) for line in _ignore_lines("/".join(parts[:end])) if line and line[0] != "#"]
        verdict = None
        for start, line in lines if end >= len(parts) - depth else ():
            globs = line.removeprefix("!").removeprefix("**/").rstrip("/").split("/")
            names = parts[start : end + 1] if len(globs) > 1 else parts[end : end + 1]
            globs = globs[1:] if not globs[0] else globs
            if line.startswith("!"):
                verdict = False if globs and fnmatchcase(parts[end], simple_glob(globs[-1])) else verdict
            elif root and len(globs) == len(names) and all(map(fnmatchcase, names, globs)):
                is_folder = end < len(parts) - 1 or os.path.isdir(path)
                verdict = True if is_folder or not line.endswith("/") else verdict
        if verdict:
            return True
    return verdict
