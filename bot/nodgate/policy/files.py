"""The one place where policy looks at the file system: symlinks, globs and what a search would read."""

import os
import re
from collections import deque
from fnmatch import fnmatchcase
from itertools import islice

from msgspec import Struct

MAX_PATH = 4096
MAX_DEPTH = 128
# How many folder entries one call may look at, for its globs and again for its searches.
MAX_ENTRIES = 20_000

WILD = re.compile(r"[*?]|\[")
# To Windows, `.env.`, `.env ` and `.env::$DATA` are all `.env`.
WINDOWS_ALIAS = re.compile(r"[^/.](?:\.++| )(?:/|$)|..:")
_DEPENDENCIES = {".git", "node_modules", ".venv", "venv", "site-packages", "__pycache__", ".tox"}
_MAX_IGNORE_FILE = 65536
_IGNORE_FILES = (".gitignore", ".ignore", ".rgignore")


class Search(Struct, frozen=True):
    """How a recursive command chooses files."""

    only: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    """Names of files, and with a slash at the end, of folders."""
    follows: bool = False
    ignores: bool = False
    hidden: bool = True
    mostly_files: bool = False
    """As with `diff` and `mv`: a name with an ending, if it cannot be seen, is taken for a file."""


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
    """For one call, so that nothing it remembers goes stale, and its work has a bound."""

    def __init__(self, cwd: str) -> None:
        self._cwd = cwd
        self._reals: dict[str, str] = {}
        self._trees: dict[str, list[os.DirEntry[str]]] = {}
        self._partly_seen: set[str] = set()
        self._found: dict[tuple[str, object], list[str]] = {}
        self._ignore_files: dict[str, list[str]] = {}
        self._glob_room = self._search_room = MAX_ENTRIES
        self._filter_room = 2 * MAX_ENTRIES

    def _real(self, path: str) -> str:
        if path not in self._reals:
            folder, name = os.path.split(path)
            if folder == path or os.name == "nt":
                real = slashed(os.path.realpath(path))
            else:
                real = normal(os.path.join(self._real(folder), name))
                real = os.path.realpath(real) if os.path.islink(real) else real
            self._reals[path] = real
        return self._reals[path]

    def target(self, path: str, search: Search | None = None, wild: bool = False) -> Target:
        if len(path) > MAX_PATH or path.count("/") > MAX_DEPTH or "\0" in path:
            return UNKNOWN_TARGET
        tidy = normal(path)
        if os.name == "nt" and WINDOWS_ALIAS.search(tidy):
            return UNKNOWN_TARGET
        if not _is_local(path):
            return Target((tidy,), placed=False, wild=wild)
        try:
            # Some tools take out `..` before the system follows links, and others do not.
            forms = (tidy, self._real(tidy), self._real(path))
        except (OSError, ValueError):
            return UNKNOWN_TARGET
        return Target(tuple(dict.fromkeys(forms)), wild=wild, search=search)

    def sees(self, folder: str) -> bool:
        return _is_local(folder) and os.path.isdir(folder)

    def repository(self, folder: str) -> str | None:
        while not os.path.exists(f"{folder}/.git"):
            if folder == (folder := os.path.dirname(folder)):
                return None
        return folder

    def expand(self, folder: str, glob: str) -> list[str] | None:
        """At least the paths that a shell would put in its place, or None if they cannot be listed."""
        if len(glob) > MAX_PATH or glob.count("/") > 32 or not _is_local(os.path.join(folder, glob)):
            return None
        if not self.sees(folder):
            return None
        found = ["/" if glob.startswith("/") else ""]
        for part in glob.split("/"):
            if not WILD.search(part):
                found = [os.path.join(path, part) for path in found]
                continue
            # To zsh `**` is any number of folders, and to bash one name.
            pattern, paths, found = simple_glob(part), found, found[:] if part == "**" else []
            for path in paths:
                if (entries := self._list(os.path.join(folder, path))) is None:
                    return None
                for entry in entries:
                    if (part[0] == "." or entry.name[0] != ".") and fnmatchcase(entry.name, pattern):
                        found.append(os.path.join(path, entry.name))
                        paths += found[-1:] if part == "**" and entry.is_dir(follow_symlinks=False) else []
        return [path for path in found if path]

    def everything(self, folder: str, roots: list[str]) -> dict[str, os.DirEntry[str]] | None:
        """All that is beneath the roots, dependencies too, or None if it cannot be listed."""
        if not self.sees(folder) or not all(_is_local(os.path.join(folder, root)) for root in roots):
            return None
        found, queue = {}, deque(roots)
        while queue:
            parent = queue.popleft()
            path = os.path.join(folder, parent)
            # What is missing here may be there for the agent, and a path can be too long to look at.
            if not os.path.exists(path) or (entries := self._list(path)) is None:
                return None
            for entry in entries:
                found[name := slashed(os.path.join(parent, entry.name))] = entry
                queue += [name] if entry.is_dir(follow_symlinks=False) else []
        return found

    def _list(self, folder: str) -> list[os.DirEntry[str]] | None:
        try:
            with os.scandir(folder) as listing:
                entries = list(islice(listing, max(self._glob_room, 0)))
        except (FileNotFoundError, NotADirectoryError):
            entries = []
        except (OSError, ValueError):
            return None
        self._glob_room -= len(entries) + 1
        return entries if self._glob_room >= 0 else None

    def named(self, folder: str, name: re.Pattern[str]) -> list[str]:
        """The paths beneath a folder that have such a name."""
        if (folder, name) not in self._found:
            self._found[folder, name] = [
                slashed(e.path) for e in self._beneath(folder) if name.fullmatch(e.name)
            ]
        return self._found[folder, name]

    def links(self, folder: str) -> list[str]:
        if (folder, None) not in self._found:
            self._found[folder, None] = [slashed(e.path) for e in self._beneath(folder) if e.is_symlink()]
        return self._found[folder, None]

    def sees_all(self, folder: str) -> bool:
        """Whether `named` is complete for it."""
        self._beneath(folder)
        return folder not in self._partly_seen

    def _beneath(self, folder: str) -> list[os.DirEntry[str]]:
        """The nearest entries first, and none from folders of dependencies."""
        if folder not in self._trees:
            found = self._trees[folder] = []
            queue = deque([folder])
            while queue and self._search_room > 0:
                try:
                    with os.scandir(queue.popleft()) as listing:
                        entries = list(islice(listing, self._search_room))
                except OSError as error:
                    missing = isinstance(error, FileNotFoundError) and self._under_seen_cwd(folder)
                    if not missing and not isinstance(error, NotADirectoryError):
                        self._partly_seen.add(folder)
                    continue
                self._search_room -= len(entries)
                found += entries
                queue += (
                    e.path for e in entries if e.is_dir(follow_symlinks=False) and e.name not in _DEPENDENCIES
                )
            if self._search_room <= 0 and not os.path.isfile(folder):
                self._partly_seen.add(folder)
        return self._trees[folder]

    def _under_seen_cwd(self, path: str) -> bool:
        """Then what is missing is missing for the agent too, and not just on this host."""
        return self.sees(self._cwd) and path.startswith(f"{normal(self._cwd)}/")

    def is_searched(self, path: str, folder: str, search: Search) -> bool:
        """Whether a search of the folder would read this path beneath it. In doubt, it would."""
        self._filter_room -= 16 + sum(map(len, search.only + search.skip))
        if self._filter_room < 0:
            return True
        names = path[len(folder) :].strip("/").split("/")
        is_folder = os.path.isdir(path)
        if search.only and not is_folder and not any(_may_choose(glob, path) for glob in search.only):
            return False
        marked = [*(f"{name}/" for name in names[:-1]), names[-1] + "/" * is_folder]
        for glob in search.skip:
            if "[" not in glob and any(
                n.count("/") == glob.count("/") and fnmatchcase(n, glob) for n in marked
            ):
                return False
        ignored = self._ignored(path, len(names), is_folder) if search.ignores else None
        if ignored is None:
            return search.hidden or not any(name.startswith(".") for name in names)
        return not ignored

    def _ignore_lines(self, folder: str) -> list[str]:
        if folder not in self._ignore_files:
            lines = self._ignore_files[folder] = []
            for name in _IGNORE_FILES:
                try:
                    if os.path.isfile(file := f"{folder}/{name}"):
                        with open(file, encoding="utf-8", errors="replace") as text:
                            lines += (line.rstrip("\n ") for line in text.readlines(_MAX_IGNORE_FILE))
                            lines += ["!*"] if text.read(1) else []
                except OSError:
                    lines.append("!*")
            lines[:] = [line for line in lines if line and line[0] != "#"]
        return self._ignore_files[folder]

    def _ignored(self, path: str, depth: int, is_folder: bool) -> bool | None:
        """What the ignore files of the path's repository say of its last `depth` names, if anything."""
        parts, repository = path.split("/"), self.repository(os.path.dirname(path))
        first = len(parts) - depth
        lines: list[tuple[int, str]] = []
        verdict, brought_back = None, False
        for end in range(repository.count("/") + 1 if repository else first, len(parts)):
            lines += [(end, line) for line in self._ignore_lines("/".join(parts[:end]))]
            self._filter_room -= len(lines)
            if self._filter_room < 0:
                return False
            for start, line in lines if end >= first else ():
                globs = line.removeprefix("!").removeprefix("**/").rstrip("/").split("/")
                names = parts[start : end + 1] if len(globs) > 1 else parts[end : end + 1]
                globs = globs if globs[0] else globs[1:]
                if line.startswith("!"):
                    if globs and _may_choose(globs[-1], parts[end]):
                        verdict, brought_back = False, True
                elif repository and len(globs) == len(names) and all(map(fnmatchcase, names, globs)):
                    fits = is_folder or end < len(parts) - 1 or not line.endswith("/")
                    verdict = True if fits and "[^" not in line and not brought_back else verdict
            if verdict:
                return True
            brought_back = False
        return verdict


def _is_local(path: str) -> bool:
    """Looking at a network share would log in to it."""
    return os.path.isabs(path) and not normal(path).startswith("//")


def choices(glob: str) -> list[str]:
    """The globs that one with a pair of braces stands for."""
    braces = re.fullmatch(r"([^{}]*+)\{([^{}]*+)\}([^{}]*+)", glob)
    return [braces[1] + choice + braces[3] for choice in braces[2].split(",")] if braces else [glob]


def _may_choose(glob: str, path: str) -> bool:
    """Whether a glob of grep, ripgrep or an ignore file could match the path."""
    *folders, name = path.lower().split("/")
    for choice in choices(glob):
        *parts, last = simple_glob(choice).lower().split("/")
        if fnmatchcase(name, last) and all(part in folders for part in parts if part.isalnum()):
            return True
    return "\\" in glob
