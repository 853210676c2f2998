"""Which files with a guarded name, or with a secret in them, a recursive command would read."""

import os

from nodgate.disk import (
    AND_MORE,
    BY_CONTENT,
    Answer,
    Disk,
    links,
    marked,
    programs,
    ripgrep,
    secrets,
    slashed,
)
from nodgate.disk.names import Names, fits, may_choose
from nodgate.disk.repository import is_missing_for_all, top_of

# How a command chooses files.
FOLLOWS, HEEDS_IGNORES, SKIPS_HIDDEN, CHOICE_OVERRIDES = "follows", "ignores", "visible", "overrides"
# The marks of a question's lists.
HOW, ONLY, SKIP, NAME, SOUGHT = "?+-=~"
# The words of a question that each of ripgrep's settings takes back, by how they start.
_UNDONE_BY = {
    ripgrep.NO_IGNORE: HOW + HEEDS_IGNORES,
    ripgrep.HIDDEN: HOW + SKIPS_HIDDEN,
    ripgrep.CONTEXT: SOUGHT,
}

# What lies deeper in these is published, such as a library's test keys. A link there may lead back out.
_DEPENDENCIES = {"node_modules", ".venv", "venv", "site-packages", ".tox", ".git"}
_MAX_FOUND = 5000
# Folders are tried against the ignore files only this near the start. Deeper ones are just listed.
_PRUNED_DEPTH = 3
# Listing this many entries takes about as long as one run of git.
_FEW_ENTRIES = 1000
_IGNORE_FILES = (".gitignore", ".ignore", ".rgignore", ".git/info/exclude")
_MAX_IGNORE_FILE = 65536
_CHECK_IGNORE = (
    *("-c", "core.ignoreCase=false", "-c", "core.excludesFile="),
    *("check-ignore", "--no-index", "--verbose", "--non-matching", "--stdin", "-z"),
)


def answer(disk: Disk, folder: str, project: str, *words: str) -> Answer:
    """With FOLLOWS, every symlink that it would read is there too."""
    try:
        os.stat(folder)
    except (FileNotFoundError, NotADirectoryError):
        return [] if is_missing_for_all(folder, project) else None
    if not os.path.isdir(folder):
        return []
    may_be_ripgrep = any(word.startswith((*_UNDONE_BY.values(),)) for word in words)
    settings = ripgrep.options() if may_be_ripgrep else set()
    undone = tuple(start for option, start in _UNDONE_BY.items() if option in settings)
    words = (
        *(word for word in words if not word.startswith(undone)),
        *[HOW + FOLLOWS] * (ripgrep.FOLLOW in settings),
    )
    search = _Search(disk, folder.rstrip("/"), words)
    # A small folder is listed whole, so git is asked only if it holds a guarded name.
    if HEEDS_IGNORES in search.how and FOLLOWS not in search.how:
        room = disk.search_room
        if AND_MORE not in (found := search.found(0, _FEW_ENTRIES)):
            return found
        disk.search_room = room
    found = search.found(_PRUNED_DEPTH, disk.search_room)
    # The policy looks where links lead only if the command itself follows them.
    return found + [
        links.real(disk, path) for path in found if ripgrep.FOLLOW in settings and os.path.islink(path)
    ]


class _Search:
    def __init__(self, disk: Disk, start: str, words: tuple[str, ...]) -> None:
        self._disk, self._start = disk, start
        self.how, self._only, self._skip = (marked(mark, words) for mark in (HOW, ONLY, SKIP))
        self._names = Names(marked(NAME, words))
        self._sought = marked(SOUGHT, words)
        self._read = {start: True}
        self._top = top_of(start) if HEEDS_IGNORES in self.how else None
        self._ignored: dict[str, tuple[str, str]] = {}
        """For each path that git answered for, the ignore file and the line that match it, if any."""
        self._negations: dict[str, list[str]] = {}

    def found(self, pruned_depth: int, room: int) -> list[str]:
        disk, names, follows = self._disk, self._names, FOLLOWS in self.how
        found: dict[str, bool] = {}
        unlisted: list[str] = []
        files: list[str] = []
        level: dict[str, tuple[str, ...]] = {self._start: ()}
        depth, least_room = 0, max(0, disk.search_room - room)
        while level:
            below = {}
            for folder, followed in level.items():
                descends = follows or not depth or folder.rpartition("/")[2] not in _DEPENDENCIES
                try:
                    with os.scandir(f"{folder}/") as listing:
                        for entry in listing:
                            disk.search_room -= 1
                            if disk.search_room < least_room or len(found) > _MAX_FOUND:
                                return [*self._chosen(found), AND_MORE]
                            link = follows and entry.is_symlink()
                            is_folder = entry.is_dir(follow_symlinks=link)
                            if link or entry.name in names:
                                found[slashed(entry.path)] = is_folder
                            if names.by_content and entry.is_file(follow_symlinks=link):
                                files.append(slashed(entry.path))
                            real = os.path.realpath(entry) if link else ""
                            if is_folder and descends and real not in followed:
                                below[slashed(entry.path)] = (*followed, real) if link else followed
                except OSError:
                    unlisted.append(folder)
            kept = self._chosen(dict.fromkeys(below, True)) if depth < pruned_depth else below
            level, depth = {folder: below[folder] for folder in kept}, depth + 1
        files = [
            file for file in files if not self._only or any(may_choose(glob, file) for glob in self._only)
        ]
        holding = dict.fromkeys(secrets.among(disk, files, self._sought), False)
        chosen = [BY_CONTENT * (path in holding) + path for path in self._chosen(found | holding)]
        return chosen + [AND_MORE] * bool(self._chosen(dict.fromkeys(unlisted, True)))

    def _chosen(self, paths: dict[str, bool]) -> list[str]:
        """Those that it reads. With each path comes whether it is a folder."""
        new = set()
        for path in paths if self._top else ():
            while len(path) >= len(self._start) and path not in self._ignored and path not in new:
                new.add(path)
                path = path.rpartition("/")[0]
        if self._top and (asked := [path for path in new if path != self._top]):
            try:
                said = programs.run(self._disk, self._top, "git", *_CHECK_IGNORE, given="\0".join(asked))
            except (programs.Failed, PermissionError, FileNotFoundError):  # Also when nothing is ignored.
                said = []
            self._ignored |= zip(said[3::4], zip(said[::4], said[2::4], strict=True), strict=True)
        return [path for path, is_folder in paths.items() if self._reads(path, is_folder)]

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
        if chosen and CHOICE_OVERRIDES in self.how:
            return True
        shown = name + "/" * is_folder
        if any(glob.count("/") == is_folder and fits(shown, glob) for glob in self._skip):
            return False
        hidden = SKIPS_HIDDEN in self.how and name[0] == "."
        if HEEDS_IGNORES not in self.how:
            return not hidden
        if not (hidden or self._is_ignored(path, folder)):
            return True
        lines = self._negated(folder)
        return any((is_folder or line[-1:] != "/") and may_choose(line, path) for line in lines)

    def _is_ignored(self, path: str, folder: str) -> bool:
        """By git, and by a line of its own that ripgrep reads the same way."""
        file, line = self._ignored.get(path, ("", ""))
        if line[:1] in ("", "!") or self._ignored.get(folder, ("", ""))[1][:1] not in ("", "!"):
            return False
        if any(mark in line for mark in ("[^", "[[", "\\", "{", "***")) or os.path.isabs(file):
            return False
        # ripgrep before 15 misplaces the anchored lines of a file above the folder that it is given.
        origin = f"{self._top}/{file}".removesuffix("/.gitignore").removesuffix("/.git/info/exclude")
        anchored = "/" in line.removeprefix("**/").removesuffix("/")
        return top_of(folder) == self._top and (not anchored or len(origin) >= len(self._start))

    def _negated(self, folder: str) -> list[str]:
        """The `!` lines of the ignore files here and above. They also bring back hidden files."""
        if folder not in self._negations:
            parent, slash, _ = folder.rpartition("/")
            own = [line for name in _IGNORE_FILES for line in _negated_in(f"{folder}/{name}")]
            self._negations[folder] = own + (self._negated(parent) if slash else [])
        return self._negations[folder]


def _negated_in(file: str) -> list[str]:
    if not os.path.isfile(file):
        return []
    with open(file, encoding="utf-8", errors="replace") as opened:
        text = opened.read(_MAX_IGNORE_FILE + 1)
    # ripgrep stops at a line that is not UTF-8, and some versions misread a byte order mark.
    if len(text) > _MAX_IGNORE_FILE or "\ufffd" in text or "\ufeff" in text:
        return ["*"]
    return [line[1:].rstrip() for line in text.split("\n") if line[:1] == "!"]
